"""Bilinear sampling at fixed points, and the log-polar grid."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.transforms.arrays import Array, array_namespace, as_real, in_batches, tables

Taps = tuple[tuple[NDArray[np.int64], NDArray[Any]], ...]


def log_polar(images: Array, /) -> Array:
    """Resample (..., rows, columns) images about their centre, keeping their shape.

    Rows become radius, in equal ratios from half a pixel to the inscribed circle. Columns become
    angle, clockwise from the right. A turn or a zoom of the image is then a shift.
    """
    images = as_real(images)
    shape = tuple(images.shape[-2:])
    if min(shape) < 2:
        raise ValueError(f"expected images of at least 2 x 2, got shape {tuple(images.shape)}")
    return in_batches(lambda batch: sample(batch, tables(batch, _log_polar_taps, *shape)), images)


def bilinear_taps(
    down: NDArray[np.float64], along: NDArray[np.float64], shape: tuple[int, int]
) -> Taps:
    """Return the four flat indices and weights that interpolate at each point; edges wrap."""
    top = np.floor(down).astype(np.int64)
    left = np.floor(along).astype(np.int64)
    return tuple(
        (
            row % shape[0] * shape[1] + column % shape[1],
            (1 - abs(down - row)) * (1 - abs(along - column)),
        )
        for row in (top, top + 1)
        for column in (left, left + 1)
    )


def sample(batch: Array, taps: Any) -> Array:
    """Interpolate (batch, rows, columns) arrays with the result of `bilinear_taps`."""
    xp = array_namespace(batch)
    flat = xp.reshape(batch, (batch.shape[0], -1))
    return sum(
        xp.reshape(xp.take(flat, xp.reshape(index, (-1,)), axis=1), (-1, *index.shape)) * weight
        for index, weight in taps
    )


def _log_polar_taps(rows: int, columns: int) -> Taps:
    radius = np.geomspace(0.5, (min(rows, columns) - 1) / 2, rows)[:, None]
    angle = 2 * np.pi * np.arange(columns) / columns
    down = (rows - 1) / 2 + radius * np.sin(angle)
    along = (columns - 1) / 2 + radius * np.cos(angle)
    return bilinear_taps(down.clip(0, rows - 1), along.clip(0, columns - 1), (rows, columns))
