"""The label table on disk, into which the journal replays any changes that it lacks."""

import os
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from scenesig.errors import OutputError
from scenesig.files.paths import StrPath
from scenesig.files.stamps import current_stamp
from scenesig.labelling.journal import Changes, Journal, journal_path
from scenesig.labels.decisions import Decision
from scenesig.labels.editable_table import EditableTable, TableChanged
from scenesig.labels.names import label_key

QUIET_SECONDS = 2.0
"""A table that another program changed more recently than this may still be half written."""

_QUIET_SECONDS_IF_EMPTY = 60


@dataclass(frozen=True)
class Labels:
    """The labels at one moment."""

    by_path: dict[str, str]
    unused: tuple[str, ...] = ()  # categories with no image yet
    unlearnt: frozenset[str] = field(default=frozenset(), compare=False)

    def to_learn(self) -> dict[str, str]:
        return {path: label for path, label in self.by_path.items() if path not in self.unlearnt}

    def counts(self) -> dict[str, int]:
        """Return the categories in the order in which they first occur, and their sizes."""
        return dict(Counter(self.by_path.values())) | dict.fromkeys(self.unused, 0)


class JournalledTable:
    """A label table that other programs write too, kept in step with its journal.

    Attributes
    ----------
    identify
        Gives the content ids of files.
    restored
        How many labels a spreadsheet has overwritten, which were put back.
    obstacle
        Why the table lacks some labels for now, if it does.
    """

    def __init__(self, path: StrPath, encoding: str | None = None) -> None:
        self.path = Path(os.path.realpath(path))
        self.encoding = encoding
        self.identify: Callable[[list[str]], dict[str, str]] = lambda paths: {}
        self.restored = 0
        self.obstacle = ""
        self._journal_path = journal_path(self.path)
        self._file_lock = FileLock(self._journal_path.with_suffix(".lock"))
        self._lock = threading.Lock()
        self._revision = 0
        with self._file_lock:
            self._journal = Journal.read(self._journal_path)
            self._journal_stamp = current_stamp(self._journal_path)
            if self._is_another_table():
                self._journal = Journal()
            self._merge_table()

    def current(self) -> Labels:
        with self._up_to_date():
            return self._labels()

    @contextmanager
    def noting(self) -> Iterator[Journal]:
        """Yield the journal, for a change that concerns no label, and save it."""
        with self._up_to_date():
            yield self._journal
            self._keep(self._journal.labels, self._journal.unused)

    def follow_moves(self, locate: Callable[[list[Decision]], list[Decision | None]]) -> None:
        """Correct the paths of rows whose pictures have moved, or have been replaced."""
        with self._up_to_date():
            table = EditableTable(self.path, self.encoding)
            decisions = table.identified()
            taken = set(filter(os.path.isfile, table.labels()))
            places = {
                (old.path, old.content_id): new
                for old, new in zip(decisions, locate(decisions), strict=True)
                if new != old and (new or os.path.realpath(old.path) in taken)
            }
            if places:
                table.repoint(places)
                with suppress(TableChanged):  # the next start follows them
                    table.save(table.unused, table.revision + 1)
                    self._merge_table()

    def _apply(self, changes: Changes, categories: list[str]) -> None:
        journal = self._journal
        after = journal.labels | {path: label for path, (_, label) in changes.items()}
        unused = _without_images(categories, after)
        revision = self._next_revision()
        is_writable = journal.is_saved and journal.stamp == current_stamp(self.path)
        journal.is_saved = is_writable and self._write(changes, unused, revision)
        journal.history[revision] = changes
        self._keep(after, unused)

    def _merge_table(self) -> None:
        """Take in what the table says, and give it what it lacks."""
        journal = self._journal
        stamp = current_stamp(self.path)
        table = EditableTable(self.path, self.encoding)
        self.encoding = table.code_page
        self._revision = table.revision
        spellings: dict[str, str] = {}
        theirs = {path: spellings.setdefault(label_key(x), x) for path, x in table.labels().items()}
        if not journal.history:
            journal.first_rows = list(theirs)
        lacking = journal.lacking_in(theirs, table.revision)
        labels = theirs | {path: label for path, (_, label) in lacking.items()}
        is_older = table.revision < max(journal.history, default=0)
        unused = _without_images(journal.unused if is_older else table.unused, labels)
        journal.stamp = stamp
        stated = {path for path, label in theirs.items() if label and path not in lacking}
        journal.unlearnt = sorted(set(journal.unlearnt) - stated | table.unlearnt() & stated)
        if journal.is_saved:
            self.restored += len(lacking)
        journal.is_saved = True
        if lacking or (is_older and unused != table.unused):
            revision = self._next_revision()
            journal.is_saved = self._write(lacking, unused, revision)
            if journal.is_saved:
                journal.history[revision] = lacking
        self._keep(labels, unused)

    def _write(self, changes: Changes, unused: list[str], revision: int) -> bool:
        """Tell whether the table could be written. Another program may have locked it."""
        ids = self.identify([path for path, (_, label) in changes.items() if label])
        table = EditableTable(self.path, self.encoding)
        if self._journal.stamp != current_stamp(self.path):
            return False
        unlearnt = set(self._journal.unlearnt)
        for path, (_, label) in changes.items():
            table.set_label(path, label, ids.get(path, ""), teaches=path not in unlearnt)
        try:
            table.save(unused, revision)
        except OutputError as error:
            self.obstacle = str(error)
            return False
        except TableChanged:
            return False
        self._journal.stamp = table.stamp()
        return True

    def _keep(self, labels: dict[str, str], unused: list[str]) -> None:
        journal = self._journal
        journal.labels = {path: label for path, label in labels.items() if label}
        journal.unused = unused
        journal.order = list(dict.fromkeys([*journal.order, *journal.labels.values(), *unused]))
        journal.write(self._journal_path)
        self._journal_stamp = current_stamp(self._journal_path)
        if journal.is_saved:
            self.obstacle = ""
        elif not self.obstacle:
            self.obstacle = f"another program is writing {self.path}"

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock, self._file_lock:
            # Another page may have the table too.
            if self._journal_stamp != current_stamp(self._journal_path):
                self._journal = Journal.read(self._journal_path)
            is_changed = self._journal.stamp != current_stamp(self.path)
            if self._has_settled() if is_changed else not self._journal.is_saved:
                self._merge_table()
            yield

    def _has_settled(self) -> bool:
        """A program may empty the table, or move it away, before it writes the new one."""
        status = (self.path if self.path.exists() else self.path.parent).stat()
        is_empty = not (self.path.exists() and status.st_size)
        quiet = _QUIET_SECONDS_IF_EMPTY if is_empty else QUIET_SECONDS
        return abs(time.time() - status.st_mtime) >= quiet

    def _is_another_table(self) -> bool:
        """Tell a fresh start under the same name from a copy that is older than all our changes."""
        if self._journal.stamp == current_stamp(self.path):
            return False
        table = EditableTable(self.path, self.encoding)
        return not table.revision and table.labels().keys().isdisjoint(self._journal.first_rows)

    def _labels(self) -> Labels:
        journal = self._journal
        return Labels(journal.labels, tuple(journal.unused), frozenset(journal.unlearnt))

    def _next_revision(self) -> int:
        return max([self._revision, *self._journal.history]) + 1


def _without_images(names: Iterable[str], labels: dict[str, str]) -> list[str]:
    used = set(map(label_key, set(labels.values())))
    return [name for name in dict.fromkeys(names) if label_key(name) not in used]
