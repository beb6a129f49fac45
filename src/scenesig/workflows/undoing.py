"""The job of `undo`: taking back an archive's last run, and leaving what a person did since."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from scenesig.archive.history import logs_of
from scenesig.archive.place import DECISIONS, SEEN, Archive, followed
from scenesig.archive.state import State
from scenesig.catalogues.changes import Change
from scenesig.catalogues.darktable import Library
from scenesig.catalogues.undoing import undo_links, undo_sidecar
from scenesig.errors import InputError
from scenesig.files.atomic import swap_content, temporary_name
from scenesig.files.link_record import RECORD_NAME
from scenesig.files.paths import StrPath
from scenesig.files.undo_log import Entry, Kind, content_before, content_of, digest_of, read_log
from scenesig.labels.decision_table import COLUMNS, decision_rows, read_decisions
from scenesig.labels.names import DEFAULT_GROUP
from scenesig.labels.table import read_label_table
from scenesig.outputs import write_table


@dataclass
class Undone:
    """What `undo` did.

    Attributes
    ----------
    time
        When the run was that it took back.
    changes
        Under ``Sidecars``, ``Links`` and ``State``.
    remaining
        How many earlier runs can still be taken back.
    """

    folder: Path
    time: datetime
    changes: dict[str, list[Change]] = field(default_factory=dict)
    remaining: int = 0


def undo(folder: StrPath, *, state: StrPath | None = None) -> Undone:
    """Take back the tags, links, settings and results of the last `update` that changed any.

    Call it again for the one before. Whatever a person has changed since stays.
    """
    archive = Archive.around(folder, state)
    if not archive.state.is_dir():
        raise InputError(f"{folder} is in no archive, so there is nothing to undo")
    with archive.turn():
        stored = State(archive)
        if not (logs := logs_of(archive)):
            raise InputError(f"{stored.archive.folder} has no run left to undo")
        time = datetime.fromtimestamp(logs[-1].stat().st_mtime)
        changes = _Undoing(stored).take_back(logs[-1])
        stored.path(SEEN).unlink(missing_ok=True)
        logs[-1].unlink()  # last, so that an undo which is stopped can be run again
        return Undone(stored.archive.folder, time, changes, len(logs) - 1)


class _Undoing:
    def __init__(self, state: State) -> None:
        self._state = state
        self._group = state.learnt.group or state.settings.group or DEFAULT_GROUP
        self._categories = state.learnt.categories
        self._decisions = state.decisions
        self._darktable = Library()
        self._changes: dict[str, list[Change]] = {}
        self._altered = set[str]()  # the sidecars and folders of links that a person has changed
        self._link_records = set[str]()

    def take_back(self, log: Path) -> dict[str, list[Change]]:
        start, entries = read_log(log)
        moved = {offset: self._in_todays_place(x, start, log) for offset, x in entries.items()}
        with log.open("rb") as stream:
            for offset, entry in reversed(moved.items()):
                self._undo(entry, content_before(entry, offset, stream))
        return self._changes

    def _in_todays_place(self, entry: Entry, start: Entry, log: Path) -> Entry:
        """The log travels with the archive, so it is not trusted to name any other file."""
        archive = self._state.archive
        old, new = (
            (start.details, archive.state)
            if entry.kind is Kind.STATE
            else (start.path, archive.folder)
        )
        path = Path(os.path.normpath(followed(entry.path, old, new)))
        is_ours = {
            Kind.STATE: path.is_relative_to(archive.state),
            Kind.SIDECAR: path.is_relative_to(archive.folder) and path.suffix.lower() == ".xmp",
            Kind.LINKS: path.name == RECORD_NAME,
        }
        if not is_ours.get(entry.kind):
            raise InputError(f"{log} is damaged: {path} is no file of this archive")
        is_photo = entry.kind is Kind.SIDECAR
        details = followed(entry.details, old, new) if is_photo else entry.details
        return entry._replace(path=str(path), details=details)

    def _undo(self, entry: Entry, before: bytes | None) -> None:
        if entry.kind is Kind.STATE:
            is_of_decisions = entry.path == str(self._state.path(DECISIONS))
            content = self._with_endangered(before) if is_of_decisions else before
            self._note("State", _undo_file(entry, content))
        elif entry.kind is Kind.SIDECAR:
            with self._costing_only(entry.path):
                if digest_of(content_of(entry.path)) not in (entry.before, entry.after):
                    self._altered.add(entry.path)
                taught = self._group, self._categories
                self._note("Sidecars", undo_sidecar(entry, before, *taught, self._darktable))
        elif entry.path not in self._link_records:  # the earlier entry is only the run's plan
            self._link_records.add(entry.path)
            if not os.path.exists(entry.path):
                self._altered.add(os.path.dirname(entry.path))
            self._note("Links", undo_links(entry, before))

    def _with_endangered(self, table: bytes | None) -> bytes | None:
        """Add to the earlier decisions those that their sidecar or links may no longer show."""
        endangered = [x for x in self._decisions if x.is_correction and x.source in self._altered]
        with temporary_name(self._state.archive.state, ".csv") as draft:
            earlier = []
            if table and endangered:
                draft.write_bytes(table)
                earlier = read_decisions(read_label_table(draft, self._state.settings.encoding))
            known = {(x.picture(), x.answer()) for x in earlier}
            lacking = [x for x in endangered if (x.picture(), x.answer()) not in known]
            if not lacking:
                return table
            write_table(
                decision_rows(earlier + lacking, (), str(draft)), draft, COLUMNS, force=True
            )
            return draft.read_bytes()

    def _note(self, title: str, changes: list[Change]) -> None:
        self._changes.setdefault(title, []).extend(changes)

    @contextmanager
    def _costing_only(self, sidecar: str) -> Iterator[None]:
        """One that cannot be read is left. A full disk stops the undo, to be run again."""
        try:
            yield
        except ValueError as error:
            self._note("Sidecars", [Change("skip", sidecar, f"left as it is: {error}")])


def _undo_file(entry: Entry, before: bytes | None) -> list[Change]:
    now = content_of(entry.path)
    if now == before:
        return []
    if digest_of(now) not in ("", entry.after):
        return [Change("keep", entry.path, "it has been edited since, so it stays as it is")]
    os.makedirs(os.path.dirname(entry.path), exist_ok=True)
    swap_content(entry.path, before, now, mode=entry.mode)
    return [Change("remove" if before is None else "update", entry.path, "as it was before")]
