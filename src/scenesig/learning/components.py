"""Half-whitened principal components, by randomised SVD (Halko, Martinsson and Tropp 2011)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_SPARE_AXES = 32
_POWER_STEPS = 3


def half_whitening_axes(points: NDArray[Any], count: int) -> NDArray[Any]:
    """Return (features, count) leading principal axes, each divided by the root of its spread.

    That lies halfway between the points as they are and equal spreads on all axes. Axes that the
    points lack are 0. They are found by subspace iteration, from a fixed start.
    """
    mixtures = np.random.default_rng(0).standard_normal((len(points), count + _SPARE_AXES))
    mixtures = mixtures.astype(points.dtype)
    for _ in range(_POWER_STEPS + 1):
        mixtures = np.linalg.qr(points @ (points.T @ mixtures)).Q
    directions, spreads, _ = np.linalg.svd(points.T @ mixtures, full_matrices=False)
    real = np.flatnonzero(spreads[:count] > 1e-4 * spreads[0])
    axes = np.zeros((points.shape[1], count), points.dtype)
    axes[:, real] = directions[:, real] / np.sqrt(spreads[real])
    return axes


def unit_length(vectors: NDArray[Any]) -> NDArray[Any]:
    """Return each row divided by its length; a row of zeros stays."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    unit: NDArray[Any] = vectors / np.maximum(lengths, 1e-12)
    return unit
