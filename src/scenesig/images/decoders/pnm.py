"""PBM, PGM and PPM."""

import math
import re
from typing import IO

import numpy as np

from scenesig.errors import UnreadableImage
from scenesig.images.decoded import Decoded, Scale, with_alpha_last
from scenesig.images.formats import check_size, truncated

_NUMBER = rb"(?:\s|#[^\r\n]*+)++(\d+)"
_HEADER = re.compile(rb"P(?:([14])%b%b|([2356])%b%b%b)\s" % ((_NUMBER,) * 5))
_HEADER_BYTES = 1 << 16


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    if not (header := _HEADER.match(stream.read(_HEADER_BYTES))):
        raise UnreadableImage("damaged file", "its header is not that of a PNM file")
    kind, columns, rows, white = [*(int(x) for x in header.groups() if x), 1][:4]
    shape = rows, columns, 3 if kind in (3, 6) else 1
    dtype = np.dtype(np.uint8 if white < 256 else np.uint16)
    check_size(rows, columns, shape[2] * dtype.itemsize)
    stream.seek(header.end())
    if kind == 4:
        packed = np.frombuffer(_read(stream, rows * -(-columns // 8)), np.uint8)
        values = np.unpackbits(packed.reshape(rows, -1), axis=1, count=columns)
    elif kind > 4:
        data = _read(stream, math.prod(shape) * dtype.itemsize)
        values = np.frombuffer(data, dtype.newbyteorder(">"))
    else:
        text = re.sub(rb"#[^\r\n]*", b"", stream.read())
        values = np.fromstring(
            re.sub(rb"\d", rb"\g<0> ", text) if kind == 1 else text, dtype, sep=" "
        )
        if values.size < math.prod(shape):
            raise truncated()
    values = values.ravel()[: math.prod(shape)].reshape(shape).astype(dtype)
    if kind in (1, 4):  # in which 1 is black
        values, white = (1 - values) * np.uint8(255), 255
    is_full = white in (255, 65535)
    return Decoded(with_alpha_last(values, None if is_full else white), (rows, columns))


def _read(stream: IO[bytes], count: int) -> bytes:
    if len(data := stream.read(count)) < count:
        raise truncated()
    return data
