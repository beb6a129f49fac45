"""A row of the results table, and what it may take away of an earlier run's tags."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from scenesig.labels.answers import Answer, only, parse_answers, revision_of, split_cell
from scenesig.labels.decisions import supersedes
from scenesig.labels.identity import file_part, is_same_picture
from scenesig.labels.names import DEFAULT_GROUP, EXAMPLE, is_same_label, label_key
from scenesig.learning.verdicts import NO_FIT, Verdict

REPLACED = "another picture has taken its place at "
"""Starts the note of a row that has no path, and is followed by the path that it had."""

NOT_FOUND = "the photo was not found"
NOT_IN_RUN = "the photo was not in this run"
NOT_LEARNT = "this label cannot be learnt yet: the model has no such category"
MAY_ALSO_BE = "it may also be "
"""Starts the note of a row that has further tags which are unsure, and is followed by them."""


@dataclass(frozen=True)
class Basis:
    """What a run knew, from which the writers tell what its rows may take away.

    Attributes
    ----------
    taught
        The `label_key` of each category that it was taught, or told to drop.
    judged
        Those of them that it could rule out for a picture.
    dropped
        Those that it was told to drop, with their corrections.
    fallback_reason
        Why a weaker descriptor stood in for the default, if one did.
    """

    taught: frozenset[str] | None = None  # None for a hand-made row, which overrules any label
    judged: frozenset[str] = frozenset()
    dropped: frozenset[str] = frozenset()
    fallback_reason: str = ""
    withdrawn: Mapping[tuple[str, str], int] = field(default_factory=dict)
    present_ids: Mapping[str, str] = field(default_factory=dict)


class _Cells(NamedTuple):
    path: str
    label: str
    predicted: str
    confidence: float | None
    status: Literal["ok", "unsure", "none", "skipped"]
    decided_by: str
    note: str
    also: str = ""
    group: str = DEFAULT_GROUP
    content_id: str = ""
    label_was: str = ""
    also_was: str = ""
    answers: str = ""
    revision: int = 0


class Row(_Cells):
    """One image's result: a named tuple of the results table's columns.

    `label` is its best tag, and `also` has its other `ok` tags, joined by semicolons. With the
    status `none`, no category fits, and `label` is empty. The fields after `also` let a later run
    tell what a person has changed, and of which picture.

    A row from a run also knows what that run was taught, and takes no other tag or link away.
    """

    basis = Basis()

    def tags(self) -> list[str]:
        """Return the tags that are `ok`, the best first."""
        return [self.label, *split_cell(self.also)] if self.status == "ok" and self.label else []

    def verdict(self) -> Verdict:
        """Return what it shows of a guess, which is only the name of each further sure tag."""
        chance = self.confidence or 0.0
        if self.status == "none":
            return Verdict(self.predicted, chance, NO_FIT)
        doubt = "" if self.status == "ok" else self.note.partition(f"; {MAY_ALSO_BE}")[0]
        others = [Verdict(tag, chance, "") for tag in self.tags()[1:]]
        return Verdict.of([Verdict(self.label, chance, doubt), *others], self.predicted)

    def has_doubt(self) -> bool:
        """Tell whether some tag of it is unsure."""
        return self.status == "unsure" or MAY_ALSO_BE in self.note

    def corrections(self) -> list[Answer]:
        """Return a person's answers. A row with only a revision gives its label, and no other."""
        if self.answers or not self.revision:
            return parse_answers(self.answers)
        return only(self.label, self.revision)

    def revision_of(self, label: str) -> int:
        """Return the revision of a person's yes or no to a tag; 0 if there is none."""
        return revision_of(label, self.corrections()) if self.revision else 0

    def has(self, label: str) -> bool:
        return any(is_same_label(label, tag) for tag in self.tags())

    def _replace(self, **cells: Any) -> Self:
        return super()._replace(**cells).resting_on(self.basis)

    def resting_on(self, basis: Basis) -> Self:
        self.basis = basis
        return self

    def is_of(self, content_id: str) -> bool:
        """Tell whether an id, which may be an earlier one or unknown, is of this row's picture."""
        present = self.basis.present_ids.get(content_id, content_id)
        return not (present and self.content_id) or is_same_picture(present, self.content_id)

    def knows(self, label: str) -> bool:
        """Tell whether the run could have given this label."""
        taught = self.basis.taught
        return taught is None or label_key(label) in taught or self.has(label)

    def overrules(self, label: str, revision: int) -> bool:
        """Tell whether this row takes the place of a tag or an answer that an earlier run wrote."""
        if label_key(label) in self.basis.dropped:
            return True
        if revision:
            withdrawn = self.basis.withdrawn.get((file_part(self.content_id), label_key(label)), 0)
            return supersedes(max(self.revision_of(label), withdrawn), revision)
        is_example_of_none = self.decided_by == EXAMPLE and not self.label
        if self.basis.taught is None or self.revision_of(label) or is_example_of_none:
            return self.knows(label)
        return self.has(label) or label_key(label) in self.basis.judged
