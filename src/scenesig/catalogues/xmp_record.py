"""The record, inside a sidecar, of exactly what scenesig put there."""

import hashlib
import json
import time
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import NamedTuple

from scenesig.catalogues.keywords import (
    LISTS,
    keyword_item,
    keywords_in,
    split_item,
)
from scenesig.catalogues.tags import Tag, Tagging, put_tags, take_tags
from scenesig.catalogues.xmp_packet import Packet, tag_of
from scenesig.files.text import as_xml_text
from scenesig.labels.names import DEFAULT_GROUP, is_same_label, label_key

FORMAT_VERSION = 4

_VERSION = "scenesig:Version"
_PHOTO = "scenesig:Photo"
_CREATED = "scenesig:Created"
_TAGS = "scenesig:Tags"
_STARTED = "scenesig:Started"
_COPIED = "scenesig:Copied"
_BEFORE = "scenesig:Before"
_ADDED_2 = "scenesig:Added"
_CARRIED_1 = "scenesig:Carried"
_PROPERTIES = (_VERSION, _PHOTO, _CREATED, _TAGS, _STARTED, _COPIED, _BEFORE, _ADDED_2, _CARRIED_1)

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
    tags: dict[tuple[str, str, str], Tag] = field(default_factory=dict)  # by their keys
    started: list[str] = field(default_factory=list)  # the keyword lists that we began
    # The user's items, so as not to hide them.
    copied: dict[str, Copy] = field(default_factory=dict)
    # The keys of the user's keywords that are no new answers: they came first, or were overruled.
    before: set[str] = field(default_factory=set)

    def tagging(self, packet: Packet, group: str) -> Tagging:
        """Return one group's tags, beside the keywords of a packet that they were taken out of."""
        tags = [tag for tag in self.tags.values() if is_same_label(tag.group, group)]
        copies = (split_item(x) for x, y in self.copied.items() if y.origin != Origin.OWN_LIST)
        copied = {label_key(x.split(LISTS[name] or "\0")[-1]) for name, x in copies if x}
        return Tagging(tags, keywords_in(packet), self.before | copied)


def keyword_keys(packet: Packet) -> set[str]:
    """Return the keys of those keywords that could be taken for an answer."""
    return {label_key(keyword[-1]) for keyword in keywords_in(packet) if len(keyword) <= 2}


def items_of(packet: Packet) -> dict[str, str]:
    """Return the digest of each item in a packet."""
    lists = set(map(tag_of, LISTS))
    items = {tag: x.digest for tag, x in packet.properties().items() if tag not in lists}
    for name in LISTS:
        items |= {keyword_item(name, entry): KEYWORD_DIGEST for entry in packet.items(name)}
    return items


def take_record(packet: Packet) -> XmpRecord | None:
    """Take our record and our tags out of a packet, and return the record if it had one."""
    stored = {name: packet.items(name) for name in _PROPERTIES}
    if not any(stored.values()):
        return None
    if stored[_VERSION] not in ([], ["2"], ["3"], [str(FORMAT_VERSION)]):
        raise ValueError("it was tagged by a newer scenesig; upgrade scenesig")
    for name in _PROPERTIES:
        packet.delete(name)
    is_created = bool(stored[_CREATED])
    tags = [*map(_parse_tag, stored[_TAGS]), *_tags_of_format_2(stored[_ADDED_2], is_created)]
    take_tags(packet, tags)
    record = XmpRecord(is_created, {tag.key(): tag for tag in tags}, before=set(stored[_BEFORE]))
    if stored[_VERSION] != [str(FORMAT_VERSION)]:  # a photo had one label for each group
        record.before = keyword_keys(packet)
        for tag in tags:
            tag.is_exclusive = True
    if not stored[_VERSION]:
        _migrate_format_1(record, packet, stored[_CARRIED_1], stored[_CREATED])
        return record
    record.started = [name for name in LISTS if name in stored[_STARTED]]
    for line in stored[_COPIED]:
        origin, digest, outranks, item = line.split(" ", 3)
        record.copied[item] = Copy(Origin(origin), digest, outranks)
    return record


def put_record(packet: Packet, record: XmpRecord, photo_name: str) -> None:
    """Write a record and its tags into a packet that has none."""
    tags = [tag for _, tag in sorted(record.tags.items())]
    put_tags(packet, tags)
    packet.set_text(_VERSION, str(FORMAT_VERSION))
    # Without it many sidecars would be equal, and de-duplicators would merge or delete them.
    packet.set_text(_PHOTO, as_xml_text(photo_name))
    if record.is_created:
        packet.set_text(_CREATED, "True")
    copies = [" ".join([*copy, item]) for item, copy in record.copied.items()]
    lines = list(map(_spell_tag, tags))
    lists = {
        _TAGS: lines,
        _STARTED: record.started,
        _COPIED: copies,
        _BEFORE: sorted(record.before),
    }
    for name, entries in lists.items():
        if entries:
            packet.add(name, entries)


def _spell_tag(tag: Tag) -> str:
    fields = asdict(tag)
    del fields["gone"]
    return json.dumps(fields)


def _parse_tag(line: str) -> Tag:
    try:
        tag = Tag(**json.loads(line))
        texts = [tag.group, tag.label, tag.content_id, tag.rejected, *tag.added, *tag.former]
        has_numbers = isinstance(tag.revision, int) and isinstance(tag.unread_since, int)
        if has_numbers and all(isinstance(text, str) for text in texts):
            return tag
    except TypeError:
        pass
    raise ValueError("our record in it is damaged")


def _tags_of_format_2(added: list[str], is_created: bool) -> list[Tag]:
    """Formats 1 and 2 have one group, and list its items without the label."""
    entries = {name: entry for name, entry in map(split_item, added) if entry is not None}
    for name, separator in LISTS.items():
        if name in entries:
            label = entries[name].partition(separator)[2] if separator else entries[name]
            since = int(time.time()) if is_created else 0  # for all that we know
            return [
                Tag(DEFAULT_GROUP, label, added, is_ours_alone=not separator, unread_since=since)
            ]
    return []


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
