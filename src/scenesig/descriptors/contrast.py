"""Local contrast normalisation, as in the prefilter of GIST (Oliva and Torralba 2001)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.compiled import Code, Index, Memory, Vector
from scenesig.compiled.code import TILE
from scenesig.transforms.arrays import Array, array_namespace, tables

_PADDING = 5
_LEAST_SPAN = 1e-5  # resampling a flat picture leaves rounding noise, which must not be stretched
_FAINT = 0.2


def normalise_contrast(batch: Array) -> Array:
    """Stretch (images, n, n) to full range, take logarithms, and even out mean and deviation."""
    xp = array_namespace(batch)
    low = xp.min(batch, axis=(1, 2), keepdims=True)
    span = xp.max(batch, axis=(1, 2), keepdims=True) - low
    stretched = (batch - low) * (255 / xp.where(span > _LEAST_SPAN, span, xp.inf))
    logarithm = xp.log(1 + stretched)  # without AVX-512, NumPy's log1p takes five times as long
    pad, reduce, expand, expand_inside = tables(batch, _filters, batch.shape[-1])
    padded = xp.take(xp.take(logarithm, pad, axis=1), pad, axis=2)
    detail = padded - expand @ (reduce @ padded @ reduce.T) @ expand.T
    energy = expand_inside @ (reduce @ (detail * detail) @ reduce.T) @ expand_inside.T
    return detail[:, _PADDING:-_PADDING, _PADDING:-_PADDING] / (_FAINT + xp.sqrt(xp.abs(energy)))


def normalise_contrast_kernel(code: Code, image: Memory) -> None:
    """Do that in place, to an image whose padded side divides by `TILE`."""
    side = image.shape[0]
    pad, reduce, expand, _ = _filters(side)
    spare = -len(reduce) % TILE
    to_waves = code.numbers(np.pad(reduce, [(0, spare), (0, 0)]))
    to_pixels = code.numbers(np.pad(expand, [(0, 0), (0, spare)]))
    waves, size = to_waves.shape
    narrow, spectrum = code.array(waves, size), code.array(waves, waves)
    detail, smooth = code.array(size, size), code.array(size, size)

    def low_pass(source: Memory) -> None:
        steps = [
            (to_waves, narrow),
            (to_waves, spectrum),
            (to_pixels, narrow.T),
            (to_pixels, smooth),
        ]
        for table, target in steps:  # each filters the rows, and transposes
            for x, y, value in code.product(source, table):
                target[y, x] = value
            source = target

    def extremes(y: Index) -> list[Vector]:
        return code.sums(side, lambda x: [image[y, x], -image[y, x]], Vector.maximum, -np.inf)

    high, minus_low = code.sums(side, extremes, Vector.maximum, -np.inf)
    span = high + minus_low
    gain = span.if_above(_LEAST_SPAN, 255 / span, 0)
    inside = code.indices(pad)
    for y, x in code.grid(size, size):
        detail[y, x] = (1 + (image[inside[y], inside[x]] + minus_low) * gain).log()
    low_pass(detail)
    for y, x in code.grid(size, size):
        detail[y, x] -= smooth[y, x]
        smooth[y, x] = detail[y, x] * detail[y, x]
    low_pass(smooth)
    for y, x in code.grid(side, side):
        padded = y + _PADDING, x + _PADDING
        image[y, x] = detail[padded] / (_FAINT + abs(smooth[padded]).sqrt())


def _filters(side: int) -> tuple[NDArray[Any], ...]:
    """Return the circular low-pass ``2^(-f^2/16)`` as a product of two thin matrices.

    It passes nothing above 21 cycles, to one part in 10^9, whatever the size.
    """
    pad = np.pad(np.arange(side), _PADDING, mode="symmetric")
    size = len(pad)
    cycles = np.arange(-min(21, size // 2), min(22, size // 2))
    turns = 2 * np.pi * np.outer(cycles, np.arange(size)) / size
    hartley = np.cos(turns) + np.sin(turns)
    expand = hartley.T * 2.0 ** (-(cycles**2) / 16) / size
    return pad, hartley, expand, expand[_PADDING:-_PADDING]
