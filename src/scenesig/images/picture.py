"""A decoded image, and the resampled views of it that descriptors work on."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenesig.arrays import Floats
from scenesig.images.resize import Box, resized_planes

WORKING_SIDE = 256
"""Files are decoded to at least this shorter side, whichever descriptors are to run."""

THIRDS_ROUNDING = 0.5 + 1 / 128
"""Halving an image makes sixty-fourths. Rounding just past the half leaves them no ties."""

FINGERPRINT_SIDE = 16
_SMALLEST_SIDE = 16
_LEAST_CONTRAST = 1 / 255
_LEAST_CONTINUITY = 0.2
_CONTINUITY_SAMPLES = 48
_ONES = np.ones(3, np.float32)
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
    def grey(self) -> Floats:
        """The plain mean of the channels, in 0 to 1."""
        return self.grey_at(np.s_[:, :])

    def grey_at(self, where: Any) -> Floats:
        """Return ``grey[where]``, without making all of it."""
        values: Floats = self.pixels[where].astype(np.float32)
        if self.pixels.ndim == 2:
            return values / self._white
        totals: Floats = values.reshape(-1, 3) @ _ONES
        return totals.reshape(values.shape[:-1]) / (3 * self._white)

    def grey_view(self, side: int, box: Box | None = None) -> Floats:
        """Return the whole frame, or a box in it, resampled to a grey square."""
        if (side, box) not in self._views:
            pixels = self.pixels[box[1] : box[3], box[0] : box[2]] if box else self.pixels
            self._views[side, box] = resized_planes(pixels, side, as_grey=True)[0]
        return self._views[side, box]

    def rgb_view(self, side: int) -> Floats:
        """Return the whole frame as three squares: red, green and blue, in 0 to 1."""
        if self.pixels.ndim == 2:
            return np.stack([self.grey_view(side)] * 3)
        return resized_planes(self.pixels, side, as_grey=False)

    def opponent_view(self, side: int) -> Floats:
        """Return the whole frame as three squares: grey, red less green, and yellow less blue."""
        small = resized_planes(self.pixels, side, as_grey=False)
        if len(small) == 1:
            return np.concatenate([small, 0 * small, 0 * small])
        return (_OPPONENTS @ small.reshape(3, -1)).reshape(3, side, side)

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
        small = resized_planes(self.grey_view(128), FINGERPRINT_SIDE, as_grey=True)
        return to_bytes(small).tobytes()

    def caveat(self) -> str:
        """Say why no label for this picture can be trusted, if there is such a reason."""
        if min(self.size) < _SMALLEST_SIDE:
            return "too few pixels to judge"
        if _variance(self.grey_view(128)) < _LEAST_CONTRAST**2:
            return "blank image"
        return "only noise" if self._continuity() < _LEAST_CONTINUITY else ""

    def _continuity(self) -> float:
        """Return the lag-1 autocorrelation, down or along: 0 for noise."""
        down, along = (max(1, length // _CONTINUITY_SAMPLES) for length in self.pixels.shape[:2])
        here = self.grey_at(np.s_[:-1:down, :-1:along])
        below = self.grey_at(np.s_[1::down, :-1:along])
        beside = self.grey_at(np.s_[:-1:down, 1::along])
        spread = 2 * _variance(here) or 1.0
        return max(abs(1 - _mean_square(here - x) / spread) for x in (below, beside))


def _mean_square(values: Floats) -> float:
    return float(np.vdot(values, values)) / values.size


def _variance(values: Floats) -> float:
    """It takes a third of the time of NumPy's own."""
    return _mean_square(values - values.sum() / values.size)


def to_thirds(grey: Floats) -> NDArray[np.int16]:
    """Return grey as the sum of three 8-bit channels, in which equal values are exactly equal."""
    return (grey * 765 + THIRDS_ROUNDING).astype(np.int16)


def to_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Round pixels in 0 to 1 to 8 bits; 8-bit pixels pass through."""
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels * 255).astype(np.uint8)
