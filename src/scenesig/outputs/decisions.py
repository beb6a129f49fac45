"""A results table can be the only record of a person's corrections, so a rerun must keep them."""

import csv
import json
import os
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from scenesig.errors import ProtectedFile
from scenesig.files.paths import StrPath
from scenesig.labels.answers import Answer, only, parse_answers, revision_of
from scenesig.labels.csv_escaping import from_cell
from scenesig.labels.decisions import supersedes
from scenesig.labels.identity import file_part
from scenesig.labels.names import EXAMPLE, USER, is_same_label

Cells = dict[str, Any]


def check_decisions_kept(target: StrPath, draft: Path) -> None:
    """Refuse to replace an unedited table of ours by one that lacks some of its corrections."""
    before = list(filter(_corrections, _rows(target))) if os.path.isfile(target) else []
    after = defaultdict(list)
    for row in _rows(draft) if before else ():
        for name in _names(row) if row.get("decided_by") == EXAMPLE or _corrections(row) else ():
            after[name].append(row)
    lost = [
        old["path"] or old["content_id"]
        for old in before
        if not any(_succeeds(new, old) for name in _names(old) for new in after[name])
    ]
    if lost:
        others = f" and {len(lost) - 1:,} more" if len(lost) > 1 else ""
        raise ProtectedFile(
            target, f"holds a person's label for {lost[0]}{others}, which this run lacks"
        )


def _corrections(row: Cells) -> list[Answer]:
    """Formats 1 to 3 have no answers, and formats 1 and 2 no revisions."""
    if answers := parse_answers(from_cell(row.get("answers", ""))):
        return answers
    revision = max(int(row.get("revision", 0)), 1)
    return only(from_cell(row["label"]), revision) if row.get("decided_by") == USER else []


def _succeeds(new: Cells, old: Cells) -> bool:
    if "answers" not in old and is_same_label(new["label"], old["label"]):
        return True
    now = _corrections(new)
    return all(supersedes(revision_of(x.label, now), x.revision) for x in _corrections(old))


def _names(row: Cells) -> list[str]:
    return list(filter(None, [row["path"], file_part(row.get("content_id", ""))]))


def _rows(table: StrPath) -> Iterator[Cells]:
    with open(table, encoding="utf-8-sig", newline="") as stream:
        first = stream.readline()
        lines = chain([first], stream)
        yield from map(json.loads, lines) if first.startswith("{") else csv.DictReader(lines)
