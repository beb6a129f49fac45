"""What became of the files that a run met."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from scenesig.errors import UnreadableImage
from scenesig.files.path_collections import PathSet
from scenesig.images.sources import ImageInfo
from scenesig.images.walk import FileListing


@dataclass
class RunStatistics:
    """Each file counts once, however often a job comes back to it."""

    met: PathSet = field(default_factory=PathSet)
    described: PathSet = field(default_factory=PathSet)  # those read that were not in the index
    own_outputs: PathSet = field(default_factory=PathSet)
    skipped: dict[str, UnreadableImage] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # by the walk, for each reason
    collection: PathSet = field(default_factory=PathSet)  # as apart from the examples
    left_out_of_collection: Counter[str] = field(default_factory=Counter)

    @property
    def read(self) -> PathSet:
        return self.met - self.own_outputs - PathSet(self.skipped)

    def note_collection(self, listing: FileListing) -> None:
        """Count what a walk has found, once however often a job asks for it."""
        before = len(self.collection)
        self.collection.update(listing.paths)
        if len(self.collection) > before:
            self.left_out.update(listing.left_out)
            self.left_out_of_collection.update(listing.left_out)

    def note(self, images: Sequence[ImageInfo], *, are_new: bool = False) -> None:
        """Count files by their latest outcome: a fitted range may have made one readable."""
        self.met.update([image.key for image in images])
        self.own_outputs.update([image.key for image in images if image.is_own_output])
        if are_new:
            self.described.update([image.key for image in images if not image.problem])
        for image in images:
            if image.problem:
                self.skipped[image.key] = image.problem
            elif self.skipped:
                self.skipped.pop(image.key, None)
