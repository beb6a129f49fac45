"""A decoded image, and the resampled views of it that descriptors work on."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float32]
Box = tuple[float, float, float, float]  # left, top, right, bottom

WORKING_SIDE = 256
"""Files are decoded to at least this shorter side, whichever descriptors are to run."""

FINGERPRINT_SIDE = 16
_SMALLEST_SIDE = 16
_LEAST_CONTRAST = 1 / 255


class Picture:
    """Upright sRGB pixels: (rows, columns) or (rows, columns, 3), uint8 or float32 in 0 to 1.

    `size` is (rows, columns) of the original, which may be larger than `pixels`.
    """

    def __init__(self, pixels: NDArray[Any], size: tuple[int, int] | None = None) -> None:
        self.pixels = pixels
        self.size = size or (int(pixels.shape[0]), int(pixels.shape[1]))
        self._views: dict[tuple[int, Box | None], Floats] = {}

    @cached_property
    def planes(self) -> Floats:
        """The one or three channels, as (channels, rows, columns) in 0 to 1."""
        planes = np.moveaxis(np.atleast_3d(self.pixels), -1, 0).astype(np.float32, order="C")
        if self.pixels.dtype == np.uint8:
            planes /= 255
        return planes

    @cached_property
    def grey(self) -> Floats:
        """The plain mean of the channels."""
        if len(self.planes) == 1:
            return self.planes.reshape(self.planes.shape[1:])
        red, green, blue = self.planes
        # In this form three equal channels give that very value, as a grey file does.
        mean: Floats = green + ((red - green) + (blue - green)) / np.float32(3)
        return mean

    def grey_view(self, side: int, box: Box | None = None) -> Floats:
        """Return the whole frame, or a box in it, resampled to a grey square."""
        if (side, box) not in self._views:
            self._views[side, box] = resample(self.grey, (side, side), box)
        return self._views[side, box]

    def squares(self, count: int = 1) -> list[Box]:
        """Return largest squares: the central one, or several spread from end to end."""
        rows, columns = self.pixels.shape[:2]
        side = min(rows, columns)
        shares = np.linspace(0, 1, count) if count > 1 else [0.5]
        corners = [(int(at * (columns - side)), int(at * (rows - side))) for at in shares]
        return [(left, top, left + side, top + side) for left, top in corners]

    def rgb(self) -> Floats:
        """Return (rows, columns, 3) in 0 to 1."""
        shape = (*self.pixels.shape[:2], 3)
        return np.array(np.broadcast_to(np.moveaxis(self.planes, 0, -1), shape), order="C")

    def to_pillow(self) -> Image.Image:
        """Return an 8-bit copy for display."""
        return Image.fromarray(to_bytes(self.pixels))

    def fingerprint(self) -> bytes:
        """Return a tiny grey copy, by which the same picture is known in another file."""
        return to_bytes(resample(self.grey_view(128), (FINGERPRINT_SIDE,) * 2)).tobytes()

    def caveat(self) -> str:
        """Say why no label for this picture can be trusted, if there is such a reason."""
        if min(self.size) < _SMALLEST_SIDE:
            return "too few pixels to judge"
        return "blank image" if self.grey_view(128).std() < _LEAST_CONTRAST else ""


def resample(plane: Floats, shape: tuple[int, int], box: Box | None = None) -> Floats:
    """Resize with a triangle filter, widened against aliasing when it reduces."""
    image = Image.fromarray(plane).resize(shape[::-1], Image.Resampling.BILINEAR, box)
    return np.asarray(image)


def to_thirds(grey: Floats) -> NDArray[np.int16]:
    """Return grey as the sum of three 8-bit channels, in which equal values are exactly equal."""
    return np.rint(grey * 765).astype(np.int16)


def to_bytes(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Round pixels in 0 to 1 to 8 bits; 8-bit pixels pass through."""
    return pixels if pixels.dtype == np.uint8 else np.rint(pixels * 255).astype(np.uint8)
