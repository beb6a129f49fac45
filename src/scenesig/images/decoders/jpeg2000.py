"""JPEG 2000. Pillow can skip the finest levels, but only imagecodecs keeps more than 8 bits."""

import io
import struct
from typing import IO

import imagecodecs
import numpy as np
from PIL import Jpeg2KImagePlugin

from scenesig.images.colour import ColourSpace
from scenesig.images.decoded import Decoded, Scale, from_pillow, plainest
from scenesig.images.formats import check_size
from scenesig.images.samples import Samples, bands_by_role

_CODESTREAM = b"\xff\x4f\xff\x51"
_CODING_STYLE = b"\xff\x52"
_GEOREFERENCING = (bytes.fromhex("b14bf8bd083d4b43a5ae8cd7d5a6ce03"), b"gml.root-instance")
_MOST_SENSOR_BITS = 14  # Sentinel-2 states 15, and uses a tenth of them


class _Reduced(Jpeg2KImagePlugin.Jpeg2KImageFile):
    def leave_out(self, levels: int) -> None:
        """Pillow's own `reduce` rounds the size to the nearest, and OpenJPEG rounds it up."""
        self._size = -(-self.width >> levels), -(-self.height >> levels)
        (tile,) = self.tile
        assert isinstance(tile.args, tuple)
        arguments = tile.args[0], levels, *tile.args[2:]
        self.tile = [tile._replace(extents=(0, 0, *self.size), args=arguments)]


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    data = stream.read()
    start = data.index(_CODESTREAM)
    boxes = data[:start]
    right, bottom, left, top, count, depth = struct.unpack_from(">8x4I16xHB", data, start)
    size = bottom - top, right - left
    bits = (depth & 0x7F) + 1
    if depth == 7 and count <= 4:
        stored_levels = data[data.index(_CODING_STYLE, start + 42 + 3 * count) + 9]
        levels = min(stored_levels, scale.factor(size).bit_length() - 1) * (left == top == 0)
        image = _Reduced(io.BytesIO(data))
        if image.mode not in ("P", "PA"):  # codes cannot be averaged
            image.leave_out(levels)
        check_size(image.height, image.width)
        if image.mode in ("P", "PA", "CMYK"):
            return from_pillow(image, size)
        values = np.asarray(image)
    else:
        check_size(*size, count * -(-bits // 8))
        values = imagecodecs.jpeg2k_decode(data, numthreads=1)

    values = np.atleast_3d(values)
    is_placed = any(mark in boxes for mark in _GEOREFERENCING)
    white = 2.0**bits - 1 if bits != 8 and depth < _MOST_SENSOR_BITS else None
    roles = _roles(boxes, values.shape[2], is_placed)
    samples = Samples(values, *bands_by_role(roles), white=white, georeferenced=is_placed)
    return Decoded(plainest(samples), size, _space(boxes), is_map=is_placed)


def _box(boxes: bytes, kind: bytes) -> bytes:
    start = boxes.find(kind)
    return (
        boxes[start + 4 : start - 4 + int.from_bytes(boxes[start - 4 : start])]
        if start > 0
        else b""
    )


def _space(boxes: bytes) -> ColourSpace | None:
    """Only a profile counts: every file must name some space, whatever its samples are."""
    colour = _box(boxes, b"colr")
    return colour[3:] if colour[:1] in (b"\2", b"\3") else None


def _roles(boxes: bytes, count: int, is_placed: bool) -> list[str]:
    roles = ["undefined"] * count
    definitions = _box(boxes, b"cdef")[2:]
    if not definitions and count in (2, 4) and not is_placed:
        roles[-1] = "alpha"
    # The decoders have put the colours in order already.
    for band, kind, _ in struct.iter_unpack(">HHH", definitions):
        if kind in (1, 2):
            roles[band] = "alpha"
    return roles
