"""The local contrast normalisation of Oliva and Torralba."""

import numpy as np
from numpy.typing import NDArray

from scenesig.transforms.arrays import Array, array_namespace, tables

_PADDING = 5


def normalise_contrast(batch: Array) -> Array:
    """Stretch (images, n, n) to full range, take logarithms, and even out mean and deviation."""
    xp = array_namespace(batch)
    low = xp.min(batch, axis=(1, 2), keepdims=True)
    span = xp.max(batch, axis=(1, 2), keepdims=True) - low
    # Resampling a flat picture leaves rounding noise, which must not be stretched.
    stretched = (batch - low) * (255 / xp.where(span > 1e-5, span, xp.inf))
    logarithm = xp.log(1 + stretched)  # without AVX-512, NumPy's log1p takes five times as long
    pad, reduce, expand, expand_inside = tables(batch, _filters, batch.shape[-1])
    padded = xp.take(xp.take(logarithm, pad, axis=1), pad, axis=2)
    detail = padded - expand @ (reduce @ padded @ reduce.T) @ expand.T
    energy = expand_inside @ (reduce @ (detail * detail) @ reduce.T) @ expand_inside.T
    return detail[:, _PADDING:-_PADDING, _PADDING:-_PADDING] / (0.2 + xp.sqrt(xp.abs(energy)))


def _filters(side: int) -> tuple[NDArray[np.generic], ...]:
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
