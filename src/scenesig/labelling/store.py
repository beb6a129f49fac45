"""The user's labels. The table on disk is the truth, and is read again before every change."""

import hashlib
import os
import threading
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import platformdirs
from filelock import FileLock

from scenesig.errors import InputError
from scenesig.files.stamps import stamp_of
from scenesig.labels.decisions import Decision
from scenesig.labels.editable_table import EditableTable
from scenesig.labels.names import label_key, tidy_label
from scenesig.paths import StrPath

LONGEST_NAME = 100

Changes = dict[str, tuple[str, str]]  # for each file, its label before and after


@dataclass(frozen=True)
class Labels:
    """The labels at one moment."""

    by_path: dict[str, str]
    unused: tuple[str, ...] = ()  # categories with no image yet

    def counts(self) -> dict[str, int]:
        """Return the categories in the order in which they first occur, and their sizes."""
        return dict(Counter(self.by_path.values())) | dict.fromkeys(self.unused, 0)


@dataclass(frozen=True)
class Action:
    """What one action changed, which is all that it takes to undo it."""

    changes: Changes
    created: tuple[str, ...]
    dropped: tuple[str, ...]


class LabelStore:
    """Each action is on disk when its method returns. `identify` gives files' content ids."""

    def __init__(self, path: StrPath, encoding: str | None = None) -> None:
        self.encoding = encoding
        self.identify: Callable[[list[str]], dict[str, str]] = lambda paths: {}
        self.path = Path(os.path.realpath(path))
        self.restored = 0  # labels that a spreadsheet overwrote, and that were put back
        locks = platformdirs.user_state_path("scenesig", ensure_exists=True)
        name = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
        self._file_lock = FileLock(locks / f"labels-{name}.lock")
        self._lock = threading.Lock()
        self._stamp: str | None = None
        self._labels = Labels({})
        self._revision = 0
        self._history: dict[int, Changes] = {}  # what each of our revisions changed
        self.current()

    def current(self) -> Labels:
        with self._up_to_date():
            return self._labels

    def assign(self, labels: dict[str, str]) -> Action:
        """Label files by their real paths; an empty label clears one."""

        def plan(now: Labels) -> _Plan:
            names: dict[str, str] = {"": ""}
            for label in filter(None, dict.fromkeys(labels.values())):
                names[label] = _spelling(label, [*now.counts(), *names.values()])
            return {path: names[label] for path, label in labels.items()}, [], []

        return self._change(plan)

    def create(self, name: str) -> Action:
        return self._change(lambda now: ({}, [_spelling(name, now.counts())], []))

    def rename(self, old: str, new: str) -> Action:
        """Rename a category; if there is one of the new name, merge them."""

        def plan(now: Labels) -> _Plan:
            if old not in now.counts():
                raise InputError(f"there is no longer a category {old}")
            name = _spelling(new, now.counts().keys() - {old})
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
                self._load()

    def _change(self, plan: Callable[[Labels], "_Plan"]) -> Action:
        with self._up_to_date():
            before = self._labels
            wanted, created, dropped = plan(before)
            changes = {
                p: (before.by_path.get(p, ""), x)
                for p, x in wanted.items()
                if before.by_path.get(p, "") != x
            }
            self._write(
                changes, [name for name in [*before.counts(), *created] if name not in dropped]
            )
            old = before.counts()
            new = self._labels.counts()
            return Action(changes, tuple(new.keys() - old), tuple(old.keys() - new))

    def _write(self, changes: Changes, categories: list[str]) -> None:
        table = EditableTable(self.path, self.encoding)
        ids = self.identify([path for path, (_, label) in changes.items() if label])
        for path, (_, label) in changes.items():
            table.set_label(path, label, ids.get(path, ""))
        after = self._labels.by_path | {path: label for path, (_, label) in changes.items()}
        used = set(map(label_key, set(after.values())))
        revision = max([table.revision, *self._history]) + 1
        unused = [name for name in dict.fromkeys(categories) if label_key(name) not in used]
        table.save(unused, revision)
        self._history[revision] = changes
        self._load()

    @contextmanager
    def _up_to_date(self) -> Iterator[None]:
        with self._lock, self._file_lock:
            if self._stamp != self._stamp_now():
                ours = self._labels
                self._load()
                missed = [x for revision, x in self._history.items() if revision > self._revision]
                if lost := _overwritten(ours.by_path, missed, self._labels.by_path):
                    self._write(lost, list(self._labels.counts()))
                    self.restored += len(lost)
            yield

    def _load(self) -> None:
        stamp = self._stamp_now()
        table = EditableTable(self.path, self.encoding)
        spellings: dict[str, str] = {}
        rows = {path: spellings.setdefault(label_key(x), x) for path, x in table.labels().items()}
        unused = tuple(
            dict.fromkeys(name for name in table.unused if label_key(name) not in spellings)
        )
        self._stamp = stamp
        self.encoding = table.code_page
        self._labels = Labels({p: x for p, x in rows.items() if x}, unused)
        self._revision = table.revision

    def _stamp_now(self) -> str:
        return stamp_of(self.path.stat()) if self.path.exists() else ""


_Plan = tuple[dict[str, str], list[str], list[str]]  # labels to set; categories to add, and drop


def _spelling(name: str, categories: Iterable[str]) -> str:
    name = tidy_label(name)
    if not 0 < len(name) <= LONGEST_NAME or any(
        unicodedata.category(c) in ("Cc", "Cs") for c in name
    ):
        raise InputError(f"a category's name takes 1 to {LONGEST_NAME} printable characters")
    return next((known for known in categories if label_key(known) == label_key(name)), name)


def _overwritten(ours: dict[str, str], missed: list[Changes], theirs: dict[str, str]) -> Changes:
    """Return our changes that a spreadsheet undid by saving the older table that it had open.

    Where it has an edit of its own, that stands.
    """
    return {
        path: (before, ours.get(path, ""))
        for changes in missed
        for path, (before, _) in changes.items()
        if theirs.get(path, "") == before != ours.get(path, "")
    }
