"""The label table on disk, kept in step with its journal while other programs write it too."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from scenesig.errors import OutputError
from scenesig.files.paths import StrPath
from scenesig.files.stamps import current_stamp
from scenesig.labelling.journal import Journal, journal_path
from scenesig.labelling.merging import lacking_in, take_in
from scenesig.labels.decisions import Decision
from scenesig.labels.editable_table import EditableTable, TableChanged

QUIET_SECONDS = 2.0
"""A table that another program changed more recently than this may still be half written."""

_QUIET_SECONDS_IF_EMPTY = 60


class JournalledTable:
    """Whatever is changed inside `_changing` is on disk afterwards: in the table, or the journal.

    Attributes
    ----------
    obstacle
        Why the table lacks some answers for now, if it does.
    version
        It rises with every change.
    """

    def __init__(self, path: StrPath, encoding: str | None = None) -> None:
        self.path = Path(os.path.realpath(path))
        self.encoding = encoding
        self.obstacle = ""
        self.version = 0
        self._journal_path = journal_path(self.path)
        self._file_lock = FileLock(self._journal_path.with_suffix(".lock"))
        self._lock = threading.RLock()
        with self._file_lock:
            self._read_journal()
            if self._is_another_table():
                self._journal = Journal()
            self._synchronise()

    def follow_moves(self, locate: Callable[[list[Decision]], list[Decision | None]]) -> None:
        """Correct the paths of rows whose pictures have moved, or have been replaced."""
        with self._up_to_date():
            table = EditableTable(self.path, self.encoding)
            decisions = table.identified()
            taken = set(filter(os.path.isfile, table.entries()))
            places = {
                (old.path, old.content_id): new
                for old, new in zip(decisions, locate(decisions), strict=True)
                if new != old and (new or os.path.realpath(old.path) in taken)
            }
            if places:
                table.repoint(places)
                with suppress(TableChanged):  # the next start follows them
                    table.save()
                    for path, _ in places:
                        self._journal.entries.pop(os.path.realpath(path), None)
                    self._synchronise()

    @contextmanager
    def _up_to_date(self) -> Iterator[Journal]:
        with self._lock, self._file_lock:
            # Another page may have the table too.
            if self._journal_stamp != current_stamp(self._journal_path):
                self._read_journal()
            is_changed = self._journal.stamp != current_stamp(self.path)
            if self._has_settled() if is_changed else not self._journal.is_saved:
                self._synchronise()
            yield self._journal

    @contextmanager
    def _changing(self) -> Iterator[Journal]:
        with self._up_to_date() as journal:
            yield journal
            journal.is_saved = False
            if journal.stamp == current_stamp(self.path):
                self._synchronise()
            else:
                self._keep()

    def _synchronise(self) -> None:
        """Take in what the table says, and give it what it lacks."""
        journal = self._journal
        table = EditableTable(self.path, self.encoding)
        self.encoding = table.code_page
        stamp = table.stamp()
        if stamp is None or stamp != journal.stamp:
            take_in(table, journal)
        journal.stamp, journal.is_saved = stamp, False
        lacking = lacking_in(table, journal)
        for path, entry in lacking.items():
            table.put(path, entry)
        try:
            if lacking:
                table.save()
                journal.stamp = table.stamp()
            journal.is_saved = True
        except OutputError as error:
            self.obstacle = str(error)
        except TableChanged:
            journal.stamp = None
        self._keep()

    def _keep(self) -> None:
        self._journal.write(self._journal_path)
        self._journal_stamp = current_stamp(self._journal_path)
        self.version += 1
        if self._journal.is_saved:
            self.obstacle = ""
        elif not self.obstacle:
            self.obstacle = f"another program is writing {self.path}"

    def _read_journal(self) -> None:
        self._journal_stamp = current_stamp(self._journal_path)
        self._journal = Journal.read(self._journal_path, self.path, self.encoding)
        self.version += 1

    def _has_settled(self) -> bool:
        """A program may empty the table, or move it away, before it writes the new one."""
        status = (self.path if self.path.exists() else self.path.parent).stat()
        is_empty = not (self.path.exists() and status.st_size)
        quiet = _QUIET_SECONDS_IF_EMPTY if is_empty else QUIET_SECONDS
        return abs(time.time() - status.st_mtime) >= quiet

    def _is_another_table(self) -> bool:
        """Tell a fresh start under the same name from an older copy, which shares some photo."""
        if self._journal.stamp == current_stamp(self.path):
            return False
        return (
            EditableTable(self.path, self.encoding)
            .entries()
            .keys()
            .isdisjoint(self._journal.entries)
        )
