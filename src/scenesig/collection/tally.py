"""What became of the files that a run met."""

from collections import Counter
from dataclasses import dataclass, field

from scenesig.errors import UnreadableImage


@dataclass
class Tally:
    """Each file counts once, however often a job comes back to it."""

    read: set[str] = field(default_factory=set)
    described: set[str] = field(default_factory=set)  # those read that were not in the index
    own_outputs: set[str] = field(default_factory=set)
    skipped: dict[str, UnreadableImage] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)  # by the walk, for each reason

    def note(self, path: str, problem: UnreadableImage | None) -> None:
        """Count a file by its latest outcome: a fitted range may have made it readable."""
        if problem:
            self.read.discard(path)
            self.skipped[path] = problem
        else:
            self.read.add(path)
            self.skipped.pop(path, None)
