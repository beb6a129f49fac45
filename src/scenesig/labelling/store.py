"""What a person can do to answers and tags. Every action is one step, which can be undone."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from scenesig.errors import InputError
from scenesig.labelling.journal import FORMER, Journal, NoteKey
from scenesig.labelling.journalled_table import JournalledTable
from scenesig.labels.answers import Answer, revision_of
from scenesig.labels.editable_table import Entry
from scenesig.labels.names import is_same_label, label_key, tidy_label
from scenesig.learning.head import is_none

LONGEST_NAME = 100
ANSWER = "answer"

Values = dict[NoteKey, Any]  # notes, and under `ANSWER` a yes or a no; None takes one away
Action = dict[NoteKey, tuple[Any, Any]]  # each value before and after


class LabelStore(JournalledTable):
    """A photo has at most one answer for each tag.

    Attributes
    ----------
    identify
        Gives the content ids of files.
    said_elsewhere
        Gives what has been decided of a file in other places, which a new answer is to outrank.
    """

    identify: Callable[[list[str]], dict[str, str]] = staticmethod(lambda paths: {})
    said_elsewhere: Callable[[str], list[Answer]] = staticmethod(lambda path: [])

    def current(self) -> tuple[dict[str, Entry], Values]:
        """Return the entries that have answers, the earliest first; and the notes."""
        with self._up_to_date() as journal:
            entries = sorted(journal.entries.items(), key=lambda pair: pair[1].serial)
            return {path: x for path, x in entries if x.answers}, dict(journal.notes)

    def refresh(self) -> int:
        """Take in any other program's changes, and return the `version`."""
        with self._up_to_date():
            return self.version

    def last_written(self) -> dict[str, str]:
        with self._up_to_date() as journal:
            return journal.last_written

    def note_written(self, choices: Mapping[str, str]) -> None:
        with self._changing() as journal:
            journal.last_written |= choices

    def forget_former_tags(self) -> None:
        with self._changing() as journal:
            journal.notes = {key: x for key, x in journal.notes.items() if key[0] != FORMER}

    def answer(
        self,
        tag: str,
        answers: Mapping[str, bool | None],
        notes: Values | None = None,
        *,
        may_replace: bool = True,
        unlearnt: Iterable[str] = (),
    ) -> Action:
        """Say yes or no for some files, or take an answer back.

        Unless it `may_replace`, a file keeps an answer that it was given meanwhile. The `unlearnt`
        keep theirs without being learnt from.
        """
        with self._changing() as journal:
            values = {(ANSWER, tag, path): x for path, x in answers.items()}
            values = {x: y for x, y in values.items() if may_replace or _value(journal, x) is None}
            were_learnt = {
                x for x in answers if (y := journal.entries.get(x)) and y.answers and y.teaches
            }
            action = self._set(journal, values | (notes or {}))
            unlearnt = set(unlearnt) - were_learnt
            for _, _, path in (key for key in action if key[0] == ANSWER):
                journal.entries[path] = journal.entries[path]._replace(teaches=path not in unlearnt)
            return action

    def rename(self, old: str, new: str | None) -> Action:
        """Move a tag's answers and notes to another name, which may be a tag; or drop them."""
        with self._changing() as journal:
            keys = [
                (ANSWER, x.label, path) for path, y in journal.entries.items() for x in y.answers
            ]
            keys = [
                x for x in [*keys, *journal.notes] if is_same_label(x[1], old) and x[0] != FORMER
            ]
            if not keys:
                raise InputError(f"there is no longer a tag {old}")
            values: Values = dict.fromkeys(keys)
            for kind, _, path in keys if new else ():
                assert new
                own, other = (_value(journal, (kind, name, path)) for name in (old, new))
                values[kind, new, path] = other or own  # in a merger, a yes to either is a yes
            if not is_same_label(old, new or ""):
                values[FORMER, old, ""] = True
            return self._set(journal, values)

    def undo(self, action: Action) -> Action:
        """Take an action back, but for the values that have been changed again since."""
        with self._changing() as journal:
            values = {x: old for x, (old, new) in action.items() if _exact(journal, x) == new}
            return self._set(journal, values)

    def _set(self, journal: Journal, values: Values) -> Action:
        action = {
            x: (_exact(journal, x), new) for x, new in values.items() if _exact(journal, x) != new
        }
        paths = {path for kind, _, path in action if kind == ANSWER}
        ids = self.identify([x for x in paths if not journal.entries.get(x, Entry()).content_id])
        serial = journal.last_serial() + 1
        entries = {path: journal.entries.get(path, Entry()) for path in paths}
        # Removals come first, as a new spelling of a tag replaces the old one.
        for (kind, tag, path), (_, new) in sorted(
            action.items(), key=lambda x: x[1][1] is not None
        ):
            if kind == ANSWER:
                answers = self._with_answer(entries[path].answers, tag, new, path)
                entries[path] = entries[path]._replace(answers=answers, serial=serial)
        journal.entries |= {
            x: y._replace(content_id=ids.get(x, y.content_id)) for x, y in entries.items()
        }
        notes = journal.notes | {x: new for x, (_, new) in action.items() if x[0] != ANSWER}
        journal.notes = {key: value for key, value in notes.items() if value is not None}
        return action

    def _with_answer(
        self, answers: tuple[Answer, ...], tag: str, is_yes: bool | None, path: str
    ) -> tuple[Answer, ...]:
        others = [x for x in answers if not is_same_label(x.label, tag)]
        if is_yes is None:
            return tuple(others)
        elsewhere = self.said_elsewhere(path)
        latest = max(revision_of(tag, answers), revision_of(tag, elsewhere))
        new = Answer(tag, is_yes, latest + 1 if latest or elsewhere else 0)
        return tuple(sorted([*others, new], key=lambda x: (not x.is_yes, is_none(x.label))))


def _value(journal: Journal, key: NoteKey) -> Any:
    """Return a note, or an answer under any spelling of its tag."""
    kind, tag, path = key
    if kind != ANSWER:
        return journal.notes.get(key)
    answers = journal.entries.get(path, Entry()).answers
    return next((x.is_yes for x in answers if is_same_label(x.label, tag)), None)


def _exact(journal: Journal, key: NoteKey) -> Any:
    kind, tag, path = key
    labels = (x.label for x in journal.entries.get(path, Entry()).answers)
    return _value(journal, key) if kind != ANSWER or tag in labels else None


def checked_name(name: str, tags: Iterable[str]) -> str:
    """Return a new tag's name, or the spelling that it already has among `tags`."""
    name = tidy_label(name)
    is_printable = not any(unicodedata.category(x) in ("Cc", "Cs") for x in name)
    if not (0 < len(name) <= LONGEST_NAME and is_printable):
        raise InputError(f"a tag's name takes 1 to {LONGEST_NAME} printable characters")
    if is_none(name):
        raise InputError(f"{name} means no tag at all; choose another name")
    return next((known for known in tags if label_key(known) == label_key(name)), name)
