"""A vector of features as the index holds it, with every bit kept."""

import imagecodecs

from scenesig.arrays import Floats

_ZSTD_START = b"\x28\xb5\x2f\xfd"  # as a float32 it is -1.5e37, which no feature is


def pack(vector: Floats) -> bytes:
    return bytes(imagecodecs.zstd_encode(vector.astype("<f4").tobytes(), level=1))


def unpack(data: bytes) -> bytes:
    """Return little-endian float32, which is what schema 1 held."""
    return bytes(imagecodecs.zstd_decode(data)) if data.startswith(_ZSTD_START) else data
