"""A map of categories, computed a row at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.batching import batched
from scenesig.collection.scoring import Judged
from scenesig.geo.grid import Grid

NODATA = 0


@dataclass
class LandUseMap:
    """A map that is computed as `rows` is read. Cell (0, 0) starts at the raster's own corner.

    Code 0 is nodata, 1 to n are the categories, and n + 1 is unsure.
    """

    categories: list[str]
    shape: tuple[int, int]
    crs: Any
    transform: Any
    rows: Iterator[tuple[Integers, Floats]]  # each row's codes, and confidence or NaN
    empty: Counter[str] = field(default_factory=Counter)  # why cells are nodata

    @classmethod
    def of(cls, grid: Grid, categories: Sequence[Any], judged: Judged) -> "LandUseMap":
        """Make the map of a grid from the verdicts on its windows."""
        empty = Counter[str]()
        rows = _coded_rows(judged, categories, grid.shape[1], empty)
        names = list(map(str, categories))
        return cls(names, grid.shape, grid.raster.crs, grid.transform(), rows, empty)

    @property
    def names(self) -> list[str]:
        """The name of each code."""
        is_taken = "unsure" in map(str.casefold, self.categories)
        return ["nodata", *self.categories, "unsure (no category)" if is_taken else "unsure"]


def _coded_rows(
    judged: Judged, categories: Sequence[Any], length: int, empty: Counter[str]
) -> Iterator[tuple[Integers, Floats]]:
    code_of = {category: code for code, category in enumerate(categories, 1)}
    unsure = len(categories) + 1
    for row in batched(judged, length):
        codes = np.full(length, NODATA)
        confidence = np.full(length, np.nan, np.float32)
        for column, (image, verdict) in enumerate(row):
            if image.problem:
                empty[image.problem.reason] += 1
            elif verdict:
                codes[column] = unsure if verdict.doubt else code_of[verdict.label]
                confidence[column] = verdict.confidence
        yield codes, confidence
