"""The user's labels. The table on disk is the truth, except for what the journal shows it lacks."""

import os
import threading
import time
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock

from scenesig.errors import InputError, OutputError
from scenesig.files.stamps import current_stamp
from scenesig.labelling.audit import Audit
from scenesig.labelling.journal import Changes, Journal, journal_path
from scenesig.labels.decisions import Decision
from scenesig.labels.editable_table import EditableTable
from scenesig.labels.names import label_key, tidy_label
from scenesig.learning.head import is_none
from scenesig.paths import StrPath

LONGEST_NAME = 100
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


@dataclass(frozen=True)
class Action:
    """What one action changed, which is all that it takes to undo it."""

    changes: Changes
    created: tuple[str, ...]
    dropped: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.changes or self.created or self.dropped)


class LabelStore:
    """Each action is on disk when its method returns: in the table, or else in the journal.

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

    def categories(self) -> dict[str, int]:
        """Return the size of each category, in an order that lasts."""
        with self._up_to_date():
            counts = self._labels().counts()
            return {name: counts[name] for name in self._journal.order if name in counts}

    def passed(self) -> list[str]:
        """Return the files that are not to be suggested again."""
        with self._up_to_date():
            return self._journal.passed

    def pass_over(self, paths: Iterable[str] | None) -> None:
        """Add to those files; with `None`, forget them all."""
        with self.noting() as journal:
            journal.passed = [] if paths is None else list(dict.fromkeys([*journal.passed, *paths]))

    def vouched(self) -> set[str]:
        """Return the files that still have the label which the user has checked."""
        with self._up_to_date():
            journal = self._journal
            return {path for path, x in journal.vouched.items() if journal.labels.get(path) == x}

    def vouch(self, labels: dict[str, str]) -> None:
        with self.noting() as journal:
            journal.vouched |= labels

    def audits(self) -> list[Audit]:
        with self._up_to_date():
            return self._journal.audits

    def last_written(self) -> dict[str, str]:
        with self._up_to_date():
            return self._journal.last_written

    @contextmanager
    def noting(self) -> Iterator[Journal]:
        """Yield the journal, for a change that concerns no label, and save it."""
        with self._up_to_date():
            yield self._journal
            self._keep(self._journal.labels, self._journal.unused)

    def confirm(
        self,
        labels: dict[str, str],
        seen: dict[str, str] | None = None,
        *,
        sure: Collection[str] = (),
    ) -> Action:
        """Label files from a view that may be out of date.

        No category but ``none`` is made. With `seen`, a file is left alone unless it still has
        that label. The labels of the files in `sure` only agree with a sure guess.
        """

        def plan(now: Labels) -> _Plan:
            known = now.counts()
            wanted = {p: _spelling(x, known) if is_none(x) else x for p, x in labels.items()}
            if gone := {x for x in wanted.values() if x and x not in known and not is_none(x)}:
                raise InputError(f"there is no longer a category {min(gone)}")
            is_as_seen = {x: seen is None or seen[x] == now.by_path.get(x, "") for x in labels}
            given = {path: label for path, label in wanted.items() if is_as_seen[path]}
            self._note_unlearnt(given, sure)
            return given, [], []

        return self._change(plan)

    def assign(self, labels: dict[str, str]) -> Action:
        """Label files by their real paths; an empty label clears one."""

        def plan(now: Labels) -> _Plan:
            names: dict[str, str] = {"": ""}
            for label in filter(None, dict.fromkeys(labels.values())):
                names[label] = _spelling(label, [*now.counts(), *names.values()])
            given = {path: names[label] for path, label in labels.items()}
            self._note_unlearnt(given, ())
            return given, [], []

        return self._change(plan)

    def create(self, name: str) -> Action:
        return self._change(lambda now: ({}, [_spelling(name, now.counts())], []))

    def rename(self, old: str, new: str) -> Action:
        """Rename a category; if there is one of the new name, merge them."""

        def plan(now: Labels) -> _Plan:
            if old not in now.counts():
                raise InputError(f"there is no longer a category {old}")
            name = _spelling(new, now.counts().keys() - {old})
            if name not in now.counts():  # it keeps the number key
                order = [x for x in self._journal.order if x != name]
                order.insert(order.index(old), name)
                self._journal.order = order
            return (
                {path: name for path, x in now.by_path.items() if x == old},
                [name],
                [old] * (name != old),
            )

        return self._change(plan)

    def delete(self, name: str) -> Action:
        """Drop a category, and clear its labels."""
        return self._change(
            lambda now: ({p: "" for p, x in now.by_path.items() if x == name}, [], [name])
        )

    def undo(self, action: Action) -> Action:
        """Take an action back, but for the labels that have been changed again since."""

        def plan(now: Labels) -> _Plan:
            changes = action.changes.items()
            labels = {
                p: before for p, (before, after) in changes if now.by_path.get(p, "") == after
            }
            return labels, list(action.dropped), list(action.created)

        return self._change(plan)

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
                table.save(table.unused, table.revision + 1)
                self._merge_table()

    def _note_unlearnt(self, given: dict[str, str], sure: Collection[str]) -> None:
        """A rename, an undo and a redo leave the marks as they are."""
        journal = self._journal
        changed = {path for path, x in given.items() if x and x != journal.labels.get(path)}
        journal.unlearnt = sorted(set(journal.unlearnt) - changed | changed.intersection(sure))

    def _change(self, plan: Callable[[Labels], "_Plan"]) -> Action:
        with self._up_to_date():
            before = self._labels()
            wanted, created, dropped = plan(before)
            changes = {
                p: (before.by_path.get(p, ""), x)
                for p, x in wanted.items()
                if before.by_path.get(p, "") != x
            }
            old = before.counts()
            categories = [name for name in [*old, *created] if name not in dropped]
            if changes or set(categories) != set(old):
                self._apply(changes, categories)
            new = self._labels().counts()
            return Action(changes, tuple(new.keys() - old), tuple(old.keys() - new))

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
        if self._journal.stamp != current_stamp(self.path):
            return False
        table = EditableTable(self.path, self.encoding)
        unlearnt = set(self._journal.unlearnt)
        for path, (_, label) in changes.items():
            table.set_label(path, label, ids.get(path, ""), teaches=path not in unlearnt)
        try:
            table.save(unused, revision)
        except OutputError as error:
            self.obstacle = str(error)
            return False
        self._journal.stamp = current_stamp(self.path)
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
            if self._journal_stamp != current_stamp(
                self._journal_path
            ):  # another page has the table too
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


_Plan = tuple[dict[str, str], list[str], list[str]]  # labels to set; categories to add, and drop


def _spelling(name: str, categories: Iterable[str]) -> str:
    name = tidy_label(name)
    if not 0 < len(name) <= LONGEST_NAME or any(
        unicodedata.category(c) in ("Cc", "Cs") for c in name
    ):
        raise InputError(f"a category's name takes 1 to {LONGEST_NAME} printable characters")
    return next((known for known in categories if label_key(known) == label_key(name)), name)


def _without_images(names: Iterable[str], labels: dict[str, str]) -> list[str]:
    used = set(map(label_key, set(labels.values())))
    return [name for name in dict.fromkeys(names) if label_key(name) not in used]
