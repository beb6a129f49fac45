"""Reconciling a photo's EXIF, IPTC and XMP, after the Metadata Working Group's Guidelines 2.0.

Only descriptive fields become XMP. Catalogues go on reading the time, the orientation, the GPS
position and the camera's settings from EXIF, so a copy of those could only grow stale.
"""

import re
from collections.abc import Collection
from typing import Any

from PIL.ExifTags import TAGS
from PIL.ExifTags import Base as Exif

from scenesig.catalogues.embedded import Embedded, undeclared_text
from scenesig.catalogues.xmp_packet import Packet, tag_of
from scenesig.files.text import as_xml_text

# Urgency is left out: in XMP, digiKam would show it as a colour label.
_IPTC_TEXT = {
    5: "dc:title",
    15: "photoshop:Category",
    40: "photoshop:Instructions",
    85: "photoshop:AuthorsPosition",
    90: "photoshop:City",
    92: "Iptc4xmpCore:Location",
    95: "photoshop:State",
    100: "Iptc4xmpCore:CountryCode",
    101: "photoshop:Country",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
}
_IPTC_LISTS = {12: "Iptc4xmpCore:SubjectCode", 20: "photoshop:SupplementalCategories"}
_IPTC_KEYWORDS = 25
_IPTC_BYLINE = 80
_IPTC_CONTACT = 118
_IPTC_WRITER = 122
_IPTC_DATE_CREATED = 55
_IPTC_DATE_DIGITISED = 62
_STARS = range(-1, 6)
_UNDETERMINED_LANGUAGE = "und"

_CREATED = tag_of("photoshop:DateCreated")
_ORIGINAL = tag_of("exif:DateTimeOriginal")
_LATER = "xmp:CreateDate", "xmp:ModifyDate", "exif:DateTimeDigitized", "tiff:DateTime"
DATES = frozenset([_CREATED, _ORIGINAL, *map(tag_of, _LATER)])
"""Immich discards all of a photo's dates, and its time zone, if the sidecar has one."""

_DIGITISED_EXACTLY = "OffsetTimeDigitized", "SubsecTimeDigitized"  # which Immich then prefers
_MIRRORS_OF_EXIF = tuple(map(tag_of, ("exif:", "exifEX:", "aux:", "tiff:")))
_EXIF_NAMES = {  # where XMP's differ from Pillow's
    "Lens": "LensModel",
    "PhotographicSensitivity": "ISOSpeedRatings",
    "SerialNumber": "BodySerialNumber",
}
_SIZES = "ImageWidth", "ImageLength", "PixelXDimension", "PixelYDimension"


def as_xmp(embedded: Embedded) -> Packet:
    """Return the photo's EXIF and IPTC as XMP. Where both have a field, IPTC's is taken."""
    packet = Packet()
    exif = embedded.exif
    iptc = {number: list(filter(None, map(_tidy, x))) for number, x in embedded.iptc.items()}
    comment = _user_comment(exif.get(Exif.UserComment), embedded.is_big_endian)
    caption = _text(exif.get(Exif.ImageDescription))
    texts = {
        "dc:title": _windows_text(exif.get(Exif.XPTitle)),
        "dc:description": caption,
        "dc:rights": _text(exif.get(Exif.Copyright)),
        "exif:UserComment": comment,
        "tiff:ImageDescription": caption,
        "xmp:Rating": _stars(exif),
    }
    texts |= {name: iptc[number][0] for number, name in _IPTC_TEXT.items() if iptc.get(number)}
    for name, text in texts.items():
        if text:
            packet.set_text(name, text)
    if comment and not texts["dc:description"]:
        # darktable shows the comment as the description, and drops it once there is a sidecar. It
        # reads any language, while ExifTool, and so Immich, takes only the default for the caption.
        packet.set_text("dc:description", comment, _UNDETERMINED_LANGUAGE)

    artist = _text(exif.get(Exif.Artist)) or _windows_text(exif.get(Exif.XPAuthor))
    # darktable shows the caption's writer, or the contact, for want of an author.
    others = iptc.get(_IPTC_WRITER) or iptc.get(_IPTC_CONTACT) or [_text(embedded.owner)]
    windows_keywords = _windows_text(exif.get(Exif.XPKeywords)).split(";")
    lists = {name: iptc.get(number, []) for number, name in _IPTC_LISTS.items()}
    lists["dc:creator"] = iptc.get(_IPTC_BYLINE) or ([artist] if artist else others)
    lists["dc:subject"] = iptc.get(_IPTC_KEYWORDS, []) + list(map(str.strip, windows_keywords))
    for name, entries in lists.items():
        if any(entries):
            packet.add(name, list(filter(None, entries)))
    return packet


def outranked(tags: Collection[str], embedded: Embedded) -> set[str]:
    """Return those of the photo's XMP properties for which it has a value that counts for more.

    In a sidecar they would win, though they are often stale: many programs update only EXIF.
    """
    stated = {TAGS.get(number) for number, value in embedded.exif.items() if _is_stated(value)}
    if embedded.is_raw:  # some makers keep these where we do not look
        stated |= {"DateTimeOriginal", "Orientation"}
    dates = [  # the weightiest first; true if it is not in XMP
        (True, "DateTimeOriginal" in stated),
        (True, "DateTimeDigitized" in stated and not stated.isdisjoint(_DIGITISED_EXACTLY)),
        (False, _CREATED in tags),
        (True, _IPTC_DATE_CREATED in embedded.iptc),
        (False, _ORIGINAL in tags),
        (True, "DateTimeDigitized" in stated or _IPTC_DATE_DIGITISED in embedded.iptc),
    ]
    is_dated = next((is_native for is_native, is_present in dates if is_present), False)

    def is_outranked(tag: str) -> bool:
        if tag in DATES:
            return is_dated
        name = tag.partition("}")[2]
        native = "GPSInfo" if name.startswith("GPS") else _EXIF_NAMES.get(name, name)
        return tag.startswith(_MIRRORS_OF_EXIF) and (native in stated or name in _SIZES)

    return set(filter(is_outranked, tags))


def _is_stated(value: Any) -> bool:
    """A camera whose clock was never set writes a date of spaces or zeros."""
    return not isinstance(value, bytes) or bool(value.strip(b"\0 :0"))


def _stars(exif: dict[int, Any]) -> str:
    stars = exif.get(Exif.Rating)
    if stars is None and isinstance(percent := exif.get(Exif.RatingPercent), int):
        stars = percent * 5 // 100
    return str(stars) if isinstance(stars, int) and stars in _STARS else ""


def _text(value: Any) -> str:
    if not isinstance(value, bytes):
        return ""
    return _tidy(undeclared_text(value.partition(b"\0")[0]))


def _windows_text(value: Any) -> str:
    return _tidy(value.decode("utf-16-le", "replace")) if isinstance(value, bytes) else ""


def _user_comment(value: Any, is_big_endian: bool) -> str:
    """Its first eight bytes name its encoding, but not the order of UTF-16's bytes."""
    if not isinstance(value, bytes):
        return ""
    if not value.startswith(b"UNICODE"):
        return _text(value[8:])
    data = value[8:]
    if data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return _tidy(data.decode("utf-16", "replace"))
    # Windows ignores the block's order. Spaces and Latin letters give that away by their zeros.
    zeros_first = data[0::2].count(0) - data[1::2].count(0)
    if abs(zeros_first) > 1:
        is_big_endian = zeros_first > 0
    return _tidy(data.decode("utf-16-be" if is_big_endian else "utf-16-le", "replace"))


def _tidy(text: str) -> str:
    return as_xml_text(re.sub("\r\n?", "\n", text.partition("\0")[0])).strip()
