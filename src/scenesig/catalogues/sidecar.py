"""Reading and editing one photo's sidecar, with all of its other metadata kept."""

import os
import stat
from collections.abc import Collection, Iterable, Sequence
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
    spell,
)
from scenesig.catalogues.reconcile import DATES
from scenesig.catalogues.retagging import Retagging
from scenesig.catalogues.sidecar_names import usual_sidecar
from scenesig.catalogues.tags import Tag, Tagging, claim_entries, renamed, without_our_tags
from scenesig.catalogues.xmp_packet import Packet
from scenesig.catalogues.xmp_record import (
    Origin,
    XmpRecord,
    items_of,
    keyword_keys,
    put_record,
    take_record,
)
from scenesig.files.atomic import swap_content
from scenesig.files.packages import check_outside_packages
from scenesig.files.undo_log import Kind, UndoLog
from scenesig.labels.bulk_edits import Edit
from scenesig.labels.names import DEFAULT_GROUP, is_same_label
from scenesig.labels.results import Row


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

    def __init__(self, photo: str, path: str, shared: Collection[str], darktable: Library) -> None:
        self.path = Path(path)
        self._is_usual = path == usual_sidecar(photo)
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
        self._record = record or XmpRecord(self._before is None, before=keyword_keys(self._packet))

    def tags(self, group: str | None = None) -> list[Tag]:
        """Return our tags of one group, or of all."""
        tags = self._record.tags.values()
        return [tag for tag in tags if group is None or is_same_label(tag.group, group)]

    def edit_of(self, tag: Tag, categories: Collection[str]) -> Edit | None:
        tagging = self._tagging(tag.group) if tag.is_touched else Tagging([], [], ())
        return tagging.edit_of(tag, categories)

    def rename(self, tag: Tag, name: str) -> None:
        """Follow a keyword that a person has renamed, so that it stays the guess that it was."""
        del self._record.tags[tag.key()]
        new = renamed(tag, name, self._packet)
        self._record.tags[new.key()] = new

    def tag(self, row: Row) -> list[Change]:
        """Give it the row's tags and answers, in place of those that the row overrules."""
        if not (self._has_record or row.tags() or row.revision):
            return []
        record = self._record
        sources = self._sources()
        strays = [] if self.tags(row.group) else self._stray_tags(row.group, sources.values())
        strays = [x for x in strays if not row.revision_of(x[1])]
        is_blocked = any(map(self._is_in_every_list, strays))  # as we write them: add no more
        notes = (
            [self._stray_note(strays)]
            if row.tags() and not all(row.has(x[1]) for x in strays)
            else []
        )
        retagging = Retagging(record, self._packet, row)
        shown = retagging.apply(may_add=not is_blocked)
        notes += [
            Change("keep", str(self.path), f"your keyword {x} stays, though you also said no to it")
            for x in retagging.overruled
        ]
        if shown:
            record.started = [x for x in LISTS if x in record.started or not self._packet.items(x)]
        elif not (self._has_record or record.tags):
            return notes
        if record.tags and record.is_created:  # it hides the photo's keywords even without a tag
            record.started = list(LISTS)
        return notes + self._save(sources, row.group, shown)

    def untag(self, group: str | None, category: str | None = None) -> list[Change]:
        """Take out the tags of a group or a category, or all. With the last, stop following."""
        tags = [x for x in self.tags(group) if is_same_label(x.label, category or x.label)]
        if not self._has_record:
            strays = self._stray_tags(group or DEFAULT_GROUP)
            strays = [x for x in strays if is_same_label(x[1], category or x[1])]
            return [self._stray_note(strays)] if strays else []
        if category and not tags:
            return []
        sources = self._sources()
        group_of_any = next((tag.group for tag in self.tags()), DEFAULT_GROUP)
        for tag in tags:
            if not (tag.is_theirs or self._tagging(tag.group).successor(tag, ())):
                del self._record.tags[tag.key()]
            elif tag.gone:
                tag.gone = tag.added
            else:
                tag.added = []
        return self._save(sources, group or group_of_any, is_following=False)

    def has_additions(self, group: str, categories: Collection[str]) -> bool:
        """Tell whether a person has added a category's keyword that no run has recorded."""
        return bool(self._tagging(group).additions(group, categories))

    def commit(self, log: UndoLog | None = None) -> None:
        """Write or remove the file, unless another program has changed it since it was read."""
        if not self.is_changed:
            return
        if log:
            log.note(Kind.SIDECAR, self.path, self._before, self._after, self._photo)
        swap_content(
            self.path, self._after, self._before, owned_like=self._photo, sources=self.carried_from
        )

    def _tagging(self, group: str) -> Tagging:
        return self._record.tagging(self._packet, group)

    def _sources(self) -> dict[Origin, Hidden]:
        sources = {
            Origin.PHOTO: hidden_in_photo(self._photo),
            Origin.OTHER_SIDECAR: hidden_in_other_sidecar(self._photo)
            if self._is_usual
            else Hidden(""),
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
        shown: Sequence[tuple[Tag, Tag | None]] = (),
        *,
        is_following: bool = True,
    ) -> list[Change]:
        """Bring the copies up to date, state the new tags, and return what there is to commit.

        Each of those comes with the one that it replaces. Unless it `is_following`, a sidecar
        without tags no longer follows what it hides.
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
        record.before &= keyword_keys(self._packet)
        for new, old in shown:
            claim_entries(new, old, self._packet)
        self._finish(record, is_following=is_following)
        if items_of(self._packet) == self._items_before and not self._is_untidy:
            return []
        check_outside_packages(self.path)
        self._check_changeable()
        if self._is_usual:  # darktable keeps its edits in no other
            self._darktable.check_edits_saved(self._photo, self._packet)
        self._packet.delete_blank(LISTS)
        self._after = self._packet.to_bytes()
        self.is_changed = True
        action: Literal["add", "update"] = "add" if self._before is None else "update"
        return [
            Change(action, str(self.path), ", ".join(x.label for x, _ in shown) or "no new tag")
        ]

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
