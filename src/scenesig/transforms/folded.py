"""The ridgelet signature of small images, as three real matrix products.

Everything before the absolute value is linear: a DFT down the rows, a map from columns to slopes
for each frequency, and the wavelet. Each of the three is even or odd under a reflection. So an
image is folded into its four parities (even or odd down the rows, and along the columns), each a
quarter of its size, and each goes through real cosine or sine tables alone. The four results
a, b, c, d give the coefficients at opposite slopes and opposite shifts as ``(a ± b) ± (c ± d)``.

The slope table holds n^3/2 numbers, so this serves small images only.
"""

from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

from scenesig.transforms.arrays import Array, tables
from scenesig.transforms.meyer import meyer_levels

LARGEST_SIDE = 128


def folded_signature(batch: Array, slope_step: int, symmetric: bool) -> Array:
    """Return the signatures of (batch, n, n) images, at every `slope_step`-th angle."""
    xp = array_namespace(batch)
    count, n = batch.shape[0], batch.shape[-1]
    row_tables, slope_tables, levels = tables(batch, _tables, n, slope_step, symmetric)

    spectra = {}
    for (row_parity, column_parity), part in _parities(batch, symmetric).items():
        spectrum = row_tables[row_parity] @ xp.reshape(part, (part.shape[0], -1))
        spectrum = xp.reshape(spectrum, (n + 1, 2 * count, -1)) @ slope_tables[column_parity]
        spectra[row_parity, column_parity] = xp.reshape(spectrum, (n + 1, -1))

    rising, falling = [], []
    for start, stop, cosines, sines, weights in levels:
        a, b = (cosines @ spectra[parity][start:stop, :] for parity in [(0, 0), (1, 1)])
        c, d = (sines @ spectra[parity][start:stop, :] for parity in [(1, 0), (0, 1)])
        # The mean of |x + y| and |x - y| is the larger of |x| and |y|.
        rising.append(weights @ xp.maximum(xp.abs(a + b), xp.abs(c - d)))
        falling.append(weights @ xp.maximum(xp.abs(a - b), xp.abs(c + d)))
    return _in_angle_order(xp.stack(rising), xp.stack(falling), count, symmetric)


def _parities(batch: Array, symmetric: bool) -> dict[tuple[int, int], Array]:
    """Fold both panels of each image; every part has the axes (row, panel, image, column)."""
    xp = array_namespace(batch)
    if not symmetric:
        # The centre is pixel n/2, so the first row and column have no mirror image: give them 0.
        count, n = batch.shape[0], batch.shape[-1]
        padded = xp.zeros((count, n + 1, n + 1), dtype=batch.dtype, device=batch.device)
        padded[:, :n, :n] = batch
        batch = padded
    parts = {}
    for row_parity, half in enumerate(_fold(batch, axis=1)):
        for column_parity, quarter in enumerate(_fold(half, axis=2)):
            parts[row_parity, column_parity] = quarter
    # The second panel is the first of the image turned a quarter, which swaps the parities.
    return {
        (row, column): xp.concat(
            [
                xp.permute_dims(parts[row, column], (1, 0, 2)),
                xp.permute_dims(-parts[column, row] if row else parts[column, row], (2, 0, 1)),
            ],
            axis=1,
        )
        for row, column in parts
    }


def _fold(array: Array, axis: int) -> tuple[Array, Array]:
    """Return twice the even and odd parts along an axis, from the centre outwards."""
    middle = array.shape[axis] // 2
    before = (slice(None),) * axis
    ahead = array[(*before, slice(middle, None), ...)]
    behind = array[(*before, slice(0, array.shape[axis] - middle), ...)]
    behind = array_namespace(array).flip(behind, axis=axis)
    return ahead + behind, ahead - behind


def _in_angle_order(rising: Array, falling: Array, count: int, symmetric: bool) -> Array:
    xp = array_namespace(rising)
    rising, falling = (xp.reshape(x, (x.shape[0], 2, count, -1)) for x in (rising, falling))
    if not symmetric:
        rising, falling = rising[..., :-1], falling[..., 1:]
    panels = xp.concat([xp.flip(falling, axis=-1), rising], axis=-1)
    return xp.reshape(xp.permute_dims(panels, (2, 0, 1, 3)), (count, panels.shape[0], -1))


def _tables(n: int, slope_step: int, symmetric: bool) -> tuple[Any, ...]:
    k = np.arange(n + 1)
    if symmetric:
        positions = np.arange(n // 2) + 0.5
        slopes = (np.arange(n // 2 // slope_step) + 0.5) * slope_step
    else:
        positions = np.arange(n // 2 + 1.0)
        slopes = positions[::slope_step]
    once = np.where(positions == 0, 0.5, 1.0)  # folding counts the centre twice
    down = np.pi * np.outer(k, positions) / n
    along = 2 * np.pi / n**2 * k[:, None, None] * np.outer(positions, slopes)
    return (
        (np.cos(down) * once, np.sin(down)),
        (np.cos(along) * once[:, None], np.sin(along)),
        tuple(
            (start, stop, *_half_of_shifts(matrix, coarsest=index == 0))
            for index, (start, stop, matrix) in enumerate(meyer_levels(n))
        ),
    )


def _half_of_shifts(
    matrix: NDArray[np.complex128], *, coarsest: bool
) -> tuple[NDArray[np.float64], ...]:
    """Keep one of each pair of opposite shifts, with the weights that average over them all."""
    shifts = len(matrix)
    weights = np.full(shifts // 2 + coarsest, 2 / shifts)
    if coarsest:  # its shifts are whole, so the first and the middle one are their own opposites
        weights[[0, -1]] /= 2
    return matrix.real[: len(weights)], matrix.imag[: len(weights)], weights
