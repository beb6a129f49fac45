"""The one function from what a decoder hands over to upright sRGB pixels."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenesig.images.colour import flatten, floats_to_srgb, image_to_srgb
from scenesig.images.decoded import Decoded, Scale
from scenesig.images.options import Reading
from scenesig.images.picture import Picture
from scenesig.images.samples import Samples, render

_INVERSES = {6: 8, 8: 6}  # each other orientation undoes itself


def develop(
    decoded: Decoded, reading: Reading, scale: Scale, sidecar_orientation: int | None = None
) -> Picture:
    """Return the picture: reduced, in sRGB and upright."""
    picture = Picture(_pixels(decoded, reading, scale), decoded.size)
    stated = decoded.applied or decoded.orientation or 1, decoded.xmp_orientation
    if sidecar_orientation and sidecar_orientation not in stated:
        picture = turned(picture, _INVERSES.get(decoded.applied, decoded.applied))
        picture = turned(picture, sidecar_orientation)
    else:
        picture = turned(picture, decoded.orientation)
    picture.is_map = decoded.is_map
    return picture


def samples_of(decoded: Decoded, reading: Reading) -> Samples:
    """Return the samples. If they are those of a photo, its colour space says what white is."""
    content = decoded.content
    if isinstance(content, Image.Image):
        flat = content.convert("RGBA" if content.has_transparency_data else "RGB")
        return Samples(np.asarray(flat), [0, 1, 2])
    is_photo = bool(decoded.space) and not content.georeferenced and reading.bands is None
    return replace(content, is_photo=is_photo)


def _pixels(decoded: Decoded, reading: Reading, scale: Scale) -> NDArray[Any]:
    if isinstance(decoded.content, Image.Image) and reading.bands is None:
        image = flatten(decoded.content)
        factor = scale.factor(image.size)
        return image_to_srgb(image.reduce(factor) if factor > 1 else image, decoded.space)
    samples = samples_of(decoded, reading)
    pixels = render(samples, reading, scale.factor(samples.values.shape[:2]))
    if not decoded.space or reading.bands is not None:  # it describes the bands in their own order
        return pixels
    return floats_to_srgb(
        pixels / np.float32(255 if pixels.dtype == np.uint8 else 1), decoded.space
    )


def turned(picture: Picture, orientation: Any) -> Picture:
    """Apply an EXIF orientation."""
    pixels, size = picture.pixels, picture.size
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
        size = size[1], size[0]
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return Picture(pixels, size)
