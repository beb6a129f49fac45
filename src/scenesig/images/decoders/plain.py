"""WebP, GIF and BMP, which have 8 bits and which Pillow reads as they are."""

from typing import IO

from scenesig.images.decoded import Decoded, Scale, from_pillow
from scenesig.images.decoders.headers import open_header
from scenesig.images.formats import HEAD_BYTES, check_size, format_of


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    name = format_of(stream.read(HEAD_BYTES))
    stream.seek(0)
    image = open_header(stream, str(name))
    check_size(image.height, image.width)
    return from_pillow(image)
