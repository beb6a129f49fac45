"""The rows of a results table, in which a person's decisions outrank the model's guesses."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Literal, NamedTuple

from scenesig.labels.decisions import Decision, Decisions
from scenesig.labels.identity import file_part
from scenesig.labels.names import DEFAULT_GROUP, EXAMPLE, USER
from scenesig.learning.head import is_none
from scenesig.paths import real_path_finder

REPLACED = "another picture has taken its place at "
"""Starts the note of a row that has no path, and is followed by the path that it had."""

NOT_FOUND = "the photo was not found"
NOT_IN_RUN = "the photo was not in this run"
NOT_LEARNT = "this label cannot be learnt yet: the model has no such category"


class Row(NamedTuple):
    """One image's result. `confidence` is the chance that `predicted` is right.

    With the status `none`, no category fits, and `label` is empty. The fields after `note` let a
    later run tell what a person has changed, and of which picture.
    """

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


def with_decisions(
    guesses: Iterable[Row], decisions: Decisions, categories: Collection[str]
) -> Iterator[Row]:
    """Yield the rows with each person's label in place, and then every correction that had none."""
    everything = decisions.found + decisions.missing
    by_content = defaultdict[str, list[Decision]](list)
    by_file: dict[str, Decision] = {}
    real_path = real_path_finder()
    for decision in everything:
        if decision.content_id:
            by_content[file_part(decision.content_id)].append(decision)
        if decision.path:
            by_file[real_path(decision.path)] = decision
    found = set(decisions.found)
    written = set[tuple[str, str]]()

    for guess in guesses:
        row = guess if guess.group == decisions.group else guess._replace(group=decisions.group)
        at_path = by_file.get(real_path(guess.path)) if by_file else None
        of_copies = by_content.get(file_part(guess.content_id), [])
        if not (at_path or of_copies):
            yield row
            continue
        if guess.status == "skipped":
            chosen = at_path if at_path and at_path.is_correction else None
        elif len({x.label for x in of_copies}) == 1:
            chosen = of_copies[0]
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
