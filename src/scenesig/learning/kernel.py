"""A Gaussian kernel averaged over an image's symmetries."""

from collections.abc import Iterator

import numpy as np

from scenesig.images.picture import Floats
from scenesig.learning.rule import Integers

Placed = tuple[Floats, Floats]  # as `Space.place` returns them


def squared_distances(first: Placed, second: Placed, orders: Integers) -> Iterator[Floats]:
    """Yield, for each symmetry, the squared distances from the reordered `first` to `second`."""
    (points, extra), (others, others_extra) = first, second
    squares = (
        (np.vecdot(points, points) + extra)[:, None] + np.vecdot(others, others) + others_extra
    )
    for order in orders:
        distances = points.take(order, axis=1) @ others.T
        distances *= -2
        distances += squares
        yield np.maximum(distances, 0, out=distances)


def kernel_and_distances(first: Placed, second: Placed, orders: Integers) -> tuple[Floats, Floats]:
    """Return the kernel, and the squared distances under the most favourable symmetry."""
    kernel = np.zeros((len(first[0]), len(second[0])), np.float32)
    least = np.full_like(kernel, np.inf)
    for distances in squared_distances(first, second, orders):
        np.minimum(least, distances, out=least)
        kernel += np.exp(-distances.clip(max=60))
    return kernel / np.float32(len(orders)), least
