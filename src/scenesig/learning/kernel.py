"""A Gaussian kernel averaged over an image's symmetries."""

from collections.abc import Iterator

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.batching import slices

_ROWS_AT_FULL_SPEED = 256

Points = tuple[Floats, Floats]  # scaled features, and each image's penalty for missing colour


def squared_distances(first: Points, second: Points, orders: Integers) -> Iterator[Floats]:
    """Yield, for each symmetry, the squared distances from the reordered `first` to `second`."""
    points, colour_penalty = first
    others, others_penalty = second
    squares = (
        (np.vecdot(points, points) + colour_penalty)[:, None]
        + np.vecdot(others, others)
        + others_penalty
    )
    # What no symmetry moves, such as a network's features at the end, is compared once.
    moved = np.flatnonzero((orders != np.arange(orders.shape[1])).any(axis=0))
    split = int(moved.max(initial=-1)) + 1
    squares -= 2 * (points[:, split:] @ others[:, split:].T)
    # Each product packs all of `others` anew, so a few points take all symmetries through one.
    for some in slices(len(orders), max(1, _ROWS_AT_FULL_SPEED // max(1, len(points)))):
        turned = np.concatenate([points.take(order[:split], axis=1) for order in orders[some]])
        for distances in np.split(turned @ others[:, :split].T, len(orders[some])):
            distances *= -2
            distances += squares
            yield np.maximum(distances, 0, out=distances)


def kernel_and_distances(first: Points, second: Points, orders: Integers) -> tuple[Floats, Floats]:
    """Return the kernel, and the squared distances under the most favourable symmetry."""
    kernel = np.zeros((len(first[0]), len(second[0])), np.float32)
    least = np.full_like(kernel, np.inf)
    for distances in squared_distances(first, second, orders):
        np.minimum(least, distances, out=least)
        kernel += np.exp(-distances.clip(max=60))
    return kernel / np.float32(len(orders)), least
