"""The orthonormal periodic Meyer wavelet, as matrices that act on a projection's spectrum.

A projection's spectrum is what the pseudo-polar FFT delivers, and each level of the wavelet sees
only one band of it. So ridgelets never need the projections themselves.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

COARSEST_LEVEL = 3


class Level(NamedTuple):
    """One block of wavelet coefficients: ``Re(matrix @ spectrum[start:stop])``."""

    start: int
    stop: int
    matrix: NDArray[np.complex128]


def meyer_levels(n: int) -> tuple[Level, ...]:
    """Return the blocks, coarse to fine, for projections of length 2n with frequencies 0..n."""
    k = np.arange(n + 1)
    finest = n.bit_length() - 1
    windows = [(np.arange(2**COARSEST_LEVEL), np.cos(_transition(k, COARSEST_LEVEL)))]
    for level in range(COARSEST_LEVEL, finest + 1):
        falling = np.cos(_transition(k, level + 1)) if level < finest else 1.0
        windows.append((np.arange(2**level) + 0.5, np.sin(_transition(k, level)) * falling))

    # Each frequency stands for its negative too, and the projection's origin is at index n.
    weight = np.where((k == 0) | (k == n), 1.0, 2.0) * (-1.0) ** k
    levels = []
    for shifts, window in windows:
        band = np.flatnonzero(np.abs(window) > 1e-15)
        turns = np.outer(shifts, band) / len(shifts) % 1
        matrix = (weight * window)[band] * np.exp(2j * np.pi * turns) / np.sqrt(2 * n * len(shifts))
        levels.append(Level(int(band[0]), int(band[-1]) + 1, matrix))
    return tuple(levels)


def _transition(k: NDArray[np.int_], level: int) -> NDArray[np.float64]:
    x = np.clip(3 * k / 2**level - 1, 0, 1)
    angle: NDArray[np.float64] = np.pi / 2 * x**4 * (35 - 84 * x + 70 * x**2 - 20 * x**3)
    return angle
