"""What a worker does with a batch: describe it, pack it for the index, and judge it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scenesig.collection.packing import pack
from scenesig.collection.scoring import Judge
from scenesig.descriptors.batch import Batch
from scenesig.descriptors.describing import Plan, describe_batch
from scenesig.images.sources import Source
from scenesig.runtime.batching import batched


@dataclass(frozen=True)
class Work:
    """The task for a batch of sources.

    Attributes
    ----------
    deferred
        The parts that are only prepared, for the main process to compute before it concludes.
    judge
        Gives the judge, of which each worker has a copy.
    """

    plan: Plan
    deferred: list[int]
    is_for_index: bool
    judge: Callable[[], Judge] | None

    def __call__(self, sources: list[Source]) -> Batch:
        if self.deferred:
            return describe_batch(sources, self.plan, self.deferred)
        groups = batched(sources, sources[0].batch_size) if sources else ()
        batches = (describe_batch(group, self.plan) for group in groups)
        return self.conclude(Batch.joined(batches, self.plan.width))

    def conclude(self, batch: Batch) -> Batch:
        """Pack and judge a batch whose features are all there."""
        rows = batch.features if self.is_for_index else ()
        batch.packed = [[pack(row[part.columns[0]]) for part in self.plan.parts] for row in rows]
        if self.judge:
            batch.verdicts = self.judge().verdicts(batch) if batch else []
            batch.features = np.empty((len(batch), 0), np.float32)
        return batch
