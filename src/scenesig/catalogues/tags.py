"""Our tags in a sidecar, and what a person's changes to them mean."""

import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace

from scenesig.catalogues.darktable import import_time
from scenesig.catalogues.keywords import (
    LISTS,
    Keyword,
    keyword_item,
    keywords_in,
    labels_under,
    spell,
    split_item,
    unplaced,
)
from scenesig.catalogues.xmp_packet import Packet
from scenesig.labels.bulk_edits import Edit
from scenesig.labels.decisions import revised, supersedes
from scenesig.labels.names import USER, is_same_label, label_key, tidy_label
from scenesig.labels.results import Row
from scenesig.learning.head import NONE, is_none


@dataclass
class Tag:
    """A label, as it stood when we last wrote it. A correction to ``none`` is one without entries.

    A group has several only where runs were taught different categories.

    Attributes
    ----------
    added
        The items by which we stated it.
    is_ours_alone
        The photo had no such keyword before.
    is_theirs
        A person gave it in their catalogue, in place of the tag that is `rejected`. Otherwise
        `rejected` is the name that its category had before they renamed the keyword.
    is_detached
        It is a person's label for a picture that the file no longer holds.
    is_set_aside
        Its removal says nothing of this photo, as it went with its whole category.
    former
        Labels that we alone gave before. A catalogue may have copied them into the photo.
    unread_since
        When we wrote it, in seconds from 1970; 0 if the sidecar was darktable's own.
    gone
        Those of `added` that a person has taken out since. It is not stored.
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
    is_set_aside: bool = False
    former: list[str] = field(default_factory=list)
    unread_since: int = 0
    gone: list[str] = field(default_factory=list)

    @property
    def is_touched(self) -> bool:
        """Whether a person has changed it, before our last write or since."""
        return bool(self.gone) or self.is_theirs

    @property
    def is_shown(self) -> bool:
        """Whether a catalogue shows it because of us."""
        return bool(self.added) and not self.gone

    def key(self) -> tuple[str, str, str]:
        """Return what no two tags of a sidecar share."""
        return label_key(self.group), label_key(self.label), self.content_id * self.is_detached

    def our_labels(self) -> list[str]:
        """Return the labels that the photo has, or had, only because we gave them."""
        is_ours = self.is_ours_alone and not (self.is_theirs or is_none(self.label))
        return sorted({*self.former, self.label} if is_ours else self.former)

    def revision_of(self, label: str) -> int:
        """Return the revision of the label that the catalogue now shows."""
        return revised(self.revision, self.label, label)

    def rejected_by(self, label: str) -> str:
        """Return the label that this one, in the catalogue, has taken the place of."""
        return self.rejected if is_same_label(label, self.label) else self.label


def corrected_label(tag: Tag, keywords: list[Keyword], categories: Collection[str]) -> str | None:
    """Return the label that a person has put in place of our tag, given their own keywords.

    It is their keyword under the tag's group; or else a plain keyword that names one of the
    categories; or else ``none``. There is no label if the tag is untouched, has only been respelt
    or filed elsewhere, or has several successors.
    """
    if tag.is_set_aside or not tag.is_touched:
        return None
    if tag.is_detached:
        return tag.label
    labels = labels_under(tag.group, keywords)
    if not tag.is_theirs:
        is_elsewhere = any(is_same_label(keyword[-1], tag.label) for keyword in keywords)
        if (is_elsewhere and tag.is_ours_alone) or label_key(tag.label) in map(label_key, labels):
            return None
    if not labels:
        ruled_out = {label_key(tag.rejected), label_key(tag.label) if tag.gone else ""}
        candidates = set(map(label_key, categories)) - ruled_out
        labels = [name for name in unplaced(keywords) if label_key(name) in candidates]
    if len(labels) > 1:
        return None
    return tidy_label(labels[0]) if labels else NONE


def edit_of(tag: Tag, keywords: list[Keyword], categories: Collection[str]) -> Edit | None:
    """Return what has become of a tag since we wrote it, if it was one that a catalogue showed."""
    if tag.is_detached or tag.is_set_aside or is_none(tag.label):
        return None
    return Edit(tag.label, corrected_label(tag, keywords, categories) or tag.label)


def successor(old: Tag | None, row: Row, label: str, keywords: list[Keyword]) -> Tag | None:
    """Return the tag for a row's label; nothing, if the row cannot take the old one's place."""
    new = Tag(row.group, label or NONE, content_id=row.content_id, revision=row.revision)
    if old is None:
        return new
    new.former = old.our_labels()
    if old.is_touched:
        shown = corrected_label(old, keywords, [new.label, old.label])
        revision = old.revision_of(shown) if shown else old.revision + 1
        if row.decided_by != USER or not supersedes(row.revision, revision):
            return None
        if shown and is_same_label(shown, new.label):
            new.is_theirs = True
            new.rejected = old.rejected_by(shown)
    elif old.revision or row.is_of(old.content_id):
        # Until the examples follow a renamed keyword, only a correction knows it by its old name.
        is_renamed = row.revision and old.rejected and not (old.is_theirs or row.knows(old.label))
        if not row.overrules(old.rejected if is_renamed else old.label, old.revision):
            return None
    return new


def detached(old: Tag, row: Row, keywords: list[Keyword]) -> Tag | None:
    """Return the correction that a tag holds, if it was made for another picture than the row's."""
    shown = corrected_label(old, keywords, [row.label, old.label])
    if row.is_of(old.content_id) or not (shown or old.revision):
        return None
    if not shown:
        return replace(old, added=[], gone=[], is_theirs=False, is_detached=True)
    return Tag(
        old.group,
        shown,
        content_id=old.content_id,
        revision=old.revision_of(shown),
        is_theirs=True,
        rejected=old.rejected_by(shown),
        is_detached=True,
        former=old.our_labels(),
    )


def renamed(tag: Tag, name: str, packet: Packet) -> Tag:
    """Return a tag under the new name that its keyword has, whose entries become ours."""
    entries = {kind: spell((tag.group, name), kind) for kind in LISTS}
    for kind, entry in entries.items() if not tag.is_theirs else ():
        packet.remove(kind, entry)
    added = [] if tag.is_theirs else [keyword_item(*pair) for pair in entries.items()]
    return replace(
        tag, label=name, added=added, gone=[], rejected=tag.label, former=tag.our_labels()
    )


def claim_entries(tag: Tag, old: Tag | None, packet: Packet) -> None:
    """Settle which entries a new tag needs beside a person's own keywords in an untagged packet."""
    for name in LISTS:
        entry = spell((tag.group, tag.label), name)
        if entry not in packet.items(name):
            tag.added.append(keyword_item(name, entry))
    if tag.revision and not tag.added:  # their decision, in their own keywords
        tag.is_theirs = True
    if old and is_same_label(old.label, tag.label):
        tag.is_ours_alone = old.is_ours_alone
        tag.former = old.former
        tag.unread_since = old.unread_since
        return
    tag.is_ours_alone = not any(is_same_label(x[-1], tag.label) for x in keywords_in(packet))
    if import_time(packet) is None:
        tag.unread_since = int(time.time())


def without_our_tags(keywords: list[Keyword], tags: Iterable[Tag]) -> list[Keyword]:
    """Return a file's keywords without the tags of ours that a catalogue has copied into it."""
    ours = {(label_key(x.group), label_key(label)) for x in tags for label in x.our_labels()}
    keys = {keyword: tuple(map(label_key, keyword)) for keyword in keywords}
    plain = {(label,) for _, label in ours}
    # Catalogues list a keyword's own name as a plain one too, so it may be there for another.
    plain -= {key[-1:] for key in keys.values() if len(key) > 1 and key not in ours}
    return [keyword for keyword in keywords if keys[keyword] not in ours | plain]


def put_tags(packet: Packet, tags: list[Tag]) -> None:
    """Add the tags' entries, but for those that a person has taken out."""
    shown = (item for tag in tags for item in tag.added if item not in tag.gone)
    for name, entry in map(split_item, shown):
        if entry is not None and entry not in packet.items(name):
            packet.add(name, [entry])


def take_tags(packet: Packet, tags: list[Tag]) -> None:
    """Take the tags' entries out of a packet, and note those that were gone already."""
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
        tag.is_set_aside &= tag.is_touched
    for tag in tags:  # to delete one of a group's two tags is to choose the other, and not none
        others = (x for x in tags if x.is_shown and is_same_label(x.group, tag.group))
        if tag.gone and any(others) and not labels_under(tag.group, keywords_in(packet)):
            tag.is_set_aside = True


def _is_dropped_by_darktable(tag: Tag, packet: Packet) -> bool:
    imported = import_time(packet)
    if imported is None or imported >= tag.unread_since:
        return False
    is_in_its_lists = not any(item.startswith("digiKam:") for item in tag.gone)
    return is_in_its_lists and not labels_under(tag.group, keywords_in(packet))
