"""JPEG XL. The codec gives only samples, so their size and meaning are read from the header."""

import io
from typing import IO, NamedTuple

import imagecodecs

from scenesig.images.colour import Codes
from scenesig.images.decoded import Decoded, Scale, with_alpha_last
from scenesig.images.decoders import jpeg
from scenesig.images.formats import check_size, codec_from_extra, unsupported

_SIGNATURE = b"\xff\x0a"
_HEADER_BYTES = 4096
_RATIOS = [None, (1, 1), (12, 10), (4, 3), (3, 2), (16, 9), (5, 4), (2, 1)]
# A number is one of four (offset, bits), as ISO/IEC 18181-1 lists them for each field.
_SIDE = (1, 9), (1, 13), (1, 18), (1, 30)
_ENUM = (0, 0), (1, 0), (2, 4), (18, 6)
_COORDINATE = (0, 19), (524288, 19), (1048576, 20), (2097152, 21)
_CUSTOM = 2


class _Header(NamedTuple):
    size: tuple[int, int]
    orientation: int = 1
    bits: int = 8
    space: Codes | None = Codes()  # none where only an ICC profile says


class _Bits:
    def __init__(self, data: bytes) -> None:
        self._rest = int.from_bytes(data, "little")

    def take(self, count: int = 1) -> int:
        self._rest, value = divmod(self._rest, 1 << count)
        return value

    def number(self, *choices: tuple[int, int]) -> int:
        offset, count = choices[self.take(2)]
        return offset + self.take(count)


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    data = stream.read()
    boxes = {_SIGNATURE: data} if data.startswith(_SIGNATURE) else _first_boxes(data)
    code = boxes.get(_SIGNATURE) or boxes.get(b"jxlc") or boxes[b"jxlp"][4:]
    header = _header(_Bits(code[2:_HEADER_BYTES]))
    check_size(*header.size, 4 if header.bits <= 8 else 16)
    if b"jbrd" in boxes:  # a repacked JPEG, which comes back with its profile and tags
        return jpeg.decode(io.BytesIO(imagecodecs.jpegxl_decode_jpeg(data, numthreads=1)), scale)
    values = imagecodecs.jpegxl_decode(data, 0, keeporientation=True, numthreads=1)
    if values.shape[:2] != header.size or values[0, 0].size > 4:
        raise unsupported("JPEG XL with extra channels")
    white = 2.0**header.bits - 1 if values.dtype.kind == "u" and header.bits != 8 else None
    content = with_alpha_last(values, white)
    return Decoded(content, header.size, header.space or _profile(data), header.orientation)


def _profile(data: bytes) -> bytes | None:
    """imagecodecs does not pass the profile on, and pylibjxl gives no more than 8 bits a sample."""
    pylibjxl = codec_from_extra("pylibjxl", "jxl", "lossless JPEG XL with a colour profile")
    _, metadata = pylibjxl.decode(data, metadata=True)
    profile: bytes | None = metadata.get("icc")
    return profile


def _first_boxes(data: bytes) -> dict[bytes, bytes]:
    """Return the start of the first box of each kind."""
    boxes: dict[bytes, bytes] = {}
    start = 0
    while start + 8 <= len(data):
        length, skipped = int.from_bytes(data[start : start + 4]), 8
        if length == 1:
            length, skipped = int.from_bytes(data[start + 8 : start + 16]), 16
        boxes.setdefault(data[start + 4 : start + 8], data[start + skipped : start + _HEADER_BYTES])
        start += length if length >= 8 else len(data)
    return boxes


def _header(bits: _Bits) -> _Header:
    size = _size(bits)
    if bits.take():  # all else is as usual
        return _Header(size)
    orientation = 1
    if bits.take():
        orientation += bits.take(3)
        if bits.take():
            _size(bits)  # for display
        if bits.take():
            raise unsupported("JPEG XL with a preview frame")
        if bits.take():  # an animation's timing
            bits.number((100, 0), (1000, 0), (1, 10), (1, 30))
            bits.number((1, 0), (1001, 0), (1, 8), (1, 10))
            bits.number((0, 0), (0, 3), (0, 16), (0, 32))
            bits.take()
    depth = _depth(bits)
    bits.take()
    for _ in range(bits.number((0, 0), (1, 0), (2, 4), (1, 12))):
        _skip_extra_channel(bits)
    is_lossy = bool(bits.take())
    return _Header(size, orientation, depth, _space(bits, is_lossy))


def _size(bits: _Bits) -> tuple[int, int]:
    is_small = bits.take()

    def side() -> int:
        return 8 * (1 + bits.take(5)) if is_small else bits.number(*_SIDE)

    rows = side()
    ratio = _RATIOS[bits.take(3)]
    return rows, rows * ratio[0] // ratio[1] if ratio else side()


def _depth(bits: _Bits) -> int:
    if not bits.take():
        return bits.number((8, 0), (10, 0), (12, 0), (1, 6))
    depth = bits.number((32, 0), (16, 0), (24, 0), (1, 6))
    bits.take(4)
    return depth


def _skip_extra_channel(bits: _Bits) -> None:
    if bits.take():
        return
    if bits.number(*_ENUM) != 0:
        raise unsupported("JPEG XL with channels other than colour and alpha")
    _depth(bits)
    bits.number((0, 0), (3, 0), (4, 0), (1, 3))
    bits.take(8 * bits.number((0, 0), (0, 4), (16, 5), (48, 10)) + 1)


def _space(bits: _Bits, is_lossy: bool) -> Codes | None:
    if bits.take():
        return Codes()
    if bits.take():  # it has a profile, but lossy samples come out as linear sRGB
        return Codes(curve=1.0) if is_lossy else None
    is_grey = bits.number(*_ENUM) == 1
    if bits.number(*_ENUM) == _CUSTOM:  # the white point
        for _ in range(2):
            bits.number(*_COORDINATE)
    code = 1 if is_grey else bits.number(*_ENUM)
    stated = [bits.number(*_COORDINATE) for _ in range(6 * (code == _CUSTOM))]
    gamma = 1e7 / max(1, bits.take(24)) if bits.take() else None
    codes = Codes.of(code, 0 if gamma else bits.number(*_ENUM))
    primaries = tuple((x + 1) // 2 * (-1) ** (x % 2) / 1e6 for x in stated)
    return Codes(primaries or codes.primaries, gamma or codes.curve)
