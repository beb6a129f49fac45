"""Verdicts for described images. Batch size affects a confidence only by rounding."""

from collections.abc import Generator
from typing import NamedTuple, TypeAlias

import numpy as np

from scenesig.descriptors.batch import Batch
from scenesig.images.sources import ImageInfo
from scenesig.learning.head import Head
from scenesig.learning.verdicts import Scope, Verdict, judge
from scenesig.runtime.batching import slices

Judged: TypeAlias = Generator[tuple[ImageInfo, Verdict | None], None, None]

_SCORED_TOGETHER = 32


class Judge(NamedTuple):
    """A head, and how it is to decide."""

    head: Head
    scope: Scope
    min_confidence: float | None = None

    def verdicts(self, batch: Batch) -> list[Verdict | None]:
        """Return a verdict for each image; a skipped one has none."""
        usable = batch.readable()
        found = []
        for rows in slices(len(usable), _SCORED_TOGETHER):
            # Products of one shape round more nearly alike, so a short group repeats its rows.
            count = len(usable.images[rows])
            group = usable.take(rows.start + np.arange(_SCORED_TOGETHER) % count)
            caveats = [image.caveat for image in group.images]
            verdicts = judge(self.head, group.features, self.scope, caveats, self.min_confidence)
            found += verdicts[:count]
        remaining = iter(found)
        return [None if image.problem else next(remaining) for image in batch.images]
