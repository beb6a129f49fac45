"""AVIF."""

import re
import struct
from typing import IO

from scenesig.images.colour import Codes
from scenesig.images.decoded import Decoded, Scale, from_pillow
from scenesig.images.decoders.headers import open_header
from scenesig.images.formats import check_size

_HEADER_BYTES = 1 << 16
_CODES = re.compile(rb"\0\0\0\x13colrnclx(.{4})", re.DOTALL)  # Pillow does not pass this box on


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    codes = _CODES.search(stream.read(_HEADER_BYTES))
    stream.seek(0)
    image = open_header(stream, "AVIF")
    check_size(image.height, image.width)
    decoded = from_pillow(image)
    if codes and not decoded.space:
        decoded.space = Codes.of(*struct.unpack(">HH", codes[1]))
    return decoded
