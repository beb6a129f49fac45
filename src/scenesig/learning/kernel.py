"""A group-invariant Gaussian kernel: its mean over an image's flips, or over the dihedral group.

Two mirrors at right angles split a point into four parts, each even or odd under each mirror and a
quarter as long. The parts' products give those of all four mirror images, for the price of one.
"""

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.runtime.batching import slices

Points = tuple[Floats, Floats]  # scaled features, and each image's penalty for missing colour

LAYOUTS = {1: [[0]], 2: [[0, 1]], 8: [[0, 1, 4, 5], [2, 3, 6, 7]]}
"""For each number of `symmetries`: the places of the mirrors, and of those after a quarter turn."""

_SIGNS = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [1, 1, -1, -1], [1, -1, -1, 1]], np.float32)
_ROWS = 256


class Centres:
    """Points that others are compared with, under each of `orders`."""

    def __init__(self, centres: Points, orders: Integers) -> None:
        points, colour_penalty = centres
        self._layout = np.array(LAYOUTS[len(orders)])
        mirrors = orders[self._layout[0]]
        self._signs = _SIGNS[: len(mirrors), : len(mirrors)]
        # What no symmetry moves, such as a network's features at the end, is compared once.
        moved = np.flatnonzero((orders != np.arange(orders.shape[1])).any(axis=0))
        self._split = int(moved.max(initial=-1)) + 1
        # One feature stands for all that the mirrors exchange it with.
        firsts, counts = np.unique(mirrors[:, : self._split].min(axis=0), return_counts=True)
        self._columns = orders[self._layout][..., firsts]
        parts = self._signs @ points.take(self._columns[0], axis=1)
        parts *= (counts / len(mirrors) ** 2).astype(np.float32)
        self._parts = np.ascontiguousarray(parts.transpose(1, 2, 0))
        self._fixed = points[:, self._split :].T
        self._squares = np.vecdot(points, points) + colour_penalty

    def squared_distances(self, others: Points) -> Floats:
        """Return (symmetries, others, centres), from the reordered `others`."""
        points, colour_penalty = others
        turns, mirrors, length = self._columns.shape
        parts = self._signs @ points.take(self._columns, axis=1)
        by_part = parts.reshape(len(points) * turns, mirrors, length).swapaxes(0, 1) @ self._parts
        products = (self._signs @ by_part.reshape(mirrors, -1)).reshape(
            mirrors, len(points), turns, len(self._squares)
        )
        squares = (np.vecdot(points, points) + colour_penalty)[:, None] + self._squares
        squares -= 2 * (points[:, self._split :] @ self._fixed)
        distances: Floats = np.empty((self._layout.size, *squares.shape), squares.dtype)
        distances[self._layout] = squares - 2 * products.transpose(2, 0, 1, 3)
        return np.maximum(distances, 0, out=distances)

    def kernel_and_distances(self, others: Points) -> tuple[Floats, Floats]:
        """Return the kernel, and the squared distances under the most favourable symmetry."""
        points, colour_penalty = others
        kernel, least = np.empty((2, len(points), len(self._squares)), np.float32)
        for rows in slices(len(points), _ROWS):
            distances = self.squared_distances((points[rows], colour_penalty[rows]))
            least[rows] = distances.min(axis=0)
            kernel[rows] = np.exp(-distances.clip(max=60)).mean(axis=0)
        return kernel, least
