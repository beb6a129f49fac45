"""Our tags in a sidecar, and what a person's changes to them mean."""

import time
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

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
from scenesig.labels.answers import Answer, only, revision_of
from scenesig.labels.bulk_edits import Edit
from scenesig.labels.names import is_same_label, label_key, tidy_label
from scenesig.learning.head import NONE, is_none


@dataclass
class Tag:
    """A guess or a person's answer, as it stood when we last wrote it.

    A no has no entries, and neither has a yes to ``none``.

    Attributes
    ----------
    added
        The items by which we stated it.
    is_ours_alone
        The photo had no such keyword before.
    is_theirs
        A person said it in their catalogue, perhaps in place of the tag that is `rejected`.
        Otherwise `rejected` is the name that its category had before they renamed the keyword.
    is_exclusive
        It is from when a photo had one label, so it, or a change to it, rules out all others.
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
    is_yes: bool = True
    is_exclusive: bool = False
    gone: list[str] = field(default_factory=list)

    @property
    def is_touched(self) -> bool:
        """Whether a person has changed it, before our last write or since."""
        return bool(self.gone) or self.is_theirs

    @property
    def is_shown(self) -> bool:
        """Whether a catalogue shows it because of us."""
        return bool(self.added) and not self.gone

    @property
    def is_keyword(self) -> bool:
        return self.is_yes and not is_none(self.label)

    def key(self) -> tuple[str, str, str]:
        """Return what no two tags of a sidecar share."""
        return label_key(self.group), label_key(self.label), self.content_id * self.is_detached

    def our_labels(self) -> list[str]:
        """Return the labels that the photo has, or had, only because we gave them."""
        is_ours = self.is_ours_alone and self.is_keyword and not self.is_theirs
        return sorted({*self.former, self.label} if is_ours else self.former)

    def answers(self) -> list[Answer]:
        """Return the correction that it records, if it is one."""
        if self.is_exclusive and self.revision:
            return only(self.label, self.revision)
        return [Answer(self.label, self.is_yes, self.revision)] if self.revision else []


class Tagging(NamedTuple):
    """One group's tags in a sidecar, and the person's own keywords there.

    `accounted` are the keys of those keywords that say nothing new: they were there before us, are
    copies that we made, or have been overruled.
    """

    tags: list[Tag]
    keywords: list[Keyword]
    accounted: Collection[str]

    def successor(self, tag: Tag, categories: Collection[str]) -> str | None:
        """Return the label that a person has put in place of a tag; ``none`` if they removed it.

        It is their one new keyword under the group, or else a plain one that names a category.
        There is no label if the tag is still there, or has only been respelt or filed elsewhere.
        """
        if tag.is_set_aside or tag.is_detached or not (tag.is_keyword and tag.is_touched):
            return None
        key = label_key(tag.label)
        leaves = {label_key(keyword[-1]) for keyword in self.keywords}
        grouped = labels_under(tag.group, self.keywords)
        is_elsewhere = not tag.gone if tag.is_theirs else tag.is_ours_alone
        if key in map(label_key, grouped) or (is_elsewhere and key in leaves):
            return None
        plain = [x for x in unplaced(self.keywords) if not is_same_label(x, tag.rejected)]
        labels = self._new(grouped) or self._new(plain, categories)
        labels = [x for x in labels if tag.is_exclusive or label_key(x) not in self.accounted]
        return tidy_label(labels[0]) if len(labels) == 1 else NONE

    def edit_of(self, tag: Tag, categories: Collection[str]) -> Edit | None:
        """Return what has become of a tag since we wrote it, if a catalogue showed it."""
        if tag.is_detached or tag.is_set_aside or not tag.is_keyword:
            return None
        return Edit(tag.label, self.successor(tag, categories) or tag.label)

    def change_to(self, tag: Tag, categories: Collection[str]) -> list[Answer]:
        """Return what a person says by removing or replacing a tag; nothing if they have not."""
        if not (label := self.successor(tag, categories)):
            return []
        if tag.is_exclusive:
            return only(label, tag.revision + 1)
        given = [] if is_none(label) else [Answer(label, True, self._next_revision(label))]
        return [Answer(tag.label, False, tag.revision + 1), *given]

    def additions(self, group: str, categories: Collection[str]) -> list[Answer]:
        """Return a yes for each category's keyword that a person has added beside our tags."""
        successors = (self._stand_in(tag, categories) for tag in self.tags)
        taken = {*self.accounted, *(label_key(x) for x in successors if x)}
        names = self._new(
            [*labels_under(group, self.keywords), *unplaced(self.keywords)], categories
        )
        labels = {label_key(x): tidy_label(x) for x in names if label_key(x) not in taken}
        return [Answer(x, True, self._next_revision(x)) for x in labels.values() if not is_none(x)]

    def _stand_in(self, tag: Tag, categories: Collection[str]) -> str | None:
        """A keyword that took a tag's place in a bulk edit says nothing of this photo either."""
        return self.successor(replace(tag, is_set_aside=False), categories)

    def _new(self, names: list[str], categories: Collection[str] | None = None) -> list[str]:
        """Return those that are no tag of ours or on record; with `categories`, among them."""
        keys = {label_key(x.label) for x in self.tags if x.is_keyword and not x.is_detached}
        wanted = set(map(label_key, names if categories is None else categories)) - keys
        return [name for name in names if label_key(name) in wanted]

    def _next_revision(self, label: str) -> int:
        answers = [x for tag in self.tags if not tag.is_detached for x in tag.answers()]
        return revision_of(label, answers) + 1


def detached(old: Tag, tagging: Tagging, categories: Collection[str]) -> list[Tag]:
    """Return the corrections that a tag holds, for a picture that its file no longer has."""
    changes = tagging.change_to(old, categories)
    theirs = Tag(old.group, "", [], old.content_id, is_theirs=True, is_detached=True)
    replacing = replace(theirs, rejected=old.label, former=old.our_labels())
    kept = [replace(old, added=[], gone=[], is_detached=True)] * bool(old.revision and not changes)
    return [
        *kept,
        *(replace(replacing, **answer._asdict()) for answer in changes),
        *(replace(theirs, **x._asdict()) for x in tagging.additions(old.group, categories)),
    ]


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
    if old and old.is_keyword:
        tag.is_ours_alone = old.is_ours_alone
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


def _is_dropped_by_darktable(tag: Tag, packet: Packet) -> bool:
    imported = import_time(packet)
    if imported is None or imported >= tag.unread_since:
        return False
    is_in_its_lists = not any(item.startswith("digiKam:") for item in tag.gone)
    return is_in_its_lists and not labels_under(tag.group, keywords_in(packet))
