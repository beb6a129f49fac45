"""PNG, with all of its bits. A bad optional chunk is passed over, as viewers do."""

import io
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

import imagecodecs

from scenesig.images.colour import Codes
from scenesig.images.decoded import Decoded, Scale, with_alpha_last
from scenesig.images.decoders.headers import open_header
from scenesig.images.formats import check_size, truncated

_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_OF_PIXELS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT")
_OF_MEANING = (b"iCCP", b"sRGB", b"gAMA", b"cICP", b"eXIf")
_KEYWORDS = (b"Software\0", b"XML:com.adobe.xmp\0", b"Raw profile type exif\0")
_END = b"\0\0\0\0IEND\xaeB`\x82"
_NO_PIXELS = b"\0\0\0\0IDAT5\xaf\x06\x1e"
_CHANNELS = {0: 1, 2: 3, 3: 4, 4: 2, 6: 4}  # by colour type, once a palette is expanded
_USUAL_GAMMAS = 2.1, 2.3


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    columns, rows, bits, colour_type = struct.unpack(">16xIIBB", stream.read(26))
    check_size(rows, columns, _CHANNELS.get(colour_type, 4) * max(1, bits // 8))
    stream.seek(0)
    chunks = list(_chunks(memoryview(stream.read())))
    pixels = [chunk for chunk in chunks if chunk[4:8] in _OF_PIXELS]
    values = imagecodecs.png_decode(b"".join([_SIGNATURE, *pixels, _END]))
    decoded = Decoded(with_alpha_last(values), (rows, columns))

    notes = [x for x in chunks if x[4:8] in _OF_MEANING or bytes(x[8:40]).startswith(_KEYWORDS)]
    for kept in (notes, [x for x in notes if x[4:8] in _OF_MEANING]):
        with suppress(ValueError, SyntaxError, OSError):  # such as megabytes of text
            header = b"".join([_SIGNATURE, chunks[0], *kept, _NO_PIXELS, _END])
            decoded.with_metadata_of(open_header(io.BytesIO(header), "PNG"))
            break
    contents = {bytes(chunk[4:8]): bytes(chunk[8:-4]) for chunk in notes}
    if len(codes := contents.get(b"cICP", b"")) == 4:
        decoded.space = Codes.of(codes[0], codes[1])
    elif not decoded.space:
        decoded.space = Codes() if b"sRGB" in contents else _of_gamma(contents.get(b"gAMA", b""))
    return decoded


def _of_gamma(content: bytes) -> Codes | None:
    """Converters write the usual gamma into any file, so that does not make it a photo."""
    gamma = 100_000 / (int.from_bytes(content) or 45_455)
    return None if _USUAL_GAMMAS[0] < gamma < _USUAL_GAMMAS[1] else Codes(curve=gamma)


def _chunks(data: memoryview) -> Iterator[memoryview]:
    """Yield each whole chunk but the optional ones that are damaged. libpng checks the others."""
    start = len(_SIGNATURE)
    while start + 8 <= len(data) and (kind := bytes(data[start + 4 : start + 8])) != b"IEND":
        end = start + 12 + int.from_bytes(data[start : start + 4])
        is_optional = kind[:1].islower()
        if end > len(data):
            if is_optional:
                return
            raise truncated()
        chunk = data[start:end]
        if not is_optional or zlib.crc32(chunk[4:-4]) == int.from_bytes(chunk[-4:]):
            yield chunk
        start = end
