"""Shift-invariant phase statistics: the phase-only bicoherence and tricoherence of tiles."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from scenesig.descriptors.base import Descriptor, powers_of_two
from scenesig.descriptors.tiles import cut_tiles, without_mean
from scenesig.images.picture import Picture, to_thirds
from scenesig.learning.blocks import Block
from scenesig.transforms import phase_coupling
from scenesig.transforms.arrays import Array, array_namespace, in_batches, tables

_SIDE = 256
_RINGS = 4


@dataclass(eq=False)
class PhaseCoupling(Descriptor):
    """The phase coupling of tiles, averaged over four octave rings: 32 values.

    Parameters
    ----------
    tile
        The side of the tiles of the 256 x 256 grey image; a power of two from 32 to 256.
    """

    name = "phase-coupling"

    tile: int = 64

    def blocks(self) -> list[Block]:
        self.require("tile", powers_of_two(32, _SIDE))
        names = [
            f"coupling{self.tile}_{summary}_{part}_order{order}_ring{ring}"
            for summary in ("mean", "deviation")
            for part in ("real", "modulus")
            for order in (3, 4)
            for ring in range(_RINGS)
        ]
        return [Block(names)]

    def prepare(self, picture: Picture) -> NDArray[np.int16]:
        return to_thirds(picture.grey_view(_SIDE))

    def compute(self, batch: Array) -> Array:
        return in_batches(self._kernel, batch)

    def _kernel(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        # No window: it would cost accuracy, and the invariance to circular shifts. Whole numbers
        # in float64 lose their mean exactly, which leaves no noise to be given a phase.
        tiles = without_mean(xp.astype(cut_tiles(batch, self.tile), xp.float64))
        coupling = xp.reshape(phase_coupling(tiles), (*tiles.shape[:2], 2, -1))
        rings = tables(tiles, _rings, self.tile)
        values = xp.concat([xp.real(coupling), xp.abs(coupling)], axis=2) @ rings
        summaries = xp.stack([xp.mean(values, axis=1), xp.std(values, axis=1)], axis=1)
        return xp.reshape(summaries, (batch.shape[0], -1))


def _rings(side: int) -> NDArray[np.float64]:
    radius = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side))[..., None]
    outer = 0.5 / 2.0 ** np.arange(_RINGS)[::-1]
    rings = ((radius > outer / 2) & (radius <= outer)).astype(float)
    rings[:, 1:-1] *= 2  # these columns stand for their mirror images too
    return np.reshape(rings / rings.sum(axis=(0, 1)), (-1, _RINGS))
