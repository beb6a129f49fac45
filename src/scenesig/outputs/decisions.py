"""A results table can be the only record of a person's labels, so a rerun must not drop them."""

import csv
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from scenesig.errors import ProtectedFile
from scenesig.files.guard import receipt_note
from scenesig.images.cells import from_cell
from scenesig.images.label_table import USER, label_key
from scenesig.paths import Paths, StrPath, path_list


def examples_note(examples: Paths) -> str:
    """Return the note, for a table's receipt, of where its labels came from."""
    return json.dumps(sorted(map(os.path.realpath, path_list(examples))))


def check_decisions_kept(target: StrPath, draft: Path, examples: Paths) -> None:
    """Refuse to replace an unedited table of ours by one that lacks some of its decisions.

    A label that only repeats a folder of examples still has its home there. And a person may
    change their mind, in a table that this run has read again.
    """
    if not os.path.isfile(target) or not (before := _decisions(target)):
        return
    earlier_examples: list[str] = []
    with suppress(ValueError):
        earlier_examples = json.loads(receipt_note(target))
    if earlier_examples and all(map(os.path.isdir, earlier_examples)):
        return
    read_now = set(map(os.path.realpath, path_list(examples)))
    may_differ = bool(earlier_examples) and read_now.issuperset(earlier_examples)
    after = _decisions(draft)
    lost = [
        path
        for path, label in before.items()
        if path not in after or (after[path] != label and not may_differ)
    ]
    if lost:
        others = f" and {len(lost) - 1:,} more" if len(lost) > 1 else ""
        raise ProtectedFile(
            target, f"holds a person's label for {lost[0]}{others}, which this run lacks"
        )


def _decisions(table: StrPath) -> dict[str, str]:
    return {
        row["path"]: label_key(from_cell(row["label"]))
        for row in _rows(table)
        if row.get("decided_by") == USER
    }


def _rows(table: StrPath) -> Iterator[dict[str, str]]:
    with open(table, encoding="utf-8", newline="") as stream:
        first = stream.readline()
        lines: Iterable[str] = chain([first], stream)
        yield from map(json.loads, lines) if first.startswith("{") else csv.DictReader(lines)
