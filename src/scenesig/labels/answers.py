"""A person's yes or no to one tag, and how several tags or answers stand in one cell."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from scenesig.labels.names import is_same_label, tidy_label
from scenesig.learning.head import NONE, is_none

_ANSWER = re.compile(r"(.+)=(yes|no)@([0-9]{1,9})")
_BETWEEN_LABELS = re.compile(r"[,;+&/|]| and ")
_LIST_MARKS = re.compile(r"[,;]")


class Answer(NamedTuple):
    """Yes to ``none`` means no to every tag that has no yes of the same or a later revision."""

    label: str
    is_yes: bool
    revision: int

    def rank(self) -> tuple[int, bool, bool, str]:
        """Return a key to sort by, under which tags that were given together keep their order."""
        return self.revision, not is_none(self.label), self.is_yes, self.label * (not self.is_yes)


def only(label: str, revision: int) -> list[Answer]:
    """Return what a correction meant when a photo had one label: that tag, and no other."""
    closed = Answer(NONE, True, revision)
    return [closed] if is_none(label or NONE) else [closed, Answer(label, True, revision)]


def revision_of(label: str, answers: Sequence[Answer]) -> int:
    """Return the revision of what standing answers say of a tag; 0 if they say nothing."""
    own = (x.revision for x in answers if is_same_label(x.label, label))
    return max(own, default=max((x.revision for x in answers if is_none(x.label)), default=0))


def join_cell(texts: Iterable[str]) -> str:
    """Join by semicolons. A text that holds one is quoted, as in CSV."""
    cell = io.StringIO()
    csv.writer(cell, delimiter=";", lineterminator="").writerow(texts)
    return cell.getvalue()


def split_cell(cell: str) -> list[str]:
    if not cell:
        return []
    texts = next(csv.reader([tidy_label(cell)], delimiter=";", skipinitialspace=True), [])
    return list(filter(None, map(tidy_label, texts)))


def spell_answers(answers: Iterable[Answer]) -> str:
    return join_cell(f"{x.label}={'yes' if x.is_yes else 'no'}@{x.revision}" for x in answers)


def parse_answers(cell: str) -> list[Answer]:
    """Raise `ValueError` for what `spell_answers` would not write."""
    matches = [_ANSWER.fullmatch(text) for text in split_cell(cell)]
    if not all(matches):
        raise ValueError(f"{cell!r} is not a list of answers")
    return [Answer(x[1], x[2] == "yes", int(x[3])) for x in matches if x]


def is_list(text: str) -> bool:
    """Tell whether a text may be several labels."""
    return bool(_BETWEEN_LABELS.search(text))


def typed_labels(text: str, is_known: Callable[[str], bool], *, may_be_new: bool) -> list[str]:
    """Return the labels that a person means by a text such as ``pets, snow``.

    A category's own name may hold a comma. So the text is several labels only if they are all
    known; or, if some `may_be_new`, if it is a list with one that is known.
    """
    if not (text := tidy_label(text)) or is_known(text):
        return [text] if text else []
    for marks, enough in [(_BETWEEN_LABELS, all), (_LIST_MARKS, any if may_be_new else all)]:
        parts = list(filter(None, map(tidy_label, marks.split(text))))
        if parts and enough(map(is_known, parts)):
            return parts
    return [text]
