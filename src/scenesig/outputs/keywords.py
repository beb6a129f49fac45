"""The keywords that a user already has, which a new list must carry so as not to hide them."""

import os
import re
from contextlib import suppress
from typing import IO, Any

from PIL import ExifTags, IptcImagePlugin

from scenesig.images.formats import HEAD_BYTES, format_of, open_lazily
from scenesig.images.label_table import decode_text
from scenesig.images.pillow_state import strict_and_quiet
from scenesig.images.reader import open_file
from scenesig.outputs.xmp_packet import Packet

Keyword = tuple[str, ...]  # from the top of a hierarchy to the keyword itself

LISTS = {"dc:subject": "", "lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}

_IPTC_KEYWORDS, _TIFF_XMP = (2, 25), 700
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def as_xml_text(text: str) -> str:
    """Replace the characters that XML cannot hold."""
    return _NOT_XML.sub("\ufffd", text)


def spell(keyword: Keyword, name: str) -> str:
    """Write a keyword for one of `LISTS`. A separator inside a name becomes the other one."""
    separator = LISTS[name]
    other = "|" if separator == "/" else "/"
    parts = [part.replace(separator, other) for part in keyword] if separator else keyword[-1:]
    return as_xml_text(separator.join(parts))


def keywords_in(packet: Packet) -> list[Keyword]:
    return [
        tuple(entry.split(separator)) if separator else (entry,)
        for name, separator in LISTS.items()
        for entry in packet.items(name)
    ]


def carried(keywords: list[Keyword], name: str) -> list[str]:
    """Return the entries by which a new list shows all of these keywords, each once."""
    if LISTS[name]:
        placed = {part for keyword in keywords if len(keyword) > 1 for part in keyword}
        flat = (keyword for keyword in keywords if len(keyword) == 1 and keyword[0] not in placed)
        keywords = [*(keyword for keyword in keywords if len(keyword) > 1), *flat]
    return list(dict.fromkeys(spell(keyword, name) for keyword in keywords))


def embedded_keywords(path: str) -> list[Keyword]:
    """Return the keywords in a photo's own XMP, IPTC record and Windows tags."""
    with open_file(path) as stream, strict_and_quiet:
        name = format_of(stream.read(HEAD_BYTES)) or ""
        stream.seek(0)
        xmp, flat = _from_tiff(stream) if name == "TIFF" else None, []
        with suppress(Exception):  # Pillow does not open every TIFF, nor parse every tag
            stream.seek(0)
            image: Any = open_lazily(stream, name)
            if name == "PNG":
                image.load()  # its text may follow its pixels
            xmp = xmp or image.info.get("xmp")
            with suppress(Exception):
                flat += [
                    decode_text(word, ["utf_8", "cp1252"])[0] for word in _iptc_keywords(image)
                ]
            windows = bytes(image.getexif().get(ExifTags.Base.XPKeywords, b""))
            flat += windows.decode("utf-16-le").rstrip("\0").split(";")
    found: list[Keyword] = []
    with suppress(ValueError):  # no catalogue can read it either
        found = keywords_in(Packet(xmp.rstrip(b"\0"))) if xmp else []
    return found + [(word.strip(),) for word in flat if word.strip()]


def _iptc_keywords(image: Any) -> list[bytes]:
    if profile := image.info.get("Raw profile type iptc"):  # in PNG: a name, a length, hex digits
        record = bytes.fromhex(profile.strip().split("\n", 2)[2])
        starts = re.finditer(rb"\x1c\x02\x19\x00(.)", record, re.DOTALL)
        return [record[match.end() :][: ord(match[1])] for match in starts]
    words = (IptcImagePlugin.getiptcinfo(image) or {}).get(_IPTC_KEYWORDS, [])
    return words if isinstance(words, list) else [words]


def _from_tiff(stream: IO[bytes]) -> bytes | None:
    import tifffile

    with tifffile.TiffFile(stream, name=os.path.basename(stream.name)) as tiff:
        value = tiff.pages.first.tags.valueof(_TIFF_XMP)
    return value.encode() if isinstance(value, str) else value
