"""Verdicts for a stream of described images."""

from collections.abc import Iterable, Iterator
from typing import TypeAlias

from scenesig.collection.executors import one_blas_thread
from scenesig.descriptors.batch import Batch, ImageInfo, regrouped
from scenesig.learning.head import Head
from scenesig.learning.verdicts import Scope, Verdict, judge

Judged: TypeAlias = Iterator[tuple[ImageInfo, Verdict | None]]

_SCORED_TOGETHER = 256


def judge_batches(
    batches: Iterable[Batch], head: Head, scope: Scope, min_confidence: float | None = None
) -> Judged:
    """Pair each image with the head's verdict; a skipped one has none."""
    for batch in regrouped(batches, _SCORED_TOGETHER):
        usable = batch.readable()
        caveats = [image.caveat for image in usable.images]
        with one_blas_thread:
            verdicts = iter(judge(head, usable.features, scope, caveats, min_confidence))
        for image in batch.images:
            yield image, None if image.problem else next(verdicts)
