"""A decoded image, and the resampled views of it that descriptors work on."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenesig.arrays import Floats
from scenesig.images.resize import Box, resize

WORKING_SIDE = 256
"""Files are decoded to at least this shorter side, whichever descriptors are to run."""

FINGERPRINT_SIDE = 16
_SMALLEST_SIDE = 16
_LEAST_CONTRAST = 1 / 255
_LEAST_CONTINUITY = 0.2
_CONTINUITY_SAMPLES = 48
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)


class Picture:
    """Upright sRGB pixels: (rows, columns) or (rows, columns, 3), uint8 or float32 in 0 to 1.

    `size` is (rows, columns) of the original, which may be larger than `pixels`.
    """

    def __init__(self, pixels: NDArray[Any], size: tuple[int, int] | None = None) -> None:
        self.pixels = pixels
        self.size = size or (int(pixels.shape[0]), int(pixels.shape[1]))
        self.is_map = False
        self._white = np.float32(255 if pixels.dtype == np.uint8 else 1)
        self._views: dict[tuple[int, Box | None], Floats] = {}

    @cached_property
    def _planes(self) -> Floats:
        """(1 or 3, rows, columns), from 0 to `_white`."""
        return np.ascontiguousarray(np.atleast_3d(self.pixels).transpose(2, 0, 1), np.float32)

    @cached_property
    def grey(self) -> Floats:
        """The plain mean of the channels, in 0 to 1."""
        total: Floats = self._planes.sum(axis=0)
        total /= len(self._planes) * self._white
        return total

    def grey_view(self, side: int, box: Box | None = None) -> Floats:
        """Return the whole frame, or a box in it, resampled to a grey square."""
        if (side, box) not in self._views:
            self._views[side, box] = resize(self.grey, (side, side), box)
        return self._views[side, box]

    def rgb_view(self, side: int) -> Floats:
        """Return the whole frame as three squares: red, green and blue, in 0 to 1."""
        if self.pixels.ndim == 2:
            return np.stack([self.grey_view(side)] * 3)
        return self._plane_views(side)

    def opponent_view(self, side: int) -> Floats:
        """Return the whole frame as three squares: grey, red less green, and yellow less blue."""
        small = self._plane_views(side)
        if len(small) == 1:
            return np.concatenate([small, 0 * small, 0 * small])
        return (_OPPONENTS @ small.reshape(3, -1)).reshape(3, side, side)

    def _plane_views(self, side: int) -> Floats:
        return np.stack([resize(plane, (side, side)) for plane in self._planes]) / self._white

    def squares(self, count: int = 1) -> list[Box]:
        """Return largest squares: the central one, or several spread from end to end."""
        rows, columns = self.pixels.shape[:2]
        side = min(rows, columns)
        shares = np.linspace(0, 1, count) if count > 1 else [0.5]
        corners = [(int(at * (columns - side)), int(at * (rows - side))) for at in shares]
        return [(left, top, left + side, top + side) for left, top in corners]

    def rgb(self) -> Floats:
        """Return (rows, columns, 3) in 0 to 1."""
        values = self.pixels if self.pixels.ndim == 3 else np.dstack([self.pixels] * 3)
        return np.ascontiguousarray(values, np.float32) / self._white

    def to_pillow(self) -> Image.Image:
        """Return an 8-bit copy for display."""
        return Image.fromarray(to_bytes(self.pixels))

    def fingerprint(self) -> bytes:
        """Return a tiny grey copy, by which the same picture is known in another file."""
        return to_bytes(resize(self.grey_view(128), (FINGERPRINT_SIDE,) * 2)).tobytes()

    def caveat(self) -> str:
        """Say why no label for this picture can be trusted, if there is such a reason."""
        if min(self.size) < _SMALLEST_SIDE:
            return "too few pixels to judge"
        if self.grey_view(128).std() < _LEAST_CONTRAST:
            return "blank image"
        return "only noise" if self._continuity() < _LEAST_CONTINUITY else ""

    def _continuity(self) -> float:
        """Return how strongly neighbouring pixels go together, down or along: 0 for noise."""
        down, along = (max(1, length // _CONTINUITY_SAMPLES) for length in self.grey.shape)
        here, below, beside = (
            self.grey[rows, columns][::down, ::along]
            for rows, columns in [np.s_[:-1, :-1], np.s_[1:, :-1], np.s_[:-1, 1:]]
        )
        spread = 2 * float(here.var()) or 1.0
        return max(abs(1 - float(np.mean((here - x) ** 2)) / spread) for x in (below, beside))


def to_thirds(grey: Floats) -> NDArray[np.int16]:
    """Return grey as the sum of three 8-bit channels, in which equal values are exactly equal."""
    # Halving an image makes sixty-fourths. Rounding just past the half leaves them no ties.
    return (grey * 765 + (0.5 + 1 / 128)).astype(np.int16)


def to_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Round pixels in 0 to 1 to 8 bits; 8-bit pixels pass through."""
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels * 255).astype(np.uint8)
