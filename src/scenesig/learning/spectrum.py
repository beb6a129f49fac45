"""Spectral-spatial features: principal components, and their local means and deviations."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats
from scenesig.learning.scorer import StoredArrays, stored

SCALES = (5, 15, 45)
"""The sides of the surroundings, in pixels. Each is an odd multiple of the one before."""

_MOST_AXES = 16
_MOST_CONTEXT_AXES = 4
_NOISE = 0.01  # of a band's variance
_FAINT = 0.03  # a deviation below which texture fades out
_FARTHEST = 100


@dataclass(eq=False)
class Spectrum(StoredArrays):
    """Principal axes of the bands. Surroundings are measured on the first few, to save time."""

    band_centre: Floats = stored("bands", dtype="float32")
    band_spread: Floats = stored("bands", dtype="float32")
    axes: Floats = stored("axes", "bands", dtype="float32")
    gains: Floats = stored("context axes", dtype="float32")  # which give those axes a spread of 1

    @classmethod
    def fit(cls, pixels: Floats) -> "Spectrum":
        """`pixels` is (pixels, bands)."""
        centre = pixels.mean(axis=0, dtype=float)
        spread = np.maximum(pixels.std(axis=0, dtype=float), 1e-6 * abs(centre) + 1e-12)
        even = (pixels - centre) / spread
        variances, directions = np.linalg.eigh(even.T @ even / len(even))
        variances, directions = variances[::-1] + _NOISE, directions.T[::-1]
        # Half whitened: faint differences between bands count, but less than strong ones.
        axes = (directions / variances[:, None] ** 0.25)[:_MOST_AXES]
        gains = variances[:_MOST_CONTEXT_AXES] ** -0.25
        return cls(*(x.astype(np.float32) for x in (centre, spread, axes, gains)))

    def block_sizes(self) -> list[int]:
        return [len(self.axes)] + [2 * len(self.gains)] * len(SCALES)

    def measure(self, values: Floats, is_valid: NDArray[np.bool_]) -> list[Floats]:
        """Return blocks of (measures, rows, columns): the spectrum, and one for each scale.

        A pixel's values depend only on the valid pixels within `SCALES`, so tiles leave no seams.
        """
        even = (values.reshape(len(values), -1) - self.band_centre[:, None]) / self.band_spread[
            :, None
        ]
        spectrum = (self.axes @ even.clip(-_FARTHEST, _FARTHEST)).reshape(-1, *is_valid.shape)
        blocks = [spectrum]
        count = len(self.gains)
        leading = spectrum[:count] * self.gains[:, None, None] * is_valid
        sums = np.concatenate([leading, leading**2, is_valid[None]], dtype=np.float32)
        for inner, side in pairwise([1, *SCALES]):
            sums = _sum_around(sums, inner, side)
            block = sums[:-1] / np.maximum(sums[-1], 1)
            block[count:] = np.log(np.sqrt((block[count:] - block[:count] ** 2).clip(0)) + _FAINT)
            blocks.append(block)
        return blocks

    def is_consistent(self, sizes: dict[str, int]) -> bool:
        return sizes["context axes"] <= sizes["axes"] and bool((self.band_spread > 0).all())


def _sum_around(sums: Floats, inner: int, side: int) -> Floats:
    """From the sums over squares of side `inner`, return those over larger squares."""
    for _ in range(2):
        total = sums.copy(order="K")
        for shift in range(inner, side // 2 + 1, inner):
            total[:, shift:] += sums[:, :-shift]
            total[:, :-shift] += sums[:, shift:]
        sums = total.swapaxes(1, 2)
    return sums
