"""The one way from a file to upright sRGB pixels."""

import io
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO

import numpy as np
from PIL import Image

from scenesig.arrays import Doubles, Floats
from scenesig.errors import UnreadableImage
from scenesig.files.kinds import SOFTWARE
from scenesig.files.locks import open_for_reading
from scenesig.files.paths import StrPath
from scenesig.images import formats
from scenesig.images.companions import Companions
from scenesig.images.decoded import Decoded, Scale, from_pillow
from scenesig.images.decoders import decode_file
from scenesig.images.developing import develop, samples_of
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.picture import WORKING_SIDE, Picture
from scenesig.images.pillow_state import strict_and_quiet
from scenesig.images.samples import Samples

READER_VERSION = 2
"""Raise this with any change to the pixels that a file gives; stored features depend on it.

For a change to one rare format, drop just its rows in a migration of the index instead.
"""

WORKING_SCALE = Scale(WORKING_SIDE, least_preview=224)
"""A network's input is 224 pixels, and a phone's thumbnail 240."""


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
    path
        The file; its format is told by content.
    side
        Halve the picture for as long as its shorter side stays at least this long. A JPEG is then
        decoded at that scale, and an embedded preview may be used, which is many times faster.
    bands
        One band to show as grey, or three as red, green and blue, counted from 1.
    value_range
        The values that become black and white, in a file of more than 8 bits.

    Raises
    ------
    UnreadableImage
        With the reason, if the picture cannot be read whole and right.

    Examples
    --------
    >>> from scenesig import read_image
    >>> read_image("photos/open-10.jpg", side=100).shape
    (128, 128, 3)
    """
    if side is not None and side < 1:
        raise ValueError(f"side must be at least 1, got {side}")
    return read_picture(path, Reading(bands, value_range), Scale(side, side)).rgb()


def read_picture(
    path: StrPath, reading: Reading = AS_STORED, scale: Scale = WORKING_SCALE
) -> Picture:
    """Read a file, with its path in any error."""
    try:
        with open_file(path) as stream:
            return decode(stream, reading, scale, Companions.of(path))[0]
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
        raise formats.undecodable(error) from error


def decode(
    stream: IO[bytes], reading: Reading, scale: Scale, companions: Companions
) -> tuple[Picture, bool]:
    """Return the picture in an open file, and whether scenesig itself wrote it."""
    with strict_and_quiet:
        decoded = _masked(decode_file(stream, scale), companions.mask)
        picture = develop(decoded, reading, scale, companions.orientation)
    return picture, decoded.software == SOFTWARE


def picture_from_pillow(image: Image.Image, reading: Reading = AS_STORED) -> Picture:
    """Treat an image that the caller opened as its file would be treated, at its own size."""
    return develop(from_pillow(image), reading, Scale())


def picture_from_samples(samples: Samples, reading: Reading) -> Picture:
    """Treat an array, or part of a raster, as a file of those pixels would be treated."""
    rows, columns = samples.values.shape[:2]
    return develop(
        Decoded(samples, (rows, columns), is_map=samples.georeferenced), reading, WORKING_SCALE
    )


def high_bit_depth_values(path: StrPath, reading: Reading, most: int) -> Doubles:
    """Return a sample of the values that a range would apply to; none for a photo."""
    with open_file(path) as stream, strict_and_quiet:
        decoded = _masked(decode_file(stream, WORKING_SCALE), Companions.of(path).mask)
        samples = samples_of(decoded, reading)
        return samples.valid_values(reading, most) if samples.takes_range() else np.empty(0)


def _masked(decoded: Decoded, mask_file: bytes) -> Decoded:
    if not mask_file:
        return decoded
    samples = samples_of(decoded, AS_STORED)
    mask = samples_of(decode_file(io.BytesIO(mask_file), Scale()), AS_STORED).values[..., 0]
    if mask.shape != decoded.size:  # it was left behind by another picture
        return decoded
    return replace(decoded, content=samples.with_mask(mask))
