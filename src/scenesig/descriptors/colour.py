"""A region covariance descriptor (Tuzel, Porikli and Meer 2006) of opponent colours."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats
from scenesig.compiled import Code, Index, Memory, Vector, across_images
from scenesig.descriptors.base import Descriptor
from scenesig.descriptors.log_covariance import (
    SIDES,
    log_covariance,
    log_covariance_kernel,
    pooled_names,
    pooled_order,
    position_channels,
)
from scenesig.descriptors.symmetry import COMPASS, Flip, mirror, order_of, transpose
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace, in_batches, is_compiled, tables

_SIDE = 32
_GAIN = 3  # brings the two opponent channels to about the spread of grey
_LEAST_COLOUR = 1 / 255
_NOISE = 1e-3  # keeps the square root from magnifying rounding
_CEILING = 64.0
_OCTAVES = 19
_OPPONENTS = ("grey", "red", "yellow")
_MEASURES = [*_OPPONENTS, "red-size", "yellow-size", *(f"{name}-change" for name in _OPPONENTS)]


@dataclass(eq=False)
class Colour(Descriptor):
    """The log-covariance of local colour, its changes and its place in the frame: 91 values.

    The first value is the image's strongest colour, which is 0 if it is grey.
    """

    name = "colour"
    runs_on_gpu = False

    def blocks(self) -> list[Block]:
        return [_block()]

    def prepare(self, picture: Picture) -> Floats:
        return picture.opponent_view(_SIDE)

    def compute(self, batch: Array) -> Array:
        if is_compiled(batch):
            return across_images(_kernel, batch)
        xp = array_namespace(batch)
        return in_batches(_on_arrays, xp.reshape(batch, (-1, 3 * _SIDE, _SIDE)))


@cache
def _block() -> Block:
    def order(flip: Flip) -> NDArray[np.int64]:
        channels = np.append(np.arange(len(_MEASURES)), len(_MEASURES) + order_of(SIDES, flip))
        return np.append(0, 1 + pooled_order(channels))

    pooled = pooled_names("colour", _MEASURES + [f"towards-{COMPASS[side]}" for side in SIDES])
    return Block(
        ["colour_peak", *pooled],
        one_unit=True,
        needs_colour=True,
        mirror=order(mirror),
        transpose=order(transpose),
    )


def _kernel(code: Code, planes: Memory) -> Memory:
    def measures(y: Index, x: Index) -> list[Vector]:
        means = []
        changes = []
        for plane, gain in enumerate([1, _GAIN, _GAIN]):
            a, b, c, d = (gain * planes[plane, y + i, x + j] for i, j in np.ndindex(2, 2))
            means.append((a + b + c + d) / 4)
            changes.append((abs(a - d) + abs(b - c) + _NOISE).sqrt())
        return [*means, abs(means[1]), abs(means[2]), *changes]

    def row_peaks(y: Index) -> list[Vector]:
        return code.sums(_SIDE, lambda x: [abs(planes[i, y, x]) for i in (1, 2)], Vector.maximum)

    pooled = log_covariance_kernel(code, _SIDE - 1, measures, _CEILING, _OCTAVES)
    peak = Vector.maximum(*code.sums(_SIDE, row_peaks, Vector.maximum))
    result = code.array(1 + pooled.shape[0])
    result[0] = peak.if_above(_LEAST_COLOUR, peak, 0)
    for at in code.range(*pooled.shape):
        result[at + 1] = pooled[at]
    return result


def _on_arrays(batch: Array) -> Array:
    xp = array_namespace(batch)
    planes = xp.reshape(batch, (-1, 3, _SIDE, _SIDE))
    grey = planes[:, :1, ...]
    chroma = planes[:, 1:, ...]
    peak = xp.max(xp.abs(chroma), axis=(1, 2, 3))[:, None]
    pooled = _pooled(xp.concat([grey, _GAIN * chroma], axis=1))
    return xp.concat([xp.where(peak > _LEAST_COLOUR, peak, 0.0), pooled], axis=1)


def _pooled(planes: Array) -> Array:
    xp = array_namespace(planes)
    count = planes.shape[0]
    a = planes[..., :-1, :-1]
    b = planes[..., :-1, 1:]
    c = planes[..., 1:, :-1]
    d = planes[..., 1:, 1:]
    mean = (a + b + c + d) / 4
    change = xp.sqrt(xp.abs(a - d) + xp.abs(b - c) + _NOISE)
    measures = xp.concat([mean, xp.abs(mean[:, 1:, ...]), change], axis=1)
    positions = tables(planes, position_channels, _SIDE - 1)
    positions = xp.broadcast_to(positions, (count, *positions.shape[1:]))
    channels = xp.concat([xp.reshape(measures, (count, len(_MEASURES), -1)), positions], axis=1)
    return log_covariance(channels, _CEILING, _OCTAVES)
