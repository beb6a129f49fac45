"""Categories as keywords in ``photo.jpg.xmp``, which hides nothing and loses nothing."""

import os
import stat
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Literal

from scenesig.catalogues.carrying import follow
from scenesig.catalogues.changes import Change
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
from scenesig.catalogues.tags import (
    Tag,
    claim_entries,
    corrected_label,
    detached,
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
from scenesig.errors import ScenesigError
from scenesig.files.access import restrict
from scenesig.files.atomic import clear_leftovers, replacing, temporary_name
from scenesig.files.packages import check_outside_packages
from scenesig.images.walk import find_sidecars
from scenesig.labels.names import DEFAULT_GROUP, USER, checked_group, is_same_label, label_key
from scenesig.labels.results import Row
from scenesig.paths import Paths

_Update = Callable[["_Sidecar"], list[Change]]


def write_sidecars(rows: Iterable[Row], *, dry_run: bool = False) -> list[Change]:
    """Tag the `ok` rows, untag the `unsure` and `none` ones, and return what changed, or would.

    Only the tags of each row's own group change, and none that a person has since corrected.
    """
    labelled = (row for row in rows if row.status != "skipped")
    return _update_all([(row.path, partial(_Sidecar.tag, row=row)) for row in labelled], dry_run)


def remove_tags(paths: Paths, *, group: str | None = None, dry_run: bool = False) -> list[Change]:
    """Take out what `write_sidecars` put under these folders, or beside these photos.

    With `group`, the tags of other groups stay. So does the record of a person's correction.
    """
    untag = partial(_Sidecar.untag, group=group if group is None else checked_group(group))
    return _update_all([(x.removesuffix(".xmp"), untag) for x in find_sidecars(paths)], dry_run)


def _update_all(updates: list[tuple[str, _Update]], dry_run: bool) -> list[Change]:
    shared = _separate([Path(f"{photo}.xmp") for photo, _ in updates], dry_run)
    changes = []
    cleared = set()
    for photo, update in updates:
        folder = os.path.dirname(os.path.abspath(photo))
        if not dry_run and folder not in cleared:
            clear_leftovers(folder, shared.__contains__)
            cleared.add(folder)
        try:
            changes += update(_Sidecar(photo, shared, dry_run))
        except (ValueError, OSError, ScenesigError) as error:
            changes.append(Change("skip", f"{photo}.xmp", f"left as it is: {error}"))
    return changes


def _separate(sidecars: list[Path], dry_run: bool) -> set[str]:
    """Undo the links that a de-duplicator made of equal sidecars of ours.

    Returns the real paths of those that stay shared, where a change would reach several photos.
    """
    shared = set()
    for link in filter(Path.is_symlink, sidecars):
        try:
            data = read_sidecar(link) or b""
            if take_record(Packet(data)) is None:
                shared.add(os.path.realpath(link))
            elif not dry_run:
                with temporary_name(link.parent) as separate:
                    with replacing(separate, sources=[link], owned_like=link) as draft:
                        draft.write_bytes(data)
                    separate.replace(link)
        except (ValueError, OSError, ScenesigError):
            shared.add(os.path.realpath(link))
    return shared


class _Sidecar:
    """One reading of a photo's sidecar, which may not exist yet."""

    def __init__(self, photo: str, shared: set[str], dry_run: bool) -> None:
        self._photo = photo
        self._dry_run = dry_run
        self._shared = shared
        self._path = Path(f"{photo}.xmp")
        self._before = read_sidecar(self._path)
        self._packet = Packet(self._before)
        self._items_before = items_of(self._packet)
        record = take_record(self._packet)
        self._has_record = record is not None
        self._record = record or XmpRecord(is_created=self._before is None)

    def tag(self, row: Row) -> list[Change]:
        """Give it the row's label, or take the tag of the row's group out."""
        label = row.label if row.status == "ok" else ""
        if not (self._has_record or label):
            return []
        tags = self._record.tags
        key = label_key(row.group)
        keywords = keywords_in(self._packet)
        if key in tags and (earlier := detached(tags[key], row, keywords)):
            del tags[key]
            tags[earlier.key()] = earlier
        if row.decided_by != USER and self._was_rejected(row.group, label):
            label = ""
        old = tags.get(key)
        sources = self._sources()
        notes = []
        if label and old is None and (strays := self._stray_tags(row.group, sources.values())):
            if not any(is_same_label(stray[1], label) for stray in strays):
                notes.append(self._stray_note(strays))
            if any(map(self._is_in_every_list, strays)):  # as we write it: never add a second
                label = ""
        new = successor(old, row, label, keywords)
        if new is None:
            return self._save(sources, row.group, "")
        if old and old.is_touched and not new.is_theirs:
            notes += [
                Change(
                    "keep",
                    str(self._path),
                    f"your keyword {x} stays, though you also said {new.label}",
                )
                for x in labels_under(row.group, keywords)
            ]
        tags.pop(key, None)
        if label or new.is_theirs:
            tags[key] = new
        if label:
            started = self._record.started
            self._record.started = [x for x in LISTS if x in started or not self._packet.items(x)]
        elif not self._has_record:
            return notes
        return notes + self._save(sources, row.group, label, old)

    def untag(self, group: str | None) -> list[Change]:
        """Take out the tags of one group, or all. With the last, stop following what it hides."""
        if not self._has_record:
            strays = self._stray_tags(group or DEFAULT_GROUP)
            return [self._stray_note(strays)] if strays else []
        tags = self._record.tags
        sources = self._sources()
        group_of_any = next((tag.group for tag in tags.values()), DEFAULT_GROUP)
        for key, tag in list(tags.items()):
            if group and not is_same_label(tag.group, group):
                continue
            if corrected_label(tag, keywords_in(self._packet), [tag.label]) is None:
                del tags[key]
            elif tag.gone:
                tag.gone = tag.added
            else:
                tag.added = []
        return self._save(sources, group or group_of_any, None)

    def _was_rejected(self, group: str, label: str) -> bool:
        """The other picture may be the same photo before a crop, so its removed tag stays out."""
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
        for source in sources.values():
            source.keywords = without_our_tags(source.keywords, self._record.tags.values())
        return sources

    def _save(
        self,
        sources: dict[Origin, Hidden],
        group: str,
        label: str | None,
        old: Tag | None = None,
    ) -> list[Change]:
        """Bring the copies up to date, state any new label, and write what has changed.

        With the label `None`, a sidecar without tags no longer follows what it hides.
        """
        record = self._record
        follow(self._packet, record, sources, group)
        origins = {copy.origin for copy in record.copied.values()}
        if record.is_created:
            origins.add(Origin.PHOTO)
        carried_from = [source.path for origin, source in sources.items() if origin in origins]
        carried_from = list(filter(os.path.exists, carried_from))

        if not record.tags and record.is_created and not self._has_own_content(record):
            self._remove()
            return [Change("remove", str(self._path), "it held nothing of its own")]
        if label:
            claim_entries(record.tags[label_key(group)], old, self._packet)
        self._finish(record, is_following=label is not None)
        if items_of(self._packet) == self._items_before:
            if not self._dry_run:
                restrict(self._path, carried_from)
            return []
        self._write(carried_from)
        action: Literal["add", "update"] = "add" if self._before is None else "update"
        return [Change(action, str(self._path), label or "no tag of ours")]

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
        return Change("keep", str(self._path), note)

    def _remove(self) -> None:
        self._check_changeable()
        if not self._dry_run:
            self._check_unchanged()
            self._path.unlink()

    def _write(self, carried_from: list[str]) -> None:
        check_outside_packages(self._path)
        self._check_changeable()
        if not self._dry_run:
            with replacing(self._path, sources=carried_from, owned_like=self._photo) as draft:
                draft.write_bytes(self._packet.to_bytes())
                self._check_unchanged()

    def _check_changeable(self) -> None:
        if self._shared and os.path.realpath(self._path) in self._shared:
            raise ValueError("a link shares it with another photo; make each a file of its own")
        if self._before is not None and not (
            self._path.stat().st_mode & stat.S_IWUSR and os.access(self._path, os.W_OK)
        ):
            raise ValueError("it is read-only")

    def _check_unchanged(self) -> None:
        if read_sidecar(self._path) != self._before:
            raise ValueError("another program changed it meanwhile")
