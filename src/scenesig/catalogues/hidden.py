"""The metadata that ``photo.jpg.xmp`` shadows: the photo's own, and that of ``photo.xmp``.

A catalogue that finds our sidecar reads it in their place, so we copy their values into it.
"""

import os
from dataclasses import dataclass, field
from pathlib import Path

from scenesig.catalogues.embedded import read_embedded
from scenesig.catalogues.keywords import LISTS, Keyword, keywords_in
from scenesig.catalogues.reconcile import as_xmp, outranked
from scenesig.catalogues.xmp_packet import MAX_PACKET_BYTES, Packet, Property, tag_of
from scenesig.catalogues.xmp_record import items_of, take_record
from scenesig.files.paths import is_same_file
from scenesig.images.formats import RAW_ENDINGS

BOOKKEEPING = tuple(map(tag_of, ("xmp:MetadataDate", "xmpMM:InstanceID")))
"""What a program changes with every save, whether or not the content changes."""

_NEVER_COPIED = (
    *BOOKKEEPING,
    # Development settings: in an exported photo they are applied already, and would be again.
    *map(tag_of, ("crs:", "darktable:")),
    # Other pictures, and where things lie in the photo's own file.
    *map(tag_of, ("xmp:Thumbnails", "xmpNote:", "photoshop:DocumentAncestors")),
    "{http://ns.google.com/photos/1.0/container/}",
    "{http://ns.google.com/photos/1.0/depthmap/}",
    "{http://ns.google.com/photos/1.0/image/}",
    "{http://ns.adobe.com/hdr-gain-map/1.0/}",
)
_ALWAYS_COPIED = tuple(map(tag_of, ("darktable:colorlabels", "darktable:version_name")))
# True of a RAW and of its JPEG alike.
_DESCRIPTIVE = tuple(map(tag_of, ("dc:title", "dc:description", "dc:creator", "dc:rights")))
_SHARING_A_STEM = (*RAW_ENDINGS, ".mov", ".mp4")


@dataclass
class Hidden:
    """What one file says of a photo.

    Attributes
    ----------
    properties, keywords
        What a sidecar must carry.
    is_complete
        Whether the absence of something means that the user took it out.
    is_bare
        Whether it is a photo with nothing at all that a sidecar would hide.
    holds
        The digest of every item in the file, carried or not.
    """

    path: str
    properties: dict[str, Property] = field(default_factory=dict)
    keywords: list[Keyword] = field(default_factory=list)
    is_complete: bool = False
    is_bare: bool = False
    holds: dict[str, str] = field(default_factory=dict)


def hidden_in_photo(photo: str) -> Hidden:
    """Return the photo's own metadata. In descriptive fields, its XMP outranks IPTC and EXIF."""
    if not os.path.exists(photo):
        return Hidden(photo)
    embedded = read_embedded(photo)
    packet, is_well_formed = _parse(embedded.xmp.strip(b"\0 \t\r\n"))
    older = as_xmp(embedded)
    own = _carried(packet)
    stale = outranked(own, embedded)
    return Hidden(
        photo,
        _carried(older) | {tag: value for tag, value in own.items() if tag not in stale},
        keywords_in(packet) + keywords_in(older),
        is_complete=embedded.is_whole and is_well_formed,
        is_bare=not (packet.properties() or older.properties()),
    )


def hidden_in_other_sidecar(photo: str) -> Hidden:
    """Return what a sidecar of another name says of this photo, and not of its RAW."""
    path = _other_sidecar(photo)
    if path is None:
        return Hidden("")
    packet, is_well_formed = _parse(read_sidecar(path) or b"")
    hidden = Hidden(str(path), holds=items_of(packet))
    ending = Path(photo).suffix.lower()
    stated = [f".{x.strip().lower()}" for x in packet.items("photoshop:SidecarForExtension")]
    stated += [Path(name).suffix.lower() for name in packet.items("crs:RawFileName")]
    if stated and ending not in stated:
        return hidden
    properties = _carried(packet)
    hidden.keywords = keywords_in(packet)
    if not stated and _may_be_for_a_raw(path, hidden):
        hidden.properties = {tag: x for tag, x in properties.items() if tag in _DESCRIPTIVE}
    else:
        hidden.properties = {
            x: y for x, y in properties.items() if not x.startswith(tag_of("xmpMM:"))
        }
    hidden.is_complete = is_well_formed and path.stat().st_size > 0
    return hidden


def read_sidecar(path: Path) -> bytes | None:
    """Return a sidecar's bytes, or nothing if there is none."""
    if not os.path.lexists(path):
        return None
    if not path.exists():
        raise ValueError(f"{path.name} is a broken link; delete it, and run again")
    if not path.is_file() or path.stat().st_size > MAX_PACKET_BYTES:
        raise ValueError(
            f"{path.name} is not an ordinary file of at most {MAX_PACKET_BYTES >> 20} MB"
        )
    return path.read_bytes()


def _other_sidecar(photo: str) -> Path | None:
    ours = Path(f"{photo}.xmp")
    for path in (Path(f"{photo}.XMP"), *map(Path(photo).with_suffix, (".xmp", ".XMP"))):
        if not path.is_file():
            continue
        named_for = path.with_suffix("")
        is_anothers = named_for != Path(photo) and named_for.is_file()  # a.jpg.xmp, to a.jpg.png
        is_ours = path == ours or (ours.exists() and is_same_file(path, ours))
        if not is_ours and not is_anothers:
            return path
    return None


def _may_be_for_a_raw(sidecar: Path, hidden: Hidden) -> bool:
    if any(item.startswith(tag_of("crs:")) for item in hidden.holds):
        return True
    endings = [x for ending in _SHARING_A_STEM for x in (ending, ending.upper())]
    return any(sidecar.with_suffix(ending).exists() for ending in endings)


def _parse(data: bytes) -> tuple[Packet, bool]:
    """Return what can be read, less what an export took over of our tags, and if that is all."""
    for lenient in (False, True):
        try:
            packet = Packet(
                data.decode(errors="replace").encode() if lenient else data, lenient=lenient
            )
            take_record(packet)
        except ValueError:
            continue
        return packet, not lenient
    return Packet(), False


def _carried(packet: Packet) -> dict[str, Property]:
    left_out = (*_NEVER_COPIED, *map(tag_of, LISTS))
    return {
        tag: value
        for tag, value in packet.properties().items()
        if tag in _ALWAYS_COPIED or not tag.startswith(left_out)
    }
