"""The record, inside a sidecar, of exactly what scenesig put there."""

import hashlib
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from scenesig.catalogues.keywords import LISTS
from scenesig.catalogues.xmp_packet import Packet, tag_of
from scenesig.text import as_xml_text

FORMAT_VERSION = 2

_VERSION = "scenesig:Version"
_PHOTO = "scenesig:Photo"
_CREATED = "scenesig:Created"
_ADDED = "scenesig:Added"
_STARTED = "scenesig:Started"
_COPIED = "scenesig:Copied"
_CARRIED_1 = "scenesig:Carried"
_PROPERTIES = (_VERSION, _PHOTO, _CREATED, _ADDED, _STARTED, _COPIED, _CARRIED_1)

KEYWORD_DIGEST = "-"  # a keyword is its own value
NO_VALUE = "none"
UNKNOWN_VALUE = "unknown"


class Origin(StrEnum):
    """Where a copied value came from."""

    PHOTO = "photo"
    OTHER_SIDECAR = "sidecar"  # photo.xmp
    OWN_LIST = "list"  # another keyword list of the same sidecar
    GONE = "gone"  # so the copy may be the last, and only a later edit replaces it


class Copy(NamedTuple):
    origin: Origin
    digest: str  # of the value as we wrote it
    outranks: str = NO_VALUE  # the digest of the photo's own value, which it hides


@dataclass
class XmpRecord:
    """An item is a property's tag, or a keyword written as ``list=entry``."""

    is_created: bool = False  # whether we made the file
    added: list[str] = field(default_factory=list)  # the items that state our label
    started: list[str] = field(default_factory=list)  # the keyword lists that we began
    copied: dict[str, Copy] = field(
        default_factory=dict
    )  # the user's items, so as not to hide them


def keyword_item(name: str, entry: str) -> str:
    return f"{name}={entry}"


def split_item(item: str) -> tuple[str, str | None]:
    """Return an item's property and, if it is a keyword, its entry."""
    name, _, entry = item.partition("=")
    return (name, entry) if name in LISTS else (item, None)


def items_of(packet: Packet) -> dict[str, str]:
    """Return the digest of each item in a packet."""
    lists = set(map(tag_of, LISTS))
    items = {tag: x.digest for tag, x in packet.properties().items() if tag not in lists}
    for name in LISTS:
        items |= {keyword_item(name, entry): KEYWORD_DIGEST for entry in packet.items(name)}
    return items


def take_record(packet: Packet) -> XmpRecord | None:
    """Take our record and our label out of a packet, and return the record if it had one."""
    stored = {name: packet.items(name) for name in _PROPERTIES}
    if not any(stored.values()):
        return None
    if stored[_VERSION] not in ([], [str(FORMAT_VERSION)]):
        raise ValueError("it was tagged by a newer scenesig; upgrade scenesig")
    for name in _PROPERTIES:
        packet.delete(name)
    for name, entry in map(split_item, stored[_ADDED]):
        if entry is not None:
            packet.remove(name, entry)
    record = XmpRecord(bool(stored[_CREATED]), stored[_ADDED])
    if not stored[_VERSION]:
        _migrate_format_1(record, packet, stored[_CARRIED_1], stored[_CREATED])
        return record
    record.started = [name for name in LISTS if name in stored[_STARTED]]
    for line in stored[_COPIED]:
        origin, digest, outranks, item = line.split(" ", 3)
        record.copied[item] = Copy(Origin(origin), digest, outranks)
    return record


def put_record(packet: Packet, record: XmpRecord, photo_name: str) -> None:
    """Write a record into a packet that has none."""
    packet.set_text(_VERSION, str(FORMAT_VERSION))
    # Without it many sidecars would be equal, and de-duplicators would merge or delete them.
    packet.set_text(_PHOTO, as_xml_text(photo_name))
    if record.is_created:
        packet.set_text(_CREATED, "True")
    copies = [" ".join([*copy, item]) for item, copy in record.copied.items()]
    for name, entries in [(_ADDED, record.added), (_STARTED, record.started), (_COPIED, copies)]:
        if entries:
            packet.add(name, entries)


def _migrate_format_1(
    record: XmpRecord, packet: Packet, carried: list[str], created: list[str]
) -> None:
    """Format 1 listed carried keywords without their origin, and ``list=`` for a started list.

    A file that it made began as a copy of ``photo.xmp``, of which it kept one digest.
    """
    record.started = [x for x in LISTS if record.is_created or keyword_item(x, "") in carried]
    if record.is_created:
        beginning = Packet(packet.to_bytes())
        for name in LISTS:
            if keyword_item(name, "") in carried:
                beginning.delete(name)
        is_untouched = created == [_digest_of_format_1(beginning)]
        origin = Origin.OTHER_SIDECAR if is_untouched else Origin.GONE
        record.copied = {
            item: Copy(origin, x, UNKNOWN_VALUE) for item, x in items_of(beginning).items()
        }
    for item in carried:
        if split_item(item)[1]:
            record.copied[item] = Copy(Origin.GONE, KEYWORD_DIGEST)


def _digest_of_format_1(packet: Packet) -> str:
    content = [
        (element.tag, sorted(element.attrib.items()), (element.text or "").strip())
        for description in packet.descriptions()
        if len(description) or set(description.attrib) - {tag_of("rdf:about")}
        for element in description.iter("*")
    ]
    return hashlib.sha256(repr(content).encode()).hexdigest()[:16]
