"""What a worker does with a batch: describe it, pack it for the index, and judge it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from scenesig.batching import batched
from scenesig.collection.packing import Packed, pack
from scenesig.collection.scoring import Judge
from scenesig.descriptors.batch import Batch
from scenesig.descriptors.describing import Plan, Unfinished, describe_batch
from scenesig.images.sources import Source
from scenesig.learning.verdicts import Verdict


class Outcome(NamedTuple):
    """Once there are `verdicts`, the batch has no features, as nobody needs them."""

    batch: Batch
    packed: list[list[Packed]]  # for each image, each part; if they are for the index
    verdicts: list[Verdict | None] | None

    @classmethod
    def joined(cls, pieces: list["Outcome"]) -> "Outcome":
        """Where some are judged, the others are of sources that could not be read."""
        packed = [row for piece in pieces for row in piece.packed]
        if not any(piece.verdicts for piece in pieces):
            width = pieces[0].batch.features.shape[1]
            return cls(Batch.joined((piece.batch for piece in pieces), width), packed, None)
        images = [image for piece in pieces for image in piece.batch.images]
        verdicts = [x for piece in pieces for x in piece.verdicts or [None] * len(piece.batch)]
        return cls(Batch.blank(images, 0), packed, verdicts)


@dataclass(frozen=True)
class Work:
    """The task for a batch of sources.

    Attributes
    ----------
    left
        The parts that are only prepared, for the main process to compute before it concludes.
    judge
        Gives the judge, of which each worker has a copy.
    """

    plan: Plan
    left: list[int]
    is_for_index: bool
    judge: Callable[[], Judge] | None

    def __call__(self, sources: list[Source]) -> Outcome | Unfinished:
        if self.left:
            return describe_batch(sources, self.plan, self.left)
        groups = batched(sources, sources[0].batch_size) if sources else ()
        batches = (describe_batch(group, self.plan).batch for group in groups)
        return self.conclude(Batch.joined(batches, self.plan.width))

    def conclude(self, batch: Batch) -> Outcome:
        parts = self.plan.parts
        rows = batch.features if self.is_for_index else ()
        packed = [[pack(row[part.columns[0]]) for part in parts] for row in rows]
        if not (self.judge and batch):
            return Outcome(batch, packed, None)
        return Outcome(Batch.blank(batch.images, 0), packed, self.judge().verdicts(batch))
