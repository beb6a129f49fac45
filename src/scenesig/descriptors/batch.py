"""Described images: one matrix of features, and what is known of each row."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.errors import UnreadableImage


class ImageInfo(NamedTuple):
    """What is known of one source. With a `problem`, only its key is."""

    key: str  # for a file, its path
    problem: UnreadableImage | None = None
    digest: bytes = b""  # of a file's content
    stamp: str = ""  # under which that digest holds
    size: tuple[int, int] = (0, 0)  # rows and columns
    fingerprint: bytes = b""
    caveat: str = ""  # why no label for it can be trusted
    is_own_output: bool = False
    companions: str = ""  # the key of the files beside it that change its pixels


@dataclass(eq=False)
class Batch:
    """`features` has a row for each of `images`, which means nothing where there is a problem."""

    images: list[ImageInfo]
    features: Floats

    def __len__(self) -> int:
        return len(self.images)

    @classmethod
    def blank(cls, images: list[ImageInfo], width: int) -> "Batch":
        return cls(images, np.zeros((len(images), width), np.float32))

    @classmethod
    def joined(cls, batches: Iterable["Batch"], width: int) -> "Batch":
        """Return batches as one."""
        pieces = [cls.blank([], width), *batches]
        images = [image for piece in pieces for image in piece.images]
        return cls(images, np.concatenate([piece.features for piece in pieces]))

    @classmethod
    def collected(cls, batches: Iterable["Batch"], most: int, width: int) -> "Batch":
        """Return batches of at most so many rows as one, without holding them all twice."""
        whole = cls([], np.empty((most, width), np.float32))
        for batch in batches:
            whole.features[len(whole) : len(whole) + len(batch)] = batch.features
            whole.images += batch.images
        return cls(whole.images, whole.features[: len(whole)])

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

    A matrix product rounds by its shape, so this makes results independent of the workers' number.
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
