"""Equivariance: the permutation of features that a flip of the image causes."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Offset = tuple[int, int]  # down, right
Flip = Callable[[Offset], Offset]
Key = TypeVar("Key", bound=Hashable)

NEIGHBOURS: list[Offset] = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]
COMPASS = dict(zip(NEIGHBOURS, ["e", "se", "s", "sw", "w", "nw", "n", "ne"], strict=True))


def mirror(vector: Offset) -> Offset:
    return vector[0], -vector[1]


def transpose(vector: Offset) -> Offset:
    return vector[1], vector[0]


def order_of(keys: Sequence[Key], moved: Callable[[Key], Key]) -> NDArray[np.int64]:
    """Return where in `keys` each one's counterpart under a flip stands."""
    positions = {key: position for position, key in enumerate(keys)}
    return np.array([positions[moved(key)] for key in keys])


def cell_order(grid: int, flip: Flip) -> NDArray[np.int64]:
    """Return the order of the cells of a square grid, numbered as they are read."""
    offsets = range(1 - grid, grid, 2)
    return order_of([(down, right) for down in offsets for right in offsets], flip)


def nested_order(*orders: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return the order of a flattened array whose axes are reordered like this."""
    flat = np.ravel_multi_index(np.ix_(*orders), [len(order) for order in orders])
    return np.asarray(flat, np.int64).ravel()
