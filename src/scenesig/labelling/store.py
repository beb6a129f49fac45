"""What the user can do to labels and categories, and how each action is undone."""

import unicodedata
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from scenesig.errors import InputError
from scenesig.labelling.audit import Audit
from scenesig.labelling.journal import Changes
from scenesig.labelling.journalled_table import JournalledTable, Labels
from scenesig.labels.names import label_key, tidy_label
from scenesig.learning.head import is_none

LONGEST_NAME = 100


@dataclass(frozen=True)
class Action:
    """What one action changed, which is all that it takes to undo it."""

    changes: Changes
    created: tuple[str, ...]
    dropped: tuple[str, ...]

    def __bool__(self) -> bool:
        return bool(self.changes or self.created or self.dropped)


class LabelStore(JournalledTable):
    """Each action is on disk when its method returns: in the table, or else in the journal."""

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

    def former_categories(self) -> set[str]:
        """Return those that were renamed, deleted or emptied on the page."""
        with self._up_to_date():
            journal = self._journal
            earlier = {old for changes in journal.history.values() for old, _ in changes.values()}
            return earlier - {"", *journal.labels.values()}

    def last_written(self) -> dict[str, str]:
        with self._up_to_date():
            return self._journal.last_written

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


_Plan = tuple[dict[str, str], list[str], list[str]]  # labels to set; categories to add, and drop


def _spelling(name: str, categories: Iterable[str]) -> str:
    name = tidy_label(name)
    if not 0 < len(name) <= LONGEST_NAME or any(
        unicodedata.category(c) in ("Cc", "Cs") for c in name
    ):
        raise InputError(f"a category's name takes 1 to {LONGEST_NAME} printable characters")
    return next((known for known in categories if label_key(known) == label_key(name)), name)
