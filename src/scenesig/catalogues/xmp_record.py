"""The record, inside a sidecar, of exactly what scenesig put there."""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import NamedTuple

from scenesig.catalogues.darktable import import_time
from scenesig.catalogues.keywords import LISTS, Keyword, keywords_in, labels_under
from scenesig.catalogues.xmp_packet import Packet, tag_of
from scenesig.labels.names import DEFAULT_GROUP, is_same_label, label_key
from scenesig.text import as_xml_text

FORMAT_VERSION = 3

_VERSION = "scenesig:Version"
_PHOTO = "scenesig:Photo"
_CREATED = "scenesig:Created"
_TAGS = "scenesig:Tags"
_STARTED = "scenesig:Started"
_COPIED = "scenesig:Copied"
_ADDED_2 = "scenesig:Added"
_CARRIED_1 = "scenesig:Carried"
_PROPERTIES = (_VERSION, _PHOTO, _CREATED, _TAGS, _STARTED, _COPIED, _ADDED_2, _CARRIED_1)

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
class Tag:
    """One group's label, as it stood when we last wrote it.

    Attributes
    ----------
    added : the items by which we stated it.
    is_ours_alone : the photo had no such keyword before.
    is_theirs : a person gave it in their catalogue, in place of the tag that is `rejected`.
    is_detached : it is a person's label for a picture that the file no longer holds.
    former : labels that we alone gave before. A catalogue may have copied them into the photo.
    unread_since : when we wrote it, in seconds from 1970; 0 if the sidecar was darktable's own.
    gone : those of `added` that a person has taken out since. It is not stored.
    """

    group: str
    label: str
    added: list[str] = field(default_factory=list)
    content_id: str = ""
    revision: int = 0
    is_ours_alone: bool = True
    is_theirs: bool = False
    rejected: str = ""
    is_detached: bool = False
    former: list[str] = field(default_factory=list)
    unread_since: int = 0
    gone: list[str] = field(default_factory=list)

    def key(self) -> str:
        """Return what no two tags of a sidecar share."""
        return label_key(self.group) + f"/{self.content_id}" * self.is_detached

    def our_labels(self) -> list[str]:
        """Return the labels that the photo has, or had, only because we gave them."""
        is_ours = self.is_ours_alone and not self.is_theirs
        return sorted({*self.former, *[self.label] * is_ours})

    def revision_of(self, label: str) -> int:
        """Return the revision of the label that the catalogue now shows."""
        return self.revision + (not is_same_label(label, self.label))

    def rejected_by(self, label: str) -> str:
        """Return the label that this one, in the catalogue, has taken the place of."""
        return self.rejected if is_same_label(label, self.label) else self.label


@dataclass
class XmpRecord:
    """An item is a property's tag, or a keyword written as ``list=entry``."""

    is_created: bool = False  # whether we made the file
    tags: dict[str, Tag] = field(default_factory=dict)  # by their keys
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


def without_our_tags(keywords: list[Keyword], tags: Iterable[Tag]) -> list[Keyword]:
    """Return a file's keywords without the tags of ours that a catalogue has copied into it."""
    ours = {(label_key(x.group), label_key(label)) for x in tags for label in x.our_labels()}
    keys = {keyword: tuple(map(label_key, keyword)) for keyword in keywords}
    plain = {(label,) for _, label in ours}
    # Catalogues list a keyword's own name as a plain one too, so it may be there for another.
    plain -= {key[-1:] for key in keys.values() if len(key) > 1 and key not in ours}
    return [keyword for keyword in keywords if keys[keyword] not in ours | plain]


def take_record(packet: Packet) -> XmpRecord | None:
    """Take our record and our tags out of a packet, and return the record if it had one."""
    stored = {name: packet.items(name) for name in _PROPERTIES}
    if not any(stored.values()):
        return None
    if stored[_VERSION] not in ([], ["2"], [str(FORMAT_VERSION)]):
        raise ValueError("it was tagged by a newer scenesig; upgrade scenesig")
    for name in _PROPERTIES:
        packet.delete(name)
    tags = [*map(_parse_tag, stored[_TAGS]), *_tags_of_format_2(stored[_ADDED_2])]
    if stored[_ADDED_2] and stored[_CREATED]:
        tags[-1].unread_since = int(time.time())  # for all that we know
    _take_tags(packet, tags)
    record = XmpRecord(bool(stored[_CREATED]), {tag.key(): tag for tag in tags})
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
    shown = (item for tag in tags for item in tag.added if item not in tag.gone)
    for name, entry in map(split_item, shown):
        if entry is not None and entry not in packet.items(name):
            packet.add(name, [entry])
    packet.set_text(_VERSION, str(FORMAT_VERSION))
    # Without it many sidecars would be equal, and de-duplicators would merge or delete them.
    packet.set_text(_PHOTO, as_xml_text(photo_name))
    if record.is_created:
        packet.set_text(_CREATED, "True")
    copies = [" ".join([*copy, item]) for item, copy in record.copied.items()]
    lines = [json.dumps({x: y for x, y in asdict(tag).items() if x != "gone"}) for tag in tags]
    for name, entries in [(_TAGS, lines), (_STARTED, record.started), (_COPIED, copies)]:
        if entries:
            packet.add(name, entries)


def _parse_tag(line: str) -> Tag:
    try:
        tag = Tag(**json.loads(line))
        texts = [tag.group, tag.label, tag.content_id, tag.rejected, *tag.added, *tag.former]
        numbers = tag.revision, tag.unread_since
        if all(isinstance(x, int) for x in numbers) and all(
            isinstance(text, str) for text in texts
        ):
            return tag
    except TypeError:
        pass
    raise ValueError("our record in it is damaged")


def _take_tags(packet: Packet, tags: list[Tag]) -> None:
    present = {keyword_item(name, entry) for name in LISTS for entry in packet.items(name)}
    claims = Counter(item for tag in tags for item in tag.added)
    for tag in tags:
        tag.gone = [item for item in tag.added if item not in present]
        # Two groups can share a plain keyword, such as yes. It may have gone with the other's tag.
        if all(claims[item] > 1 for item in tag.gone):
            tag.gone = []
    for name, entry in map(split_item, claims):
        if entry is not None:
            packet.remove(name, entry)
    for tag in tags:
        if tag.gone and _is_dropped_by_darktable(tag, packet):
            tag.gone = []
            tag.unread_since = 0


def _is_dropped_by_darktable(tag: Tag, packet: Packet) -> bool:
    imported = import_time(packet)
    if imported is None or imported >= tag.unread_since:
        return False
    is_in_its_lists = not any(item.startswith("digiKam:") for item in tag.gone)
    return is_in_its_lists and not labels_under(tag.group, keywords_in(packet))


def _tags_of_format_2(added: list[str]) -> list[Tag]:
    """Formats 1 and 2 have one group, and list its items without the label."""
    entries = {name: entry for name, entry in map(split_item, added) if entry is not None}
    for name, separator in LISTS.items():
        if name in entries:
            label = entries[name].partition(separator)[2] if separator else entries[name]
            return [Tag(DEFAULT_GROUP, label, added, is_ours_alone=not separator)]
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
