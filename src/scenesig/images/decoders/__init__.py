"""One decoder for each format. Each module has ``decode(stream, scale) -> Decoded``."""

import importlib
from typing import IO

from scenesig.errors import UnreadableImage
from scenesig.images.decoded import Decoded, Scale
from scenesig.images.formats import FORMATS, HEAD_BYTES, format_of, is_named_raw


def decode_file(stream: IO[bytes], scale: Scale) -> Decoded:
    """Decode an open file, whose format is told by its content."""
    stream.seek(0)
    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    if not head:
        raise UnreadableImage("empty file", "it has 0 bytes")
    name = format_of(head)
    if name in ("TIFF", None) and is_named_raw(str(getattr(stream, "name", ""))):
        name = "RAW"
    if name is None:
        raise UnreadableImage("unsupported format", "its content is no image format that we read")
    module = importlib.import_module(f"{__name__}.{FORMATS[name].decoder}")
    decoded: Decoded = module.decode(stream, scale)
    return decoded
