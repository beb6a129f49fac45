"""Categories as keywords in ``photo.jpg.xmp``, which hides nothing and loses nothing."""

import os
import stat
from collections.abc import Iterable
from pathlib import Path

from scenesig.catalogues.carrying import follow
from scenesig.catalogues.changes import Change
from scenesig.catalogues.hidden import (
    BOOKKEEPING,
    Hidden,
    hidden_in_other_sidecar,
    hidden_in_photo,
    read_sidecar,
)
from scenesig.catalogues.keywords import LISTS, PARENT, Keyword, keywords_in, spell
from scenesig.catalogues.xmp_packet import Packet
from scenesig.catalogues.xmp_record import (
    Origin,
    XmpRecord,
    items_of,
    keyword_item,
    put_record,
    take_record,
)
from scenesig.errors import ScenesigError
from scenesig.files.access import restrict
from scenesig.files.atomic import clear_leftovers, replacing, temporary_name
from scenesig.files.packages import check_outside_packages
from scenesig.images.walk import find_sidecars
from scenesig.paths import Paths
from scenesig.workflows import Row


def write_sidecars(rows: Iterable[Row], *, dry_run: bool = False) -> list[Change]:
    """Tag the `ok` rows, untag the `unsure` and `none` ones, and return what changed, or would."""
    labels = ((x.path, x.label if x.status == "ok" else "") for x in rows if x.status != "skipped")
    return _update_all(labels, dry_run)


def remove_tags(paths: Paths, *, dry_run: bool = False) -> list[Change]:
    """Take out all that `write_sidecars` put under these folders, or beside these photos."""
    return _update_all(((x.removesuffix(".xmp"), None) for x in find_sidecars(paths)), dry_run)


def _update_all(labels: Iterable[tuple[str, str | None]], dry_run: bool) -> list[Change]:
    labels = list(labels)
    shared = _separate([Path(f"{photo}.xmp") for photo, _ in labels], dry_run)
    changes = []
    cleared = set()
    for photo, label in labels:
        folder = os.path.dirname(os.path.abspath(photo))
        if not dry_run and folder not in cleared:
            clear_leftovers(folder, shared.__contains__)
            cleared.add(folder)
        try:
            changes += _Sidecar(photo, shared).update(label, dry_run)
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

    def __init__(self, photo: str, shared: set[str]) -> None:
        self._photo = photo
        self._shared = shared
        self._path = Path(f"{photo}.xmp")
        self._before = read_sidecar(self._path)
        self._packet = Packet(self._before)
        self._items_before = items_of(self._packet)
        self._record = take_record(self._packet)

    def update(self, label: str | None, dry_run: bool) -> list[Change]:
        """Give it a label, or an empty one. With `None`, also stop following what it hides."""
        if self._record is None and not label:
            strays = self._stray_tags() if label is None else []
            return [self._stray_note(strays)] if strays else []
        sources = {
            Origin.PHOTO: hidden_in_photo(self._photo),
            Origin.OTHER_SIDECAR: hidden_in_other_sidecar(self._photo),
        }
        notes = []
        if self._record is None and (strays := self._stray_tags(sources.values())):
            if (PARENT, label) not in strays:
                notes.append(self._stray_note(strays))
            if any(map(self._is_in_every_list, strays)):  # as we write it: never add a second
                return notes

        record = self._record or XmpRecord(is_created=self._before is None)
        if label:
            record.started = [x for x in LISTS if x in record.started or not self._packet.items(x)]
        follow(self._packet, record, sources)
        origins = {copy.origin for copy in record.copied.values()}
        if record.is_created:
            origins.add(Origin.PHOTO)
        carried_from = [source.path for origin, source in sources.items() if origin in origins]
        carried_from = list(filter(os.path.exists, carried_from))

        if not label and record.is_created and not self._has_own_content(record):
            self._remove(dry_run)
            return [Change("remove", str(self._path), "it held nothing of its own")]
        self._finish(record, label)
        if items_of(self._packet) == self._items_before:
            if not dry_run:
                restrict(self._path, carried_from)
            return notes
        self._write(carried_from, dry_run)
        note = label or "our tags taken out"
        return [*notes, Change("add" if self._before is None else "update", str(self._path), note)]

    def _finish(self, record: XmpRecord, label: str | None) -> None:
        """Put in the label and the record, or withdraw what is no longer needed."""
        record.added = []
        for name in LISTS if label else ():
            entry = spell((PARENT, str(label)), name)
            if entry not in self._packet.items(name):
                self._packet.add(name, [entry])
                record.added.append(keyword_item(name, entry))
        if label or (label is not None and record.is_created):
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

    def _stray_tags(self, sources: Iterable[Hidden] = ()) -> list[Keyword]:
        """Return the keywords under our parent that no record, and no other file, accounts for."""
        elsewhere = {keyword for source in sources for keyword in source.keywords}
        found = dict.fromkeys(keywords_in(self._packet))
        return [x for x in found if len(x) == 2 and x[0] == PARENT and x not in elsewhere]

    def _is_in_every_list(self, keyword: Keyword) -> bool:
        return all(spell(keyword, name) in self._packet.items(name) for name in LISTS)

    def _stray_note(self, strays: list[Keyword]) -> Change:
        listed = ", ".join("/".join(keyword) for keyword in strays)
        note = (
            f"{listed} stays: either it is yours, or another program dropped our record of adding "
            "it. If it is not yours, delete it in your catalogue and run again"
        )
        return Change("keep", str(self._path), note)

    def _remove(self, dry_run: bool) -> None:
        self._check_changeable()
        if not dry_run:
            self._check_unchanged()
            self._path.unlink()

    def _write(self, carried_from: list[str], dry_run: bool) -> None:
        check_outside_packages(self._path)
        self._check_changeable()
        if not dry_run:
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
