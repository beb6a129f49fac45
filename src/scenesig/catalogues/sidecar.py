"""Reading and editing one photo's ``photo.jpg.xmp``, with all of its other metadata kept."""

import os
import stat
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Literal

from scenesig.catalogues.carrying import follow
from scenesig.catalogues.changes import Change
from scenesig.catalogues.darktable import Library
from scenesig.catalogues.hidden import (
    BOOKKEEPING,
    Hidden,
    hidden_in_other_sidecar,
    hidden_in_photo,
    read_sidecar,
)
from scenesig.catalogues.keywords import (
    LISTS,
    Keyword,
    keyword_item,
    keywords_in,
    labels_under,
    spell,
)
from scenesig.catalogues.reconcile import DATES
from scenesig.catalogues.tags import (
    Tag,
    claim_entries,
    corrected_label,
    detached,
    edit_of,
    renamed,
    successor,
    without_our_tags,
)
from scenesig.catalogues.xmp_packet import Packet
from scenesig.catalogues.xmp_record import (
    Origin,
    XmpRecord,
    items_of,
    put_record,
    take_record,
)
from scenesig.files.atomic import replacing
from scenesig.files.packages import check_outside_packages
from scenesig.labels.bulk_edits import Edit
from scenesig.labels.names import DEFAULT_GROUP, USER, is_same_label, label_key
from scenesig.labels.results import Row
from scenesig.learning.head import is_none


class Sidecar:
    """One reading of a photo's sidecar, which may not exist yet. Only `commit` writes.

    `shared` are the real paths of sidecars that several photos have.

    Attributes
    ----------
    is_changed
        Whether `commit` has anything to write or remove.
    carried_from
        The files whose content it holds.
    """

    def __init__(self, photo: str, shared: Collection[str], darktable: Library) -> None:
        self.path = Path(f"{photo}.xmp")
        self.is_changed = False
        self.carried_from: list[str] = []
        self._photo = photo
        self._shared = shared
        self._darktable = darktable
        self._before = read_sidecar(self.path)
        self._after: bytes | None = None
        self._packet = Packet(self._before)
        self._items_before = items_of(self._packet)
        self._is_untidy = self._packet.delete_blank(LISTS)
        record = take_record(self._packet)
        self._has_record = record is not None
        self._record = record or XmpRecord(is_created=self._before is None)

    def tags(self, group: str | None = None) -> list[Tag]:
        """Return our tags of one group, or of all."""
        tags = self._record.tags.values()
        return [tag for tag in tags if group is None or is_same_label(tag.group, group)]

    def edit_of(self, tag: Tag, categories: Collection[str]) -> Edit | None:
        return edit_of(tag, keywords_in(self._packet) if tag.is_touched else [], categories)

    def rename(self, tag: Tag, name: str) -> None:
        """Follow a keyword that a person has renamed, so that it stays the guess that it was."""
        del self._record.tags[tag.key()]
        new = renamed(tag, name, self._packet)
        self._record.tags[new.key()] = new

    def tag(self, row: Row) -> list[Change]:
        """Give it the row's label, in place of those that the row overrules."""
        label = row.label if row.status == "ok" else ""
        if not (self._has_record or label or row.revision):
            return []
        tags = self._record.tags
        keywords = keywords_in(self._packet)
        old = self._predecessor(row, label, keywords)
        if row.decided_by != USER and self._was_rejected(row.group, label):
            label = ""
        sources = self._sources()
        notes = []
        if label and old is None and (strays := self._stray_tags(row.group, sources.values())):
            if not any(is_same_label(stray[1], label) for stray in strays):
                notes.append(self._stray_note(strays))
            if any(map(self._is_in_every_list, strays)):  # as we write it: never add a second
                label = ""
        new = successor(old, row, label, keywords)
        if new is None:
            return self._save(sources, row.group)
        if old and old.is_touched and not new.is_theirs:
            notes += [
                Change(
                    "keep",
                    str(self.path),
                    f"your keyword {x} stays, though you also said {new.label}",
                )
                for x in labels_under(row.group, keywords)
            ]
        if old:
            del tags[old.key()]
        if label or new.is_theirs or (row.revision and not row.label):
            tags[new.key()] = new
        if label:
            started = self._record.started
            self._record.started = [x for x in LISTS if x in started or not self._packet.items(x)]
        elif not (self._has_record or tags):
            return notes
        if tags and self._record.is_created:  # it hides the photo's keywords even without a tag
            self._record.started = list(LISTS)
        return notes + self._save(sources, row.group, new if label else None, old)

    def untag(self, group: str | None) -> list[Change]:
        """Take out the tags of one group, or all. With the last, stop following what it hides."""
        if not self._has_record:
            strays = self._stray_tags(group or DEFAULT_GROUP)
            return [self._stray_note(strays)] if strays else []
        sources = self._sources()
        group_of_any = next((tag.group for tag in self.tags()), DEFAULT_GROUP)
        for tag in self.tags(group):
            if corrected_label(tag, keywords_in(self._packet), [tag.label]) is None:
                del self._record.tags[tag.key()]
            elif tag.gone:
                tag.gone = tag.added
            else:
                tag.added = []
        return self._save(sources, group or group_of_any, is_following=False)

    def commit(self) -> None:
        """Write or remove the file, unless another program has changed it since it was read."""
        if not self.is_changed:
            return
        if self._after is None:
            self._check_unchanged(self.path)
            self.path.unlink()
            return
        with replacing(
            self.path,
            sources=self.carried_from,
            owned_like=self._photo,
            check=self._check_unchanged,
        ) as draft:
            draft.write_bytes(self._after)

    def _predecessor(self, row: Row, label: str, keywords: list[Keyword]) -> Tag | None:
        """Return the tag whose place the row would take, and drop any others that it overrules.

        A correction of another picture is detached. A guess at an untaught category is no rival,
        and neither is a correction to one, if the photo has an answer to this run's question too.
        """
        tags = self._record.tags
        rivals = []
        untaught = []
        for tag in self.tags(row.group):
            if tag.is_detached:
                is_back = not tag.is_theirs and row.is_of(tag.content_id)
                if is_back and row.overrules(tag.label, tag.revision):
                    del tags[tag.key()]
            elif earlier := detached(tag, row, keywords):
                del tags[tag.key()]
                tags[earlier.key()] = earlier
            elif label_key(tag.label) in row.basis.dropped:
                del tags[tag.key()]
            elif (
                row.knows(tag.label)
                or is_none(tag.label)
                or (tag.rejected and not tag.is_theirs and row.knows(tag.rejected))
            ):
                rivals.append(tag)
            elif tag.revision:
                untaught.append(tag)
        has_own_answer = bool(rivals or row.revision)
        rivals += [
            x
            for x in untaught
            if not has_own_answer or row.overrules(x.label, x.revision) or x.gone
        ]
        rivals.sort(key=lambda x: (x.revision, x.is_touched, is_same_label(x.label, label)))
        for tag in rivals[:-1]:
            if not tag.is_touched and row.overrules(tag.label, tag.revision):
                del tags[tag.key()]
        return rivals[-1] if rivals else None

    def _was_rejected(self, group: str, label: str) -> bool:
        """Tell whether a person removed this label from an earlier picture, as before a crop."""
        return any(
            tag.is_detached
            and is_same_label(tag.group, group)
            and is_same_label(tag.rejected, label)
            for tag in self._record.tags.values()
        )

    def _sources(self) -> dict[Origin, Hidden]:
        sources = {
            Origin.PHOTO: hidden_in_photo(self._photo),
            Origin.OTHER_SIDECAR: hidden_in_other_sidecar(self._photo),
        }
        own = sources[Origin.PHOTO]
        if not DATES.isdisjoint(sources[Origin.OTHER_SIDECAR].properties):  # they count as one
            own.properties = {tag: x for tag, x in own.properties.items() if tag not in DATES}
        for source in sources.values():
            source.keywords = without_our_tags(source.keywords, self._record.tags.values())
        return sources

    def _save(
        self,
        sources: dict[Origin, Hidden],
        group: str,
        new: Tag | None = None,
        old: Tag | None = None,
        *,
        is_following: bool = True,
    ) -> list[Change]:
        """Bring the copies up to date, state any new tag, and return what there is to commit.

        Unless it `is_following`, a sidecar without tags no longer follows what it hides.
        """
        record = self._record
        follow(self._packet, record, sources, group)
        origins = {copy.origin for copy in record.copied.values()}
        if record.is_created:
            origins.add(Origin.PHOTO)
        carried_from = [source.path for origin, source in sources.items() if origin in origins]
        self.carried_from = list(filter(os.path.exists, carried_from))

        if not record.tags and record.is_created and not self._has_own_content(record):
            self._check_changeable()
            self.is_changed = True
            return [Change("remove", str(self.path), "it held nothing of its own")]
        if new:
            claim_entries(new, old, self._packet)
        self._finish(record, is_following=is_following)
        if items_of(self._packet) == self._items_before and not self._is_untidy:
            return []
        check_outside_packages(self.path)
        self._check_changeable()
        self._darktable.check_edits_saved(self._photo, self._packet)
        self._packet.delete_blank(LISTS)
        self._after = self._packet.to_bytes()
        self.is_changed = True
        action: Literal["add", "update"] = "add" if self._before is None else "update"
        return [Change(action, str(self.path), new.label if new else "no new tag")]

    def _finish(self, record: XmpRecord, *, is_following: bool) -> None:
        """Put in the tags and the record, or withdraw what is no longer needed."""
        if record.tags or (is_following and record.is_created):
            put_record(self._packet, record, os.path.basename(self._photo))
            return
        # A file that we made goes on hiding the photo's keywords, so there they must stay.
        needless = {Origin.OWN_LIST} if record.is_created else set(Origin) - {Origin.GONE}
        for name in record.started:
            copies = [record.copied.get(keyword_item(name, x)) for x in self._packet.items(name)]
            if all(copy and copy.origin in needless for copy in copies):
                self._packet.delete(name)

    def _has_own_content(self, record: XmpRecord) -> bool:
        """Tell whether the file says anything that its origins do not, even by an omission."""
        items = {x: digest for x, digest in items_of(self._packet).items() if x not in BOOKKEEPING}
        copies = {item: x.digest for item, x in record.copied.items() if x.origin != Origin.GONE}
        return items != copies

    def _stray_tags(self, group: str, sources: Iterable[Hidden] = ()) -> list[Keyword]:
        """Return the keywords under a group that no record, and no other file, accounts for."""
        elsewhere = {keyword for source in sources for keyword in source.keywords}
        found = dict.fromkeys(keywords_in(self._packet))
        return [x for x in found if len(x) == 2 and x[0] == group and x not in elsewhere]

    def _is_in_every_list(self, keyword: Keyword) -> bool:
        return all(spell(keyword, name) in self._packet.items(name) for name in LISTS)

    def _stray_note(self, strays: list[Keyword]) -> Change:
        listed = ", ".join("/".join(keyword) for keyword in strays)
        note = (
            f"{listed} stays: either it is yours, or another program dropped our record of adding "
            "it. If it is not yours, delete it in your catalogue and run again"
        )
        return Change("keep", str(self.path), note)

    def _check_changeable(self) -> None:
        if self._shared and os.path.realpath(self.path) in self._shared:
            raise ValueError("a link shares it with another photo; make each a file of its own")
        if self._before is not None and not (
            self.path.stat().st_mode & stat.S_IWUSR and os.access(self.path, os.W_OK)
        ):
            raise ValueError("it is read-only")

    def _check_unchanged(self, path: Path) -> None:
        if read_sidecar(path) != self._before:
            raise ValueError("another program changed it meanwhile; run again")
