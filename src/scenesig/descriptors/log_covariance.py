"""Second-order pooling with a log-Euclidean mapping (Carreira and others 2012)."""

import math
from collections.abc import Callable

import numpy as np
from array_api_compat import device
from numpy.typing import NDArray

from scenesig.compiled import Code, Index, Memory, Vector
from scenesig.descriptors.symmetry import NEIGHBOURS
from scenesig.descriptors.tiles import mean_of
from scenesig.transforms.arrays import Array, array_namespace, tables

SIDES = NEIGHBOURS[::2]


def log_covariance(channels: Array, ceiling: float, octaves: int) -> Array:
    """Return the channels' means, then the upper triangle of the logarithm of their covariance.

    `channels` is (images, channels, positions). A logarithm lets a faint but distinctive
    correlation count as much as a strong common one. This one needs no eigenvectors:
    ``sum_k 1 - (1 - v / ceiling)^(2^k)``, for k below `octaves`, counts the octaves by which a
    variance v exceeds ``ceiling / 2^octaves``, and each term is one matrix product from the last.
    No variance may be above `ceiling`.
    """
    xp = array_namespace(channels)
    _, count, positions = channels.shape
    means = xp.mean(channels, axis=2, keepdims=True)
    centred = channels - means
    total = term = centred @ xp.matrix_transpose(centred) / (positions * ceiling)
    two = 2 * xp.eye(count, dtype=channels.dtype, device=device(channels))
    for _ in range(1, octaves):
        term = term @ (two - term)
        total = total + term
    flat = xp.reshape(total, (-1, count * count))
    upper = xp.take(flat, tables(flat, _upper, count), axis=1)
    return xp.concat([means[:, :, 0], math.log(2) * upper], axis=1)


def log_covariance_kernel(
    code: Code,
    side: int,
    measures: Callable[[Index, Index], list[Vector]],
    ceiling: float,
    octaves: int,
) -> Memory:
    """Return `log_covariance` of the measures at side x side places, with `position_channels`."""
    positions = code.numbers(position_channels(side).reshape(-1, side, side))
    for y, x in code.grid(side, side):
        values = measures(y, x) + [positions[at, y, x] for at in range(len(SIDES))]
        count = len(values)
        channels = code.array(side, count, side)
        for number, value in enumerate(values):
            channels[y, number, x] = value

    result = code.array(count * (count + 3) // 2)
    for channel in code.range(count):
        result[channel] = mean_of(code, side, lambda y, x: channels[y, channel, x])  # noqa: B023
    centred = code.array(count, side)
    term, following, total = (code.array(count, count) for _ in range(3))
    for i, j in code.grid(count, count):
        following[i, j] = total[i, j] = 0
    for y in code.range(side):  # a row at a time stays in cache
        for channel, x in code.grid(count, side):
            centred[channel, x] = channels[y, channel, x] - result[channel]
        for i, j, value in code.product(centred, centred, upper=True):
            following[i, j] += value / (side * side * ceiling)

    for _ in code.range(octaves):
        for i in code.range(count):
            for j in code.range(i, count):
                term[i, j] = term[j, i] = following[i, j]
                total[i, j] += following[i, j]
        for i, j, square in code.product(term, term, upper=True):
            following[i, j] = 2 * term[i, j] - square
    rows, columns = map(code.indices, np.triu_indices(count))
    for at in code.range(*rows.shape):
        result[at + count] = math.log(2) * total[rows[at], columns[at]]
    return result


def pooled_names(prefix: str, channels: list[str]) -> list[str]:
    """Name the values of `log_covariance`."""
    pairs = zip(*np.triu_indices(len(channels)), strict=True)
    means = [f"{prefix}_mean_{name}" for name in channels]
    return means + [f"{prefix}_{channels[a]}_with_{channels[b]}" for a, b in pairs]


def pooled_order(order: NDArray[np.int64]) -> NDArray[np.int64]:
    """Return how the values of `log_covariance` are reordered when its channels are."""
    first, second = np.triu_indices(len(order))
    positions = np.zeros((len(order), len(order)), np.int64)
    positions[first, second] = positions[second, first] = len(order) + np.arange(len(first))
    return np.concatenate([order, positions[order[first], order[second]]])


def position_channels(side: int) -> NDArray[np.float64]:
    """Return a ramp towards each of `SIDES`, so that a covariance also tells where things are."""
    offsets = np.indices((side, side)) * 2 / (side - 1) - 1
    ramps = [(1 + down * offsets[0] + right * offsets[1]) ** 2 / 4 for down, right in SIDES]
    return np.reshape(ramps, (1, len(SIDES), side * side))


def _upper(count: int) -> NDArray[np.intp]:
    return np.flatnonzero(np.triu(np.ones((count, count))))
