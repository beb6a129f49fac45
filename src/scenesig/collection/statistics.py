"""What became of the files that a run met."""

from collections import Counter
from dataclasses import dataclass, field

from scenesig.descriptors.batch import ImageInfo
from scenesig.errors import UnreadableImage
from scenesig.images.walk import FileListing


@dataclass
class RunStatistics:
    """Each file counts once, however often a job comes back to it."""

    read: set[str] = field(default_factory=set)
    described: set[str] = field(default_factory=set)  # those read that were not in the index
    own_outputs: set[str] = field(default_factory=set)
    skipped: dict[str, UnreadableImage] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # by the walk, for each reason
    collection: FileListing = field(default_factory=FileListing)  # as apart from the examples

    def note_collection(self, listing: FileListing) -> None:
        """Count what a walk has found, once however often a job asks for it."""
        if listing.paths != self.collection.paths:
            self.left_out.update(listing.left_out)
            paths = [*self.collection.paths, *listing.paths]
            self.collection = FileListing(paths, self.collection.left_out + listing.left_out)

    def note(self, image: ImageInfo, *, is_new: bool = False) -> None:
        """Count a file by its latest outcome: a fitted range may have made it readable."""
        if image.problem:
            self.read.discard(image.key)
            self.skipped[image.key] = image.problem
            return
        self.skipped.pop(image.key, None)
        (self.own_outputs if image.is_own_output else self.read).add(image.key)
        if is_new:
            self.described.add(image.key)
