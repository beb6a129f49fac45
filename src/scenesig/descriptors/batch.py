"""Described images: one matrix of features, and what is known of each row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats, Integers
from scenesig.errors import UnreadableImage
from scenesig.images.sources import ImageInfo
from scenesig.learning.verdicts import Verdict


@dataclass(eq=False)
class Batch:
    """`features` has a row for each of `images`, which means nothing where there is a problem.

    The other fields are what a worker sends back beside, or in place of, the features.

    Attributes
    ----------
    pending
        The stacked inputs of the parts that are still to compute, by their place in the plan.
    packed
        For each image, each part's checksum and bytes, as the index stores them.
    verdicts
        If the worker has judged the images. `features` then has no columns.
    """

    images: list[ImageInfo]
    features: Floats
    pending: dict[int, NDArray[Any]] = field(default_factory=dict)
    packed: list[list[tuple[int, bytes]]] = field(default_factory=list)
    verdicts: list[Verdict | None] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.images)

    @classmethod
    def blank(cls, images: list[ImageInfo], width: int) -> "Batch":
        return cls(images, np.zeros((len(images), width), np.float32))

    @classmethod
    def joined(cls, batches: Iterable["Batch"], width: int) -> "Batch":
        """Return batches as one. Its matrix grows in place, so no row is held twice."""
        whole = cls.blank([], width)
        for batch in batches:
            start = len(whole)
            whole.images += batch.images
            whole.features.resize((len(whole), width), refcheck=False)
            whole.features[start:] = batch.features
            whole.packed += batch.packed
            whole.verdicts += batch.verdicts
        return whole

    def take(self, rows: Sequence[int] | Integers) -> "Batch":
        """Return these rows, in this order."""
        return Batch([self.images[row] for row in rows], self.features[list(rows)])

    def where(self, is_kept: Sequence[bool]) -> "Batch":
        """Return the rows that are marked, without copying if all are."""
        return self if all(is_kept) else self.take([row for row, x in enumerate(is_kept) if x])

    def readable(self) -> "Batch":
        """Return the rows that have features."""
        return self.where([image.problem is None for image in self.images])

    def without_own_outputs(self) -> "Batch":
        """Return the rows that are not pictures written by scenesig."""
        return self.where([not image.is_own_output for image in self.images])

    def complete(self) -> "Batch":
        """Return this batch, or raise the first of its problems."""
        for image in self.images:
            if image.problem:
                raise UnreadableImage(image.problem.reason, f"{image.problem.detail} ({image.key})")
        return self


def regrouped(batches: Iterable[Batch], size: int) -> Iterator[Batch]:
    """Yield the same rows in batches of `size`; the last may be shorter.

    So batch shapes, and with them rounding, do not depend on the number of workers.
    """
    waiting: list[Batch] = []
    for batch in batches:
        waiting.append(batch)
        while sum(map(len, waiting)) >= size:
            whole = Batch.joined(waiting, batch.features.shape[1])
            waiting = [Batch(whole.images[size:], whole.features[size:])]
            yield Batch(whole.images[:size], whole.features[:size])
    if any(waiting):
        yield Batch.joined(waiting, waiting[0].features.shape[1])
