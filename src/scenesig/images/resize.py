"""Resizing with a triangle filter, widened against aliasing when it reduces.

This is Pillow's bilinear filter. Pillow rounds colour images to 8 bits and takes floats a pixel
at a time; banded matrix products are several times faster, and treat every type alike.
"""

from functools import lru_cache

import numpy as np

from scenesig.arrays import Floats

Box = tuple[int, int, int, int]  # left, top, right, bottom

_BAND = 16  # output rows that one product makes, from only the input rows that they touch
_LONG = 4096  # past this length, the zeros in a band's weights would outweigh a thin picture


def resize(values: Floats, shape: tuple[int, int], box: Box | None = None) -> Floats:
    """Resize (rows, columns) or (rows, columns, channels), or a box in it."""
    left, top, right, bottom = box or (0, 0, values.shape[1], values.shape[0])
    values = values[top:bottom, left:right]
    if len(values) < shape[0] and values.shape[1] > _LONG:  # enlarging first would multiply it
        values = _resize_rows(values.swapaxes(0, 1), shape[1]).swapaxes(0, 1)
    shorter = _resize_rows(values, shape[0])
    return np.ascontiguousarray(_resize_rows(shorter.swapaxes(0, 1), shape[1]).swapaxes(0, 1))


def _resize_rows(values: Floats, count: int) -> Floats:
    if len(values) == count:
        return values
    flat = values.reshape(len(values), -1)
    result = np.empty((count, flat.shape[1]), np.float32)
    for outputs, inputs, weights in _bands(len(values), count):
        np.matmul(weights, flat[inputs], out=result[outputs])
    return result.reshape(count, *values.shape[1:])


@lru_cache(maxsize=256)
def _bands(length: int, count: int) -> list[tuple[slice, slice, Floats]]:
    reach = max(1.0, length / count)
    band = 1 if length > _LONG else _BAND
    bands = []
    for first in range(0, count, band):
        centres = (np.arange(first, min(first + band, count)) + 0.5) * length / count - 0.5
        start = max(0, int(centres[0] - reach))
        stop = min(length, int(centres[-1] + reach) + 1)
        tent = np.maximum(0, 1 - abs(np.arange(start, stop) - centres[:, None]) / reach)
        weights = (tent / tent.sum(axis=1, keepdims=True)).astype(np.float32)
        bands.append((slice(first, first + band), slice(start, stop), weights))
    return bands
