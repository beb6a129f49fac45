"""MPEG-7's homogeneous texture descriptor (Manjunath and others 2001): Gabor energies."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scenesig.arrays import Floats
from scenesig.descriptors.base import Descriptor
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace, fft_for, in_batches, rectify, tables
from scenesig.transforms.resampling import bilinear_taps, sample

_SIDE = 128
_PADDED = 3 * _SIDE
_RADII = np.arange(64.0)
_DEGREES = np.arange(180.0)


@dataclass(eq=False)
class HomogeneousTexture(Descriptor):
    """Pixel mean and deviation, then the energy and its deviation in 30 channels: 62 values."""

    name = "homogeneous-texture"

    def blocks(self) -> list[Block]:
        channels = [
            f"texture_{measure}_scale{scale}_orientation{orientation}"
            for measure in ("energy", "deviation")
            for scale in range(5)
            for orientation in range(6)
        ]
        return [Block(["texture_pixel_mean", "texture_pixel_deviation", *channels])]

    def prepare(self, picture: Picture) -> Floats:
        return picture.grey_view(_SIDE)

    def compute(self, batch: Array) -> Array:
        return in_batches(_kernel, batch)


def _kernel(batch: Array) -> Array:
    xp = array_namespace(batch)
    fft = fft_for(batch)
    count = batch.shape[0]
    taps, radial, angular = tables(batch, _filter_bank)
    pixels = 255 * batch
    spectrum = fft.fft(fft.rfft(pixels, n=_PADDED, axis=-1), n=_PADDED, axis=-2)
    power = xp.abs(sample(spectrum, taps)) ** 2
    points = len(_RADII) * len(_DEGREES)
    mean = radial @ power @ angular / points
    variance = radial**2 @ power**2 @ angular**2 / points - mean**2
    channels = xp.stack([mean, xp.sqrt(rectify(variance))], axis=1)
    moments = xp.stack([xp.mean(pixels, axis=(1, 2)), xp.std(pixels, axis=(1, 2))], axis=1)
    return xp.concat([moments, xp.reshape(xp.log1p(channels), (count, -1))], axis=1)


def _filter_bank() -> tuple[Any, ...]:
    radii = 3 * _RADII[:, None]
    angles = np.radians(_DEGREES)
    shape = _PADDED, _PADDED // 2 + 1
    # The standard interpolates a transform whose origin is the middle of the image.
    taps = tuple(
        (
            index,
            weight * _RADII[:, None] / 4 * np.exp(2j * np.pi * sum(divmod(index, shape[1])) / 6),
        )
        for index, weight in bilinear_taps(radii * np.cos(angles), radii * np.sin(angles), shape)
    )
    octaves = 2.0 ** np.arange(1, 6)[:, None]
    radial = 2 ** (-2 * ((_RADII - 1.5 * octaves + 1.5) / (octaves / 2)) ** 2)
    offsets = (_DEGREES[:, None] + 90 - 30 * np.arange(6)) % 180 - 89.5
    return taps, radial, 2 ** (-2 * (offsets / 15) ** 2)
