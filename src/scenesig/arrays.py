"""The kinds of NumPy array that pass between packages."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float32]
Doubles: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]


def without_dust(table: NDArray[Any]) -> NDArray[Any]:
    """Zero what only rounding left: its products would be subnormal, which is slow."""
    return np.where(np.abs(table) < 1e-16 * np.abs(table).max(initial=0), 0, table)


def banded(matrix: Doubles) -> tuple[Integers, Doubles]:
    """Return where each row's band starts, and the bands, which hold all that is not 0."""
    is_used = matrix != 0
    width = is_used.sum(axis=1).max()
    starts = np.minimum(is_used.argmax(axis=1), matrix.shape[1] - width)
    return starts, np.take_along_axis(matrix, starts[:, None] + np.arange(width), axis=1)
