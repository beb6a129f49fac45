"""Resizing with a triangle filter, widened against aliasing when it reduces.

This is Pillow's bilinear filter. Pillow rounds colour images to 8 bits and takes floats a pixel
at a time. A compiled kernel is many times faster, and treats every type alike. Banded matrix
products serve where there can be none.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats, Integers
from scenesig.compiled import Code, Index, Vector, can_compile, kernel_for
from scenesig.compiled.machine import aligned_empty, lanes_of
from scenesig.compiled.values import transposed
from scenesig.runtime.batching import slices

Box = tuple[int, int, int, int]  # left, top, right, bottom

_BAND = 16  # output rows that one product makes, from only the input rows that they touch
_LONG = 4096  # past this length, the zeros in a band's weights would outweigh a thin picture
_LEAST = 16  # no processor has more lanes
_TILES = 4  # side by side in the kernel, so that no sum waits for another
_FLOAT = np.dtype(np.float32)


def resize(values: Floats, shape: tuple[int, int]) -> Floats:
    """Resize (rows, columns) or (rows, columns, channels)."""
    if len(values) < shape[0] and values.shape[1] > _LONG:  # enlarging first would multiply it
        values = _resize_rows(values.swapaxes(0, 1), shape[1]).swapaxes(0, 1)
    shorter = _resize_rows(values, shape[0])
    return np.ascontiguousarray(_resize_rows(shorter.swapaxes(0, 1), shape[1]).swapaxes(0, 1))


def resized_planes(pixels: NDArray[Any], side: int, *, as_grey: bool) -> Floats:
    """Return (channels, side, side) in 0 to 1 from a picture's pixels; or their mean, as one."""
    pixels = np.atleast_3d(pixels)
    rows, columns, channels = pixels.shape
    white = 255 if pixels.dtype == np.uint8 else 1
    if not (can_compile() and min(side, rows, columns) >= _LEAST and max(rows, columns) <= _LONG):
        values = pixels.astype(np.float32)
        planes = resize(values.mean(axis=2, keepdims=True) if as_grey else values, (side, side))
        return np.ascontiguousarray(planes.transpose(2, 0, 1) / white)
    pixels = np.ascontiguousarray(pixels, np.uint8 if white > 1 else np.float32)
    turned = _filtered_and_transposed(pixels.reshape(rows, -1), *_taps(rows, side, 1, white))
    together = channels if as_grey else 1
    taps = _taps(columns, side, together, together)
    result = _filtered_and_transposed(turned.reshape(columns * together, -1), *taps)
    return result.reshape(-1, side, side)


def _filtered_and_transposed(values: NDArray[Any], starts: Integers, weights: Floats) -> Floats:
    kernel = kernel_for(_kernel, _FLOAT, lanes_of(_FLOAT), values.dtype)
    result = aligned_empty((values.shape[1], len(starts)), _FLOAT)
    kernel.run(kernel.workspace(), values, starts, weights, result, *result.shape, weights.shape[1])
    return result


def _kernel(code: Code, dtype: np.dtype[Any]) -> None:
    """``result[x, y] = sum_t weights[y, t] * values[starts[y] + t, x]``, with x along the lanes."""
    values, starts = code.buffer(dtype), code.buffer(np.int64)
    weights, result = code.buffer(_FLOAT), code.buffer(_FLOAT)
    width, count, taps = code.integer(), code.integer(), code.integer()
    lanes = code.lanes
    tiles = code.array(_TILES, lanes)

    def filtered(y: Index, lefts: list[Index]) -> list[Vector]:
        def terms(tap: Index) -> list[Vector]:
            row = (starts.index(y) + tap) * width
            return [weights.number(y * taps + tap) * values[row + left] for left in lefts]

        return code.sums(taps, terms)

    # At the far edges, a tile moves back over its neighbour.
    for first_row in code.range(0, count, lanes):
        top = first_row.clamped(count - lanes)
        for x in code.range(0, width, _TILES * lanes):
            lefts = [(x + tile * lanes).clamped(width - lanes) for tile in range(_TILES)]
            for row in code.range(lanes):
                for number, value in enumerate(filtered(top + row, lefts)):
                    tiles[number, row] = value
            for tile in code.range(_TILES):
                left = (x + tile * lanes).clamped(width - lanes)
                for step, column in enumerate(transposed([tiles[tile, y] for y in range(lanes)])):
                    result[(left + step) * count + top] = column


@lru_cache(maxsize=256)
def _taps(length: int, count: int, repeats: int, divisor: int) -> tuple[Integers, Floats]:
    """Return each output's first input and its weights, where each input comes `repeats` times."""
    reach = max(1.0, length / count)
    centres = (np.arange(count) + 0.5) * length / count - 0.5
    width = min(length, math.ceil(2 * reach))
    starts = (np.floor(centres - reach).astype(np.int64) + 1).clip(0, length - width)
    tent = np.maximum(0, 1 - abs(starts[:, None] + np.arange(width) - centres[:, None]) / reach)
    weights = tent / (divisor * tent.sum(axis=1, keepdims=True))
    return repeats * starts, weights.repeat(repeats, axis=1).astype(np.float32)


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
    """Return the same filter as dense blocks: some outputs, the inputs they touch, and weights."""
    starts, weights = _taps(length, count, 1, 1)
    bands = []
    for outputs in slices(count, 1 if length > _LONG else _BAND):
        first = starts[outputs][0]
        columns = starts[outputs, None] - first + np.arange(weights.shape[1])
        block = np.zeros((len(columns), columns.max() + 1), np.float32)
        np.put_along_axis(block, columns, weights[outputs], axis=1)
        bands.append((outputs, slice(first, first + block.shape[1]), block))
    return bands
