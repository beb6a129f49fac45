"""The one way from a file to upright sRGB pixels."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from scenesig.arrays import Floats
from scenesig.errors import UnreadableImage
from scenesig.files.kinds import SOFTWARE
from scenesig.files.locks import open_for_reading
from scenesig.images import formats
from scenesig.images.colour import flatten, to_srgb
from scenesig.images.jpeg import load_jpeg
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.picture import WORKING_SIDE, Picture, to_bytes
from scenesig.images.pillow_state import strict_and_quiet
from scenesig.images.samples import Samples, render
from scenesig.paths import StrPath

READER_VERSION = 1
"""Raise this with any change to the pixels that a file gives; stored features depend on it."""


class _Decoded(NamedTuple):
    content: Image.Image | Samples
    size: tuple[int, int]  # rows and columns as stored, before any reduction
    orientation: Any
    profile: bytes | None
    software: Any


def read_image(
    path: StrPath,
    *,
    side: int | None = None,
    bands: tuple[int, ...] | None = None,
    value_range: tuple[float, float] | None = None,
) -> Floats:
    """Read the upright picture as float32 sRGB in 0 to 1, of shape (rows, columns, 3).

    Parameters
    ----------
    path : the file; its format is told by content.
    side : halve the picture for as long as its shorter side stays at least this long.
        A JPEG is then decoded at that scale, which is several times faster.
    bands : one band to show as grey, or three as red, green and blue, counted from 1.
    value_range : the values that become black and white, in a file of more than 8 bits.

    Raises
    ------
    UnreadableImage
        With the reason, if the picture cannot be read whole and right.
    """
    return read_picture(path, Reading(bands, value_range), side).rgb()


def read_picture(
    path: StrPath, reading: Reading = AS_STORED, side: int | None = WORKING_SIDE
) -> Picture:
    """Read a file, with its path in any error."""
    try:
        with open_file(path) as stream:
            return decode(stream, reading, side)[0]
    except UnreadableImage as error:
        raise UnreadableImage(error.reason, f"{error.detail} ({os.fspath(path)})") from error


@contextmanager
def open_file(path: StrPath) -> Iterator[IO[bytes]]:
    """Open an ordinary file. Whatever goes wrong while it is read becomes `UnreadableImage`."""
    try:
        mode = os.stat(path).st_mode
        if stat.S_ISDIR(mode):  # the walk passes on a folder that it could not list; find out why
            os.scandir(path).close()
        if not stat.S_ISREG(mode):
            raise UnreadableImage("not an ordinary file", "a folder, pipe or device")
        with open_for_reading(path) as stream:
            yield stream
    except UnreadableImage:
        raise
    except MemoryError as error:
        raise formats.out_of_memory() from error
    except Exception as error:  # decoders raise every kind of error on damaged data
        if isinstance(error, FileNotFoundError) and os.path.islink(path):
            raise UnreadableImage("broken link", "its target is missing") from error
        if isinstance(error, OSError) and error.strerror:
            raise UnreadableImage("cannot be opened", error.strerror) from error
        reason = "truncated file" if "truncated" in str(error).lower() else "damaged file"
        raise UnreadableImage(reason, " ".join(str(error).split()) or repr(error)) from error


def decode(stream: IO[bytes], reading: Reading, side: int | None) -> tuple[Picture, bool]:
    """Return the picture in an open file, and whether scenesig itself wrote it."""
    with strict_and_quiet:
        decoded = _decode_file(stream, side)
        return _develop(decoded, reading, side), decoded.software == SOFTWARE


def picture_from_pillow(image: Image.Image, reading: Reading = AS_STORED) -> Picture:
    """Treat an image that the caller opened as its file would be treated, at its own size."""
    return _develop(_from_pillow(image, (image.height, image.width)), reading, None)


def picture_from_samples(samples: Samples, reading: Reading) -> Picture:
    """Treat part of a raster as a file of those pixels would be treated."""
    rows, columns = samples.values.shape[:2]
    return _develop(_Decoded(samples, (rows, columns), None, None, None), reading, WORKING_SIDE)


def high_bit_depth_values(path: StrPath, reading: Reading, most: int) -> NDArray[np.float64]:
    """Return a sample of the values that a range would apply to; none for an 8-bit file."""
    with open_file(path) as stream, strict_and_quiet:
        content = _decode_file(stream, WORKING_SIDE).content
        if isinstance(content, Samples) and content.values.dtype != np.uint8:
            return content.valid_values(reading, most)
    return np.empty(0)


def _decode_file(stream: IO[bytes], side: int | None) -> _Decoded:
    stream.seek(0)
    head = stream.read(formats.HEAD_BYTES)
    stream.seek(0)
    name = formats.format_of(head)
    if not head:
        raise UnreadableImage("empty file", "it has 0 bytes")
    named_raw = formats.is_named_raw(str(getattr(stream, "name", "")))
    if name == "RAW" or (name in ("TIFF", None) and named_raw):
        raise formats.camera_raw()
    if name is None:
        raise UnreadableImage("unsupported format", "its content is no image format that we read")
    if name == "TIFF":
        from scenesig.images.tiff import TiffSamples, read_tiff

        opened = read_tiff(stream)
        if isinstance(opened, TiffSamples):
            samples, orientation, profile, software = opened
            rows, columns = samples.values.shape[:2]
            return _Decoded(samples, (rows, columns), orientation, profile, software)
        image = opened
    else:
        image = formats.open_lazily(stream, name)

    size = image.height, image.width
    if name == "JPEG":
        return _from_pillow(load_jpeg(image, stream, _halving(size, side)), size)
    formats.check_size(*size)
    image.load()
    return _from_pillow(image, (image.height, image.width))


def _from_pillow(image: Image.Image, size: tuple[int, int]) -> _Decoded:
    image.load()  # Pillow turns a TIFF as it loads, and drops the tag; pillow-heif does so too
    orientation = None
    software = image.info.get("Software")
    with suppress(Exception):  # a damaged tag must not cost the picture
        tags = image.getexif()
        orientation = tags.get(ExifTags.Base.Orientation)
        software = software or tags.get(ExifTags.Base.Software)
    content: Image.Image | Samples = image
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)[..., None]
        if image.mode.startswith("I;16") or image.format in ("PNG", "PPM"):
            values = values.astype(np.uint16)
        content = Samples(values, [0])
        if "transparency" in image.info:
            opacity = np.where(values == image.info["transparency"], 0, 65535).astype(np.uint16)
            content = Samples(np.dstack([values, opacity]), [0], alpha=1)
    return _Decoded(content, size, orientation, image.info.get("icc_profile"), software)


def _develop(decoded: _Decoded, reading: Reading, side: int | None) -> Picture:
    content = decoded.content
    profile = decoded.profile
    if reading.bands is not None:
        profile = None  # it describes the bands in their stored order
        if isinstance(content, Image.Image):
            mode = "RGBA" if content.has_transparency_data else "RGB"
            content = Samples(np.asarray(content.convert(mode)), [0, 1, 2])
    pixels: NDArray[Any]
    if isinstance(content, Samples):
        pixels = render(content, reading, _halving(content.values.shape[:2], side))
        if profile:
            pixels = np.asarray(to_srgb(Image.fromarray(to_bytes(pixels)), profile))
    else:
        image = flatten(content)
        factor = _halving(content.size, side)
        pixels = np.asarray(to_srgb(image.reduce(factor) if factor > 1 else image, profile))
    return _upright(pixels, decoded.size, decoded.orientation)


def _halving(size: tuple[int, ...], side: int | None) -> int:
    """Return the largest power of two that leaves the shorter side at least `side`."""
    if side is not None and side < 1:
        raise ValueError(f"side must be at least 1, got {side}")
    return 1 << max(0, (min(size) // side).bit_length() - 1) if side else 1


def _upright(pixels: NDArray[Any], size: tuple[int, int], orientation: Any) -> Picture:
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
        size = (size[1], size[0])
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return Picture(pixels, size)
