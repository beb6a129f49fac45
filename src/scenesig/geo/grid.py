"""The cells of a map, and the window that decides each."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from scenesig.errors import InputError, UsageError
from scenesig.geo.raster import Raster, Window
from scenesig.geo.windows import WindowSource
from scenesig.images.resolution import Resolution

log = logging.getLogger(__name__)

DEFAULT_TILE = 256
SMALLEST_TILE = 16
LARGEST_TILE = 4096

_SAME_RESOLUTION = 0.05
_MOST_ENLARGEMENT = 2


@dataclass(frozen=True)
class Grid:
    """Cells that start at a raster's corner and cover all of it. Sizes are rows and columns."""

    raster: Raster
    cell: tuple[int, int]  # in the raster's pixels
    window: tuple[int, int]  # in the raster's pixels
    tile: tuple[int, int]  # the same window, in the examples' pixels

    @classmethod
    def over(
        cls, raster: Raster, tile: tuple[int, int], zoom: Resolution, stride: int | None
    ) -> "Grid":
        """Lay out cells of `stride` of the examples' pixels, or else of one tile."""
        window = window_size(raster, tile, zoom)
        if stride is None:
            return cls(raster, window, window, tile)
        if stride < 1:
            raise UsageError(f"`stride=` must be at least 1, got {stride}")
        rows, columns = (max(1, round(stride * factor)) for factor in zoom)
        return cls(raster, (rows, columns), window, tile)

    @property
    def shape(self) -> tuple[int, int]:
        """The number of cells down, and along."""
        rows, columns = self.raster.shape
        return math.ceil(rows / self.cell[0]), math.ceil(columns / self.cell[1])

    def __len__(self) -> int:
        return math.prod(self.shape)

    def transform(self) -> Any:
        """Return the affine transform from a cell's column and row to the ground."""
        return self.raster.transform @ self.raster.transform.scale(self.cell[1], self.cell[0])

    def sources(self) -> Iterator[WindowSource]:
        """Yield each cell's window, row by row."""
        rows, columns = self.cell
        for down, along in np.ndindex(self.shape):
            cell = Window(down * rows, along * columns, rows, columns)
            yield WindowSource(self.raster, self.raster.window_for(cell, self.window), self.tile)


def zoom_between(raster: Raster, known: Resolution | None, stated: float | None) -> Resolution:
    """Return how many of the raster's pixels make one of the examples', down and along."""
    if stated is not None and not 0 < stated < math.inf:
        raise UsageError(f"`resolution=` is in metres per pixel, above 0; got {stated}")
    taught = (stated, stated) if stated else known
    if taught is None:
        if raster.resolution:
            raise InputError(
                "the examples do not say how large their pixels are; give that in metres with "
                f"`resolution=`. The raster's are {max(raster.resolution):.3g} m"
            )
        return 1, 1
    if raster.resolution is None:
        raise InputError(
            f"the examples' pixels are {max(taught):.3g} m, but {raster.path} does not say "
            "what its own are; give it a CRS and a transform, as with gdal_edit"
        )
    zoom = taught[0] / raster.resolution[0], taught[1] / raster.resolution[1]
    if min(zoom) < (1 - _SAME_RESOLUTION) / _MOST_ENLARGEMENT:
        raise InputError(
            f"the raster's pixels are {max(raster.resolution):.3g} m and the examples' "
            f"{max(taught):.3g} m, so it lacks the detail that the model relies on; "
            "train on examples at its resolution"
        )
    if max(abs(factor - 1) for factor in zoom) <= _SAME_RESOLUTION:
        return 1, 1
    log.info("Resampling from %.3g m to the examples' %.3g m.", max(raster.resolution), max(taught))
    return zoom


def window_size(raster: Raster, shape: Sequence[int], zoom: Resolution = (1, 1)) -> tuple[int, int]:
    """Return a window's rows and columns in the raster's own pixels."""
    if not SMALLEST_TILE <= min(shape) <= max(shape) <= LARGEST_TILE:
        raise UsageError(
            f"`tile=` must be from {SMALLEST_TILE} to {LARGEST_TILE}, not {max(shape)}"
        )
    rows, columns = (round(side * factor) for side, factor in zip(shape, zoom, strict=True))
    if rows > raster.shape[0] or columns > raster.shape[1]:
        raise InputError(
            f"{raster.path} is {raster.shape[1]} x {raster.shape[0]} pixels, smaller than one "
            f"{columns} x {rows} window; use a smaller `tile=`, with examples of that size"
        )
    return rows, columns
