"""The GIST descriptor (Oliva and Torralba 2001)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from scenesig.arrays import Floats
from scenesig.descriptors.base import Descriptor
from scenesig.descriptors.contrast import normalise_contrast
from scenesig.images.picture import WORKING_SIDE, Picture
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace, fft_for, in_batches, tables

_SCALES = 4
_ORIENTATIONS = 8
_GRID = 4
_PADDING = 32
_NEGLIGIBLE_GAIN = 1e-6


@dataclass(eq=False)
class Gist(Descriptor):
    """Gabor energy at 4 scales and 8 orientations, over 4 x 4 blocks: 512 values.

    Parameters
    ----------
    size
        The side that the central square is resized to; a multiple of 4 from 32 to 256.
    """

    name = "gist"

    size: int = 128

    def blocks(self) -> list[Block]:
        self.require("size", range(32, WORKING_SIDE + 1, _GRID))
        names = [
            f"gist{self.size}_scale{scale}_orientation{orientation}_column{column}_row{row}"
            for scale, orientation, column, row in np.ndindex(_SCALES, _ORIENTATIONS, _GRID, _GRID)
        ]
        return [Block(names, magnitudes=True)]

    def prepare(self, picture: Picture) -> Floats:
        return picture.grey_view(self.size, picture.squares()[0])

    def compute(self, batch: Array) -> Array:
        return in_batches(_kernel, batch)


def _kernel(batch: Array) -> Array:
    xp = array_namespace(batch)
    fft = fft_for(batch)
    pad, pool, filters = tables(batch, _filter_bank, batch.shape[-1])
    padded = xp.take(xp.take(normalise_contrast(batch), pad, axis=1), pad, axis=2)
    spectrum = fft.fftshift(fft.fftn(padded, axes=(1, 2)), axes=(1, 2))
    size = pad.shape[0]
    inside = slice(_PADDING, -_PADDING)
    energies = []
    for rows, columns, gain in filters:
        # Only the box that the filter passes is transformed; moving it changes no modulus.
        response = fft.ifft(spectrum[:, rows, columns] * gain, n=size, axis=1)[:, inside, :]
        modulus = xp.abs(fft.ifft(response, n=size, axis=2)[:, :, inside])
        energies.append(xp.matrix_transpose(pool @ modulus @ pool.T))
    return xp.reshape(xp.stack(energies, axis=1), (batch.shape[0], -1))


def _filter_bank(side: int) -> tuple[Any, ...]:
    pad = np.pad(np.arange(side), _PADDING, mode="symmetric")
    down, along = np.indices((len(pad), len(pad))) - len(pad) // 2
    radius = np.hypot(down, along) / len(pad)
    angle = np.arctan2(down, along)
    filters = []
    for scale, orientation in np.ndindex(_SCALES, _ORIENTATIONS):
        offset = (angle + np.pi * orientation / _ORIENTATIONS + np.pi) % (2 * np.pi) - np.pi
        gain = np.exp(-3.5 * (radius / (0.3 / 1.85**scale) - 1) ** 2 - 2 * np.pi * offset**2)
        box = [
            slice(int(at.min()), int(at.max()) + 1) for at in np.nonzero(gain > _NEGLIGIBLE_GAIN)
        ]
        filters.append((*box, gain[tuple(box)]))
    pool = np.eye(_GRID).repeat(side // _GRID, axis=1) / (side // _GRID)
    return pad, pool, tuple(filters)
