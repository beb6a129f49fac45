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
from scenesig.labels.decisions import supersedes
from scenesig.labels.identity import file_part
from scenesig.labels.names import EXAMPLE, USER, is_same_label

Cells = dict[str, Any]


def check_decisions_kept(target: StrPath, draft: Path) -> None:
    """Refuse to replace an unedited table of ours by one that lacks some of its corrections."""
    before = list(_rows(target, USER)) if os.path.isfile(target) else []
    after = defaultdict(list)
    for row in _rows(draft, USER, EXAMPLE) if before else ():
        for name in _names(row):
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


def _succeeds(new: Cells, old: Cells) -> bool:
    earlier = max(int(old.get("revision", 0)), 1)  # formats 1 and 2 have no revisions
    return is_same_label(new["label"], old["label"]) or supersedes(int(new["revision"]), earlier)


def _names(row: Cells) -> list[str]:
    return list(filter(None, [row["path"], file_part(row.get("content_id", ""))]))


def _rows(table: StrPath, *deciders: str) -> Iterator[Cells]:
    with open(table, encoding="utf-8-sig", newline="") as stream:
        first = stream.readline()
        lines = chain([first], stream)
        rows = map(json.loads, lines) if first.startswith("{") else csv.DictReader(lines)
        yield from (row for row in rows if row.get("decided_by") in deciders)
