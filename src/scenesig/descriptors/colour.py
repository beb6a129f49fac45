"""Which colours an image has, and how they vary together."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import NDArray

from scenesig.descriptors.base import Block, Descriptor
from scenesig.descriptors.log_covariance import (
    SIDES,
    log_covariance,
    pooled_names,
    pooled_order,
    position_channels,
)
from scenesig.descriptors.symmetry import COMPASS, Flip, mirror, order_of, transpose
from scenesig.images.picture import Floats, Picture
from scenesig.transforms.arrays import Array, in_batches, rectify, tables

_SIDE = 32
_BINS = (4, 7, 7)
_GAIN = 3  # brings the two opponent channels to about the spread of grey
_LEAST_COLOUR = 1 / 255
_CEILING, _OCTAVES = 64.0, 19
_OPPONENTS = ("grey", "red", "yellow")
_MEASURES = [*_OPPONENTS, "red-size", "yellow-size", *(f"{name}-change" for name in _OPPONENTS)]


@dataclass(eq=False)
class Colour(Descriptor):
    """A soft opponent-colour histogram, and the log-covariance of local colour: 288 values.

    Each of the two blocks starts with the image's colourfulness, which is 0 if it is grey.
    """

    name = "colour"

    def blocks(self) -> list[Block]:
        return list(_blocks())

    def prepare(self, picture: Picture) -> Floats:
        return picture.opponent_view(_SIDE)

    def compute(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        return in_batches(_kernel, xp.reshape(batch, (-1, 3 * _SIDE, _SIDE)))


@cache
def _blocks() -> tuple[Block, Block]:
    def order(flip: Flip) -> NDArray[np.int64]:
        channels = np.append(np.arange(len(_MEASURES)), len(_MEASURES) + order_of(SIDES, flip))
        return np.append(0, 1 + pooled_order(channels))

    bins = [f"colour_grey{a}_red{b}_yellow{c}" for a, b, c in np.ndindex(_BINS)]
    pooled = pooled_names("colour", _MEASURES + [f"towards-{COMPASS[side]}" for side in SIDES])
    return (
        Block(["colour_amount", *bins], 0.5, one_unit=True, needs_colour=True),
        Block(
            ["colour_peak", *pooled],
            0.75,
            one_unit=True,
            needs_colour=True,
            mirror=order(mirror),
            transpose=order(transpose),
        ),
    )


def _kernel(batch: Array) -> Array:
    xp, count = array_namespace(batch), batch.shape[0]
    planes = xp.reshape(batch, (count, 3, _SIDE, _SIDE))
    chroma = xp.abs(planes[:, 1:, ...])
    peak = xp.max(chroma, axis=(1, 2, 3))[:, None]
    coloured = xp.astype(peak > _LEAST_COLOUR, batch.dtype)
    amount = xp.mean(chroma, axis=(1, 2, 3))[:, None]
    planes = xp.concat([planes[:, :1, ...], _GAIN * planes[:, 1:, ...]], axis=1)
    return xp.concat(
        [amount * coloured, _histogram(planes), peak * coloured, _pooled(planes)], axis=1
    )


def _histogram(planes: Array) -> Array:
    """Share each pixel between its nearest bins, so that a slight cast moves the result slightly."""
    xp, count = array_namespace(planes), planes.shape[0]
    flat, shares = xp.reshape(planes, (count, 3, 1, -1)), []
    for channel, bins in enumerate(_BINS):
        values = flat[:, channel, ...]
        position = (0.5 + 0.5 * xp.tanh(2 * values) if channel else values) * (bins - 1)
        centres = xp.arange(bins, dtype=planes.dtype, device=device(planes))[:, None]
        shares.append(rectify(1 - xp.abs(position - centres)))
    pairs = xp.reshape(shares[0][:, :, None, :] * shares[1][:, None, :, :], (count, -1, _SIDE**2))
    histogram = pairs @ xp.matrix_transpose(shares[2]) / _SIDE**2
    return xp.sqrt(xp.reshape(histogram, (count, -1)) + 1e-6)


def _pooled(planes: Array) -> Array:
    xp, count = array_namespace(planes), planes.shape[0]
    a, b, c, d = (
        planes[..., :-1, :-1],
        planes[..., :-1, 1:],
        planes[..., 1:, :-1],
        planes[..., 1:, 1:],
    )
    mean, change = (a + b + c + d) / 4, xp.sqrt(xp.abs(a - d) + xp.abs(b - c) + 1e-3)
    measures = xp.concat([mean, xp.abs(mean[:, 1:, ...]), change], axis=1)
    positions = tables(planes, position_channels, _SIDE - 1)
    positions = xp.broadcast_to(positions, (count, *positions.shape[1:]))
    channels = xp.concat([xp.reshape(measures, (count, len(_MEASURES), -1)), positions], axis=1)
    return log_covariance(channels, _CEILING, _OCTAVES)
