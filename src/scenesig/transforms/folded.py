"""The ridgelet signature of small images, as three real matrix products.

Everything before the absolute value is linear: a DFT down the rows, a map from columns to slopes
for each frequency, and the wavelet. Each of the three is even or odd under a reflection. So an
image is folded into its four parities (even or odd down the rows, and along the columns), each a
quarter of its size, and each goes through real cosine or sine tables alone. The four results
a, b, c, d give the coefficients at opposite slopes and opposite shifts as ``(a ± b) ± (c ± d)``.

The slope table holds n^3/2 numbers, so this serves small images only. It runs on any device, and
starts at once, as nothing is compiled.
"""

from typing import Any

import numpy as np
from array_api_compat import device
from numpy.typing import NDArray

from scenesig.transforms.arrays import Array, array_namespace, reusing, tables
from scenesig.transforms.meyer import meyer_levels

LARGEST_SIDE = 128
BATCH_PIXELS = 12 * 128 * 128  # fewer would make the products too small to run at full rate


def folded_signature(groups: Array, slope_step: int, symmetric: bool) -> Array:
    """Return the signatures of (groups, images, n, n) images, at every `slope_step`-th angle.

    The images of a group share their matrix products; no group's rounding depends on another.
    With `symmetric`, pixels and slopes lie symmetrically about the centre, unlike the paper's.
    """
    xp = array_namespace(groups)
    count, members, n, _ = groups.shape
    row_tables, slope_tables, levels = tables(groups, _tables, n, slope_step, symmetric)

    parts = _parities(groups, symmetric)
    spectra = {}
    side = row_tables[0].shape[1]
    both = xp.empty(
        (count, n + 1, 2, 2 * members * side), dtype=groups.dtype, device=device(groups)
    )
    for column in (0, 1):
        for row in (0, 1):
            part = xp.reshape(parts[row, column], (count, side, -1))
            # NumPy writes the product in place, and then has nothing to assign.
            both[:, :, row, :] = reusing(both[:, :, row, :], xp.matmul, row_tables[row], part)
        # The two row parities share a product, so that the large table is read half as often.
        product = xp.reshape(both, (count, n + 1, 4 * members, side)) @ slope_tables[column]
        product = xp.reshape(product, (count, n + 1, 2, -1))
        spectra[0, column] = product[:, :, 0, :]
        spectra[1, column] = product[:, :, 1, :]

    def mean_size(x: Array, y: Array, weights: Array) -> Array:
        # The mean of |x + y| and |x - y| is the larger of |x| and |y|.
        return weights @ reusing(x, xp.maximum, reusing(x, xp.abs, x), reusing(y, xp.abs, y))

    rising = []
    falling = []
    for start, stop, cosines, sines, weights in levels:
        a, b = (cosines @ spectra[parity][:, start:stop, :] for parity in [(0, 0), (1, 1)])
        c, d = (sines @ spectra[parity][:, start:stop, :] for parity in [(1, 0), (0, 1)])
        total = a + b
        difference = reusing(a, xp.subtract, a, b)
        rising.append(mean_size(total, reusing(b, xp.subtract, c, d), weights))
        falling.append(mean_size(difference, reusing(c, xp.add, c, d), weights))
    return _in_angle_order(xp.stack(rising, axis=1), xp.stack(falling, axis=1), members, symmetric)


def _parities(groups: Array, symmetric: bool) -> dict[tuple[int, int], Array]:
    """Fold both panels of each image; a part has the axes (group, row, panel and image, column)."""
    xp = array_namespace(groups)
    count, members, n, _ = groups.shape
    if not symmetric:
        # The centre is pixel n/2, so the first row and column have no mirror image: give them 0.
        padded = xp.zeros((count, members, n + 1, n + 1), dtype=groups.dtype, device=device(groups))
        padded[..., :n, :n] = groups
        groups = padded
    parts = {}
    for row_parity, half in enumerate(_fold(groups, axis=2)):
        for column_parity, quarter in enumerate(_fold(half, axis=3)):
            parts[row_parity, column_parity] = quarter
    # The second panel is the first of the image turned a quarter, which swaps the parities.
    return {
        (row, column): xp.concat(
            [
                xp.permute_dims(parts[row, column], (0, 2, 1, 3)),
                xp.permute_dims(-parts[column, row] if row else parts[column, row], (0, 3, 1, 2)),
            ],
            axis=2,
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


def _in_angle_order(rising: Array, falling: Array, members: int, symmetric: bool) -> Array:
    xp = array_namespace(rising)
    count, scales, _ = rising.shape
    rising, falling = (xp.reshape(x, (count, scales, 2, members, -1)) for x in (rising, falling))
    if not symmetric:
        rising = rising[..., :-1]
        falling = falling[..., 1:]
    panels = xp.concat([xp.flip(falling, axis=-1), rising], axis=-1)
    return xp.reshape(xp.permute_dims(panels, (0, 3, 1, 2, 4)), (count, members, scales, -1))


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
