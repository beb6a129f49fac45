"""A folder for each category, of links to the originals."""

import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from scenesig.catalogues.changes import Change, check_may_tag, check_removals
from scenesig.catalogues.link_plan import LinkPlan
from scenesig.errors import OutputError
from scenesig.files.access import restrict
from scenesig.files.atomic import clear_leftovers, replacing, temporary_name
from scenesig.files.guard import file_digest
from scenesig.files.link_record import RECORD_NAME, LinkEntry, LinkRecord, write_record
from scenesig.files.locks import locked
from scenesig.files.packages import check_outside_packages
from scenesig.files.paths import Paths, StrPath, path_list
from scenesig.files.undo_log import Kind, UndoLog, content_of
from scenesig.labels.link_edits import current_record
from scenesig.labels.names import DEFAULT_GROUP, is_same_label
from scenesig.labels.results import Row

log = logging.getLogger(__name__)

_LOCK_NAME = ".scenesig-links.lock"


class Overtaken(Exception):
    """Another program changed a file between the check and its use."""


def link_into(
    rows: Iterable[Row],
    folder: StrPath,
    *,
    copy: bool = False,
    dry_run: bool = False,
    searched: Paths | None = None,
    force: bool = False,
) -> list[Change]:
    """Bring these rows' links in `folder` up to date, and return what changed, or would.

    Only what an earlier call made, and nobody has altered, is ever removed; and a copy only while
    a separate file has its content. The entries of other photos stay, and so do those of a
    category that the rows' run was not taught or could not judge.

    Parameters
    ----------
    copy
        Make copies instead of links.
    searched
        The folders from which the rows come, in which a photo that is no longer there counts as
        deleted. By default, those that hold a row's photo.
    force
        Allow more than ten of a category's links, and over a fifth of them, to be removed.
    """
    update = LinkUpdate(rows, folder, copy=copy, searched=searched)
    return update.changes if dry_run else update.apply(force=force)


class LinkUpdate:
    """What `link_into` would do, for a caller that looks before it writes."""

    def __init__(
        self, rows: Iterable[Row], folder: StrPath, *, copy: bool, searched: Paths | None
    ) -> None:
        self._root = Path(folder).absolute()
        self._rows = [row for row in rows if row.status != "skipped"]
        self._copy = copy
        self._group = self._rows[0].group if self._rows else None
        photos = [row.path for row in self._rows]
        folders = set(map(os.path.dirname, photos)) if searched is None else path_list(searched)
        self._searched = list(map(os.path.abspath, folders))
        check_may_tag(self._rows)
        check_link_folder(self._root, photos, copy=copy, group=self._group)
        with self._explained():
            self._make_plan(current_record(self._root))

    def apply(self, *, force: bool, log: UndoLog | None = None) -> list[Change]:
        """Carry it out, and return what changed."""
        with self._explained():
            self._root.mkdir(parents=True, exist_ok=True)
            with turn_at_links(self._root):
                if (record := current_record(self._root)) != self._record:
                    self._make_plan(record)
                if not force:
                    check_removals([self.tally])
                plan = self._plan
                record = record._replace(
                    labels=record.labels | {name: label for label, name in plan.folders.items()},
                    group=self._group or record.group,
                    corrections=sorted(plan.corrections),
                )
                with _logged(self._root, plan, log):
                    return _apply(self._root, plan, record, self._copy)

    def _make_plan(self, record: LinkRecord) -> None:
        self._record = record
        self._plan = plan = LinkPlan(self._root, record, self._rows, self._searched, self._copy)
        self.changes = _changes(self._root, plan.notes, plan.stale, plan.new)
        self.tally = plan.tally

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise OutputError(f"cannot update {self._root}: {error}") from error


def turn_at_links(root: Path) -> AbstractContextManager[bool]:
    """Have runs take turns in a folder of links."""
    say_waiting = partial(log.warning, "Waiting for another run to finish with %s", root)
    return locked(root / _LOCK_NAME, say_waiting)


@contextmanager
def _logged(root: Path, plan: LinkPlan, undo_log: UndoLog | None) -> Iterator[None]:
    """Note the plan before it is carried out, and afterwards the record that it led to."""
    path = root / RECORD_NAME
    before = content_of(path)
    entries = [plan.stale, plan.new]
    if undo_log and any(entries):
        undo_log.note(Kind.LINKS, path, before, None, entries)
    yield
    if undo_log and ((after := content_of(path)) != before or any(entries)):
        undo_log.note(Kind.LINKS, path, before, after, entries)


def check_link_folder(
    folder: StrPath, images: Iterable[str], *, copy: bool, group: str | None
) -> None:
    """Find out before the work whether links to these images, or copies, can go here."""
    check_outside_packages(folder)
    nearest = next(x for x in [Path(folder), *Path(folder).absolute().parents] if x.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise OutputError(f"cannot make links in {folder}: {nearest} is not a writable folder")
    if not copy:
        _check_can_link(nearest, folder)
    record = current_record(folder)
    if group and record.files and not is_same_label(group, record.group or DEFAULT_GROUP):
        raise OutputError(
            f"{folder} holds the links of the group {record.group or DEFAULT_GROUP}; "
            f"give {group} a folder of its own"
        )
    ours = record.paths(os.path.realpath(folder))
    real_folder = cache(os.path.realpath)
    for path in images if ours else ():
        if os.path.join(real_folder(os.path.dirname(path)), os.path.basename(path)) in ours:
            raise OutputError(
                f"{path} is one of the links or copies in {folder}, which this run would replace; "
                "classify the originals, or link into another folder"
            )


def _check_can_link(existing: Path, folder: StrPath) -> None:
    try:
        with temporary_name(existing) as probe:
            os.symlink("nowhere", probe)
    except (OSError, NotImplementedError) as error:
        reason = getattr(error, "strerror", None) or "it has none"
        raise OutputError(
            f"cannot make symbolic links in {folder} ({reason}); choose a folder on another "
            "drive, or ask for copies of the photos with `copy=True`"
        ) from error


def _apply(root: Path, plan: LinkPlan, record: LinkRecord, copy: bool) -> list[Change]:
    folders = record.folders
    notes = list(plan.notes)
    kept = plan.current + plan.left
    in_use = {entry.folder for entry in kept + plan.stale + plan.new}
    for name in ["", *in_use.union(folders)]:
        clear_leftovers(root / name, plan.is_link_target)
    for entry in plan.current:
        restrict(entry.path(root), [entry.source])

    removed = []
    for entry in plan.stale:
        # Planning can take hours, so look again.
        if plan.is_unaltered(entry) and not plan.reason_to_keep(entry):
            os.unlink(entry.path(root))
            removed.append(entry)
        else:
            kept.append(entry)
            notes.append(Change("keep", entry.path(root), "it or its original changed meanwhile"))

    new = [x._replace(digest=plan.digest(x.source)) for x in plan.new] if copy else plan.new
    folders = sorted({*folders, *(x.folder for x in new if not (root / x.folder).exists())})
    # Recorded first, so that a run which is killed leaves nothing that the next would disown.
    write_record(root, record._replace(files=kept + new, folders=folders))
    added = []
    for entry in new:
        try:
            make_entry(root, entry, copy)
        except Overtaken as error:
            notes.append(Change("skip", entry.source, f"{error}; run again"))
        else:
            added.append(entry)

    for name in folders:
        with suppress(OSError):  # it still holds something
            (root / name).rmdir()
    folders = [name for name in folders if (root / name).exists()]
    labels = {name: label for name, label in record.labels.items() if (root / name).exists()}
    write_record(root, record._replace(files=sorted(kept + added), folders=folders, labels=labels))
    return _changes(root, notes, removed, added)


def make_entry(root: Path, entry: LinkEntry, copy: bool) -> None:
    """Make a link or a copy, and never in place of another file."""
    path = entry.path(root)
    (root / entry.folder).mkdir(exist_ok=True)
    _check_free(path)
    if not copy:
        os.symlink(entry.source, path)
        return
    try:
        with replacing(path, sources=[entry.source], owned_like=entry.source) as draft:
            status = os.stat(entry.source)
            shutil.copyfile(entry.source, draft)
            if file_digest(draft) != entry.digest:
                raise Overtaken("it changed while it was being copied")
            os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))
            _check_free(path)
    except OutputError as error:
        if not _can_be_read(entry.source):
            raise Overtaken("it could no longer be read") from error
        raise


def _check_free(path: str) -> None:
    if os.path.lexists(path):
        raise Overtaken(f"another file has taken the name {path}")


def _can_be_read(path: str) -> bool:
    try:
        return bool(file_digest(path))
    except OSError:
        return False


def _changes(
    root: Path, notes: list[Change], removed: list[LinkEntry], added: list[LinkEntry]
) -> list[Change]:
    return [
        *notes,
        *(Change("remove", entry.path(root), entry.source) for entry in removed),
        *(Change("add", entry.path(root), entry.source) for entry in added),
    ]
