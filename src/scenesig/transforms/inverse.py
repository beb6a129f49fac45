"""From ridgelet coefficients back to the image."""

from functools import partial

import numpy as np
from array_api_compat import device
from numpy.typing import NDArray

from scenesig.transforms.arrays import (
    Array,
    array_namespace,
    as_real,
    dyadic_side,
    in_batches,
    tables,
)
from scenesig.transforms.meyer import meyer_levels
from scenesig.transforms.pseudo_polar import half_spectrum_adjoint
from scenesig.transforms.ridgelets import ridgelet

_MOST_ITERATIONS = 100


def ridgelet_adjoint(coefficients: Array, /) -> Array:
    """Apply the transpose of `ridgelet` to (..., 2n, 2n) coefficients, giving (..., n, n)."""
    coefficients = as_real(coefficients)
    dyadic_side(coefficients, smallest=16)
    return in_batches(lambda batch: half_spectrum_adjoint(_spectrum(batch)), coefficients)


def inverse_ridgelet(coefficients: Array, /, *, tolerance: float | None = None) -> Array:
    """Find the image that has these ridgelet coefficients, by conjugate gradients.

    The pseudo-polar grid crowds near the origin. Weighting each frequency by the area that it
    stands for preconditions the normal equations, so the number of iterations barely grows with n.

    Parameters
    ----------
    coefficients : array of shape (..., 2n, 2n)
        If no image has exactly these, as after thresholding, the result is the weighted
        least-squares fit.
    tolerance : float, optional
        The relative residual at which to stop; by default 1e-11, or 1e-6 in float32.

    Returns
    -------
    array of shape (..., n, n)

    Examples
    --------
    >>> import numpy as np
    >>> from scenesig.transforms import inverse_ridgelet, ridgelet
    >>> np.allclose(inverse_ridgelet(ridgelet(np.eye(8))), np.eye(8))
    True
    """
    coefficients = as_real(coefficients)
    dyadic_side(coefficients, smallest=16)
    if tolerance is None:
        tolerance = 1e-6 if coefficients.dtype == array_namespace(coefficients).float32 else 1e-11
    if not 0 < tolerance < 1:
        raise ValueError(f"tolerance must be between 0 and 1, got {tolerance}")
    return in_batches(partial(_solve, tolerance=tolerance), coefficients)


def _solve(coefficients: Array, tolerance: float) -> Array:
    xp = array_namespace(coefficients)
    areas = tables(coefficients, _areas, coefficients.shape[-1] // 2)

    def back_project(values: Array) -> Array:
        return half_spectrum_adjoint(areas * _spectrum(values))

    def inner(first: Array, second: Array) -> Array:
        return xp.sum(first * second, axis=(-2, -1), keepdims=True)

    def ratio(top: Array, bottom: Array) -> Array:
        return top / xp.where(bottom == 0, 1.0, bottom)

    # Squares of very large or very small images would leave the range of float32.
    unit = xp.max(xp.abs(coefficients), axis=(-2, -1), keepdims=True)
    direction = residual = back_project(ratio(coefficients, unit))
    images = 0 * residual
    energy = inner(residual, residual)
    goal = tolerance**2 * energy
    for _ in range(_MOST_ITERATIONS):
        unfinished = energy > goal
        if not xp.any(unfinished):
            return images * unit
        response = back_project(ridgelet(direction))
        step = xp.where(unfinished, ratio(energy, inner(direction, response)), 0.0)
        images = images + step * direction
        residual = residual - step * response
        before = energy
        energy = inner(residual, residual)
        direction = residual + ratio(energy, before) * direction
    raise ValueError(f"a tolerance of {tolerance:g} is out of reach in {coefficients.dtype}")


def _spectrum(coefficients: Array) -> Array:
    """Apply the transpose of the wavelet, giving [batch, k = 0..n, angle]."""
    xp = array_namespace(coefficients)
    count, rows, angles = coefficients.shape
    levels = tables(coefficients, meyer_levels, rows // 2)
    dtype = levels[0][2].dtype
    first = 0
    spectrum = xp.zeros((count, rows // 2 + 1, angles), dtype=dtype, device=device(coefficients))
    for start, stop, matrix in levels:
        block = xp.astype(coefficients[:, first : first + matrix.shape[0], :], dtype)
        spectrum[:, start:stop, :] += xp.conj(matrix.T) @ block
        first += matrix.shape[0]
    return spectrum


def _areas(n: int) -> NDArray[np.float64]:
    return np.maximum(np.arange(n + 1), 0.25)[:, None] / n**2
