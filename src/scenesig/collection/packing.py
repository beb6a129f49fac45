"""A vector of features as the index holds it, with every bit kept.

The bytes with the signs and exponents are alike, and compress only if they are kept apart. So
there are two Zstandard frames: the high byte of each float32, and then its three others.
"""

import zlib

import imagecodecs
import numpy as np

from scenesig.arrays import Floats

_FRAME_START = b"\x28\xb5\x2f\xfd"  # as a float32 it is -1.5e37, which no feature is


def pack(vector: Floats) -> tuple[int, bytes]:
    values = vector.astype("<f4").view(np.uint8).reshape(-1, 4)
    planes = values[:, 3].tobytes(), values[:, :3].tobytes()
    data = b"".join(imagecodecs.zstd_encode(plane, level=1) for plane in planes)
    return zlib.crc32(data), data


def unpack(data: bytes, width: int) -> Floats:
    """Raise `ValueError` if it does not hold `width` values."""
    if not data.startswith(_FRAME_START):  # schema 1 held the plain numbers
        return np.frombuffer(data, "<f4").reshape(width)
    try:
        planes = np.frombuffer(imagecodecs.zstd_decode(data, out=4 * width), np.uint8)
    except imagecodecs.ZstdError as error:
        raise ValueError(error) from error
    values = np.empty((width, 4), np.uint8)
    values[:, 3] = planes[:width]
    for place, plane in enumerate(planes[width:].reshape(width, 3).T):
        values[:, place] = plane
    return values.view("<f4")[:, 0]
