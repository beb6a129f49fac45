"""The blocks of XMP, IPTC and EXIF in a photo's own file."""

import mmap
import os
import re
import struct
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO, Any

from PIL import ExifTags, Image

from scenesig.images.decoders.headers import open_header
from scenesig.images.formats import HEAD_BYTES, check_size, format_of
from scenesig.images.pillow_state import strict_and_quiet
from scenesig.images.reader import open_file

_TIFF_XMP = 700
_TIFF_IPTC = 33723
_TIFF_PHOTOSHOP = 34377
_PHOTOSHOP_IPTC = 0x404
_PHOTOSHOP_EXIF = 0x422
_PHOTOSHOP_XMP = 0x424
_TIFF_HEADER = re.compile(rb"II\*\0\x08\0\0\0|MM\0\*\0\0\0\x08")
_TIFF_BASED_RAW = re.compile(rb"II[*RU]|MMOR")  # Canon's CR2, Olympus's ORF, Panasonic's RW2
_RAW_HEAD_BYTES = 2**20  # a CR3 and a RAF have their metadata before any picture
_LONGEST_EXIF = 2**20
_JP2_IPTC = (
    bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38"),
    bytes.fromhex("09a14e97c0b442e0bebf36df6f0ce36f"),
)
_CANON_OWNER = 9
_IPTC_CHARACTER_SET = 1, 90
# By the escape sequences of ISO 2022, in which a letter stands for a part of ISO 8859.
_IPTC_ENCODINGS = [(b"\x1b%/?[GHI]", "utf-8"), (b"\x1b[-./]A", "cp1252")] + [
    (b"\x1b[-./]" + letter.encode(), f"iso8859-{part}")
    for letter, part in zip("BCDLGFHMb", [*range(2, 10), 15], strict=True)
]


@dataclass
class Embedded:
    """What a photo says of itself. If it is not `is_whole`, some part could not be parsed."""

    xmp: bytes = b""
    iptc: dict[int, list[str]] = field(default_factory=dict)  # by number, of the second record
    exif: dict[int, Any] = field(default_factory=dict)
    is_big_endian: bool = False  # of the EXIF block
    owner: bytes = b""  # as a Canon camera records it
    is_raw: bool = False
    is_whole: bool = True


def read_embedded(path: str) -> Embedded:
    """Read a photo's metadata; raise `UnreadableImage` if the file itself cannot be read."""
    found = Embedded()
    with open_file(path) as stream, strict_and_quiet:
        head = stream.read(HEAD_BYTES)
        name = format_of(head)
        found.is_raw = name == "RAW"
        stream.seek(0)
        try:
            if name == "TIFF" or (found.is_raw and _TIFF_BASED_RAW.match(head)):
                _read_tiff(stream, found)
            elif found.is_raw:
                _scan(stream, found, _RAW_HEAD_BYTES)
            elif name in ("JPEG 2000", "JPEG XL", "GIF", "AVIF"):  # Pillow skips or alters it
                _scan(stream, found)
            elif name not in (None, "PNM"):
                _read_with_pillow(open_header(stream, str(name)), found)
        except Exception as error:  # parsers raise every kind of error on a damaged tag
            if isinstance(error, OSError) and error.errno:
                raise
            found.is_whole = False
    return found


def _read_with_pillow(image: Any, found: Embedded) -> None:
    if image.format == "PNG":
        check_size(image.height, image.width)
        image.load()  # its text may follow its pixels
    resources = image.info.get("photoshop", {})
    resources |= {number: data for number, _, data in getattr(image, "resources", ())}
    xmp = image.info.get("xmp") or resources.get(_PHOTOSHOP_XMP) or _png_profile(image, "xmp")
    found.xmp = xmp.encode() if isinstance(xmp, str) else xmp
    iptc = resources.get(_PHOTOSHOP_IPTC) or _png_profile(image, "iptc")
    found.iptc = _iptc_datasets(iptc or _png_profile(image, "8bim"))
    if _PHOTOSHOP_EXIF in resources:
        _read_exif(_exif_from(resources[_PHOTOSHOP_EXIF]), found)
    else:
        _read_exif(image.getexif(), found)


def _png_profile(image: Any, name: str) -> bytes:
    """ImageMagick's way, and Exiv2's: lines with a name and a length, and then hex digits."""
    text = image.info.get(f"Raw profile type {name}")
    return bytes.fromhex(text.strip().split("\n", 2)[2]) if text else b""


def _exif_from(data: bytes) -> Image.Exif:
    exif = Image.Exif()
    exif.load(data)
    return exif


def _read_exif(exif: Image.Exif, found: Embedded) -> None:
    found.is_big_endian = exif.endian == ">"
    found.exif = _as_bytes(dict(exif))
    found.exif |= _as_bytes(exif.get_ifd(ExifTags.IFD.Exif))
    if found.exif.get(ExifTags.Base.Make, b"").startswith(b"Canon"):
        found.owner = _canon_owner(found.exif.get(ExifTags.Base.MakerNote, b""), exif.endian)


def _as_bytes(tags: dict[int, Any]) -> dict[int, Any]:
    """Pillow takes all text for Latin-1, though most of it is UTF-8."""
    return {
        tag: x.encode("latin-1", "replace") if isinstance(x, str) else x for tag, x in tags.items()
    }


def _canon_owner(note: bytes, endian: str | None) -> bytes:
    """Its offsets count from the start of the EXIF block, and its values follow its directory."""
    if len(note) < 2:
        return b""
    (count,) = struct.unpack_from(f"{endian}H", note)
    end = 2 + 12 * count
    if end > len(note):
        return b""
    entries = list(struct.iter_unpack(f"{endian}HHII", note[2:end]))
    sizes = {3: 2, 4: 4, 5: 8, 8: 2, 9: 4, 10: 8}
    offsets = [offset for _, kind, length, offset in entries if length * sizes.get(kind, 1) > 4]
    for tag, _, length, offset in entries:
        if tag == _CANON_OWNER and length > 4:
            return note[end + 4 + offset - min(offsets) :][:length]
    return b""


def _read_tiff(stream: IO[bytes], found: Embedded) -> None:
    import tifffile

    with tifffile.TiffFile(stream, name=os.path.basename(stream.name)) as tiff:
        tags = tiff.pages.first.tags

        def stored(code: int) -> bytes:
            if code not in tags:
                return b""
            stream.seek(tags[code].valueoffset)
            return stream.read(min(tags[code].valuebytecount, tiff.filehandle.size))

        found.xmp = stored(_TIFF_XMP)
        found.iptc = _iptc_datasets(stored(_TIFF_IPTC) or stored(_TIFF_PHOTOSHOP))
        exif = Image.Exif()
        exif.bigtiff = tiff.is_bigtiff
        exif.endian = tiff.byteorder
        exif.load_from_fp(stream, tiff.pages.first.offset)
        _read_exif(exif, found)


def _scan(stream: IO[bytes], found: Embedded, most_bytes: int = sys.maxsize) -> None:
    """Find each block by its own marks, without parsing the file around it."""
    length = min(most_bytes, os.fstat(stream.fileno()).st_size)
    with mmap.mmap(stream.fileno(), length, access=mmap.ACCESS_READ) as data:

        def box(identifier: bytes) -> bytes:
            start = data.find(b"uuid" + identifier) - 4
            return data[start + 24 : start + int.from_bytes(data[start : start + 4])] * (start > 0)

        start = data.find(b"<x:xmpmeta")
        end = data.find(b"</x:xmpmeta>", max(start, 0))
        if 0 <= start < end:
            found.xmp = data[start:end] + b"</x:xmpmeta>"
        found.iptc = _iptc_datasets(b"".join(map(box, _JP2_IPTC)))
        if header := _TIFF_HEADER.search(data):
            start = header.start()
            del header  # it would keep the file mapped
            _read_exif(_exif_from(data[start : start + _LONGEST_EXIF]), found)


def undeclared_text(data: bytes) -> str:
    """The Metadata Working Group's rule for text that names no character set."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("cp1252", "replace")


def _iptc_datasets(block: bytes) -> dict[int, list[str]]:
    datasets = defaultdict(list)
    encoding = None
    for record, number, value in _iptc_entries(block):
        if (record, number) == _IPTC_CHARACTER_SET:
            encoding = next((x for mark, x in _IPTC_ENCODINGS if re.search(mark, value)), None)
        elif record == 2:
            text = value.decode(encoding, "replace") if encoding else undeclared_text(value)
            datasets[number].append(text)
    return dict(datasets)


def _iptc_entries(block: bytes) -> Iterator[tuple[int, int, bytes]]:
    """Yield each record, number and value, also from among Photoshop's resources."""
    position = 0
    if block.startswith(b"8BIM"):
        header = re.search(rb"8BIM\x04\x04(.)", block, re.DOTALL)
        if header is None:
            return
        name_length = header[1][0] | 1  # padded, so that with its length it is even
        position = header.end() + name_length + 4
    while block[position : position + 1] == b"\x1c" and position + 5 <= len(block):
        record, number, length = struct.unpack_from(">BBH", block, position + 1)
        position += 5
        if length & 0x8000:  # the length of the length
            digits = length & 0x7FFF
            length = int.from_bytes(block[position : position + digits])
            position += digits
        yield record, number, block[position : position + length]
        position += length
