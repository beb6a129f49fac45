"""The rows of a results table, in which a person's decisions outrank the model's guesses."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self

from scenesig.files.paths import real_path_finder
from scenesig.labels.decisions import Decision, Decisions, supersedes
from scenesig.labels.identity import file_part, is_same_picture
from scenesig.labels.names import DEFAULT_GROUP, EXAMPLE, USER, is_same_label, label_key
from scenesig.learning.head import is_none

REPLACED = "another picture has taken its place at "
"""Starts the note of a row that has no path, and is followed by the path that it had."""

NOT_FOUND = "the photo was not found"
NOT_IN_RUN = "the photo was not in this run"
NOT_LEARNT = "this label cannot be learnt yet: the model has no such category"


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
    group: str = DEFAULT_GROUP
    content_id: str = ""
    label_was: str = ""
    revision: int = 0


class Row(_Cells):
    """One image's result: a named tuple of the results table's columns.

    `confidence` is the chance that `predicted` is right. With the status `none`, no category fits,
    and `label` is empty. The fields after `note` let a later run tell what a person has changed,
    and of which picture.

    A row from a run also knows what that run was taught, and takes no other tag or link away.
    """

    basis = Basis()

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
        return taught is None or label_key(label) in taught or is_same_label(label, self.label)

    def overrules(self, label: str, revision: int) -> bool:
        """Tell whether this row takes the place of a label that an earlier run wrote."""
        if label_key(label) in self.basis.dropped:
            return True
        if revision:
            withdrawn = self.basis.withdrawn.get((file_part(self.content_id), label_key(label)), 0)
            # An untaught label's revisions are counted apart, so an equal one is not enough.
            least = revision if self.knows(label) or is_none(label) else revision + 1
            return supersedes(self.revision, least) or supersedes(withdrawn, revision)
        if self.basis.taught is None or self.decided_by in (USER, EXAMPLE):
            return self.knows(label)
        is_confirmed = self.status == "ok" and is_same_label(label, self.label)
        return is_confirmed or label_key(label) in self.basis.judged


def with_decisions(
    guesses: Iterable[Row],
    decisions: Decisions,
    categories: Collection[str],
    judged: Collection[str] = (),
    fallback_reason: str = "",
) -> Iterator[Row]:
    """Yield the rows with each person's label in place, and then every correction that had none.

    The model has these `categories`, of which it could rule out those that are `judged`.
    """
    dropped = frozenset(map(label_key, decisions.dropped)) - set(map(label_key, categories))
    basis = Basis(
        dropped.union(map(label_key, categories)),
        frozenset(map(label_key, judged)),
        dropped,
        fallback_reason,
        decisions.withdrawn,
        decisions.present_ids,
    )
    return (row.resting_on(basis) for row in _overlaid(guesses, decisions, categories))


def _overlaid(
    guesses: Iterable[Row], decisions: Decisions, categories: Collection[str]
) -> Iterator[Row]:
    everything = decisions.found + decisions.missing
    by_content = defaultdict[str, dict[str, Decision]](dict)  # and then by label
    by_file: dict[str, Decision] = {}
    real_path = real_path_finder()
    for decision in everything:
        if decision.content_id:
            by_content[file_part(decision.content_id)].setdefault(decision.label, decision)
        if decision.path:
            by_file[real_path(decision.path)] = decision
    found = set(decisions.found)
    written = set[tuple[str, str]]()

    for guess in guesses:
        row = guess if guess.group == decisions.group else guess._replace(group=decisions.group)
        at_path = by_file.get(real_path(guess.path)) if by_file else None
        of_copies = by_content.get(file_part(guess.content_id), {})
        if not (at_path or of_copies):
            yield row
            continue
        if guess.status == "skipped":
            chosen = at_path if at_path and at_path.is_correction else None
        elif len(of_copies) == 1:
            (chosen,) = of_copies.values()
        else:
            chosen = at_path if at_path in found else None
        if chosen:
            written.add((chosen.picture(), chosen.label))
            row = _decided(row, chosen, categories)
        yield row

    for decision in everything:
        if decision.is_correction and (decision.picture(), decision.label) not in written:
            written.add((decision.picture(), decision.label))
            path, note = decision.path, NOT_IN_RUN if decision in found else NOT_FOUND
            if decision not in found and os.path.isfile(path):
                path, note = "", REPLACED + path
            row = Row(path, "", "", None, "skipped", "", note, decisions.group)
            yield _decided(row, decision, categories)


def _decided(row: Row, decision: Decision, categories: Collection[str]) -> Row:
    label = "" if is_none(decision.label) else decision.label
    row = row._replace(
        label=label,
        label_was=label,
        decided_by=USER if decision.is_correction else EXAMPLE,
        revision=decision.revision,
    )
    if row.status == "skipped":
        return row._replace(content_id=decision.content_id)
    note = NOT_LEARNT if label and label not in categories else ""
    return row._replace(status="ok" if label else "none", note=note)
