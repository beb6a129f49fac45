"""The flattened picture in a Photoshop file. It is on white already, so no channel is alpha."""

import io
import struct
from typing import IO

import imagecodecs
import numpy as np
from PIL import Image

from scenesig.images.decoded import Decoded, Scale, orientation_in, with_alpha_last
from scenesig.images.formats import check_size, truncated, unsupported
from scenesig.images.samples import Samples

_INDEXED, _RGB, _CMYK, _LAB = 2, 3, 4, 9
_CHANNELS = {1: 1, _INDEXED: 1, _RGB: 3, _CMYK: 4, 8: 1, _LAB: 3}  # 1 is grey, and 8 duotone
_PROFILE, _VERSION, _XMP = 1039, 1057, 1060
_RAW, _PACKBITS = 0, 1


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    channels, rows, columns, bits, mode = struct.unpack(">12xHIIHH", stream.read(26))
    if mode not in _CHANNELS or bits not in (8, 16):
        raise unsupported(f"Photoshop's mode {mode} at {bits} bits")
    count = _CHANNELS[mode]
    check_size(rows, columns, count * bits // 8)
    palette = stream.read(_length(stream))
    resources = _resources(stream.read(_length(stream)))
    stream.seek(_length(stream), io.SEEK_CUR)  # the layers
    if resources.get(_VERSION, b"")[4:5] == b"\0":
        raise unsupported("a Photoshop file that was saved without Maximize Compatibility")

    length = count * rows * columns * bits // 8
    (compression,) = struct.unpack(">H", stream.read(2))
    if compression == _PACKBITS:
        row_lengths = np.frombuffer(stream.read(2 * channels * rows), ">u2")
        data = imagecodecs.packbits_decode(stream.read(int(row_lengths[: count * rows].sum())))
    elif compression == _RAW:
        data = stream.read(length)
    else:
        raise unsupported("a zipped Photoshop file")
    if len(data) < length:
        raise truncated()
    planes = np.frombuffer(data[:length], f">u{bits // 8}").reshape(count, rows, columns)
    values = np.ascontiguousarray(np.moveaxis(planes, 0, -1), f"u{bits // 8}")

    content: Image.Image | Samples
    if mode in (_CMYK, _LAB):
        rounded = (values >> bits - 8).astype(np.uint8)
        name, flipped = ("CMYK", [255]) if mode == _CMYK else ("LAB", [0, 128, 128])
        content = Image.frombytes(
            name, (columns, rows), (rounded ^ np.array(flipped, np.uint8)).tobytes()
        )
    elif mode == _INDEXED:
        content = Image.fromarray(np.frombuffer(palette, np.uint8).reshape(3, -1).T[values[..., 0]])
    else:
        content = with_alpha_last(values, white=65535 if bits == 16 else None)
    orientation = orientation_in(resources.get(_XMP, b""))
    return Decoded(content, (rows, columns), resources.get(_PROFILE), xmp_orientation=orientation)


def _length(stream: IO[bytes]) -> int:
    length: int = struct.unpack(">I", stream.read(4))[0]
    return length


def _resources(data: bytes) -> dict[int, bytes]:
    resources = {}
    start = 0
    while start + 12 <= len(data):
        number, name_length = struct.unpack_from(">4xHB", data, start)
        start += 6 + (name_length + 2 & ~1)  # names and contents are padded to an even length
        length = int.from_bytes(data[start : start + 4])
        resources[number] = data[start + 4 : start + 4 + length]
        start += 4 + (length + 1 & ~1)
    return resources
