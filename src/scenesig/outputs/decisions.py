"""A results table can be the only record of a person's labels, so a rerun must not drop them."""

import csv
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from scenesig.errors import InputError, ProtectedFile
from scenesig.files.guard import receipt_note
from scenesig.files.link_record import RECORD_NAME
from scenesig.labels.csv_escaping import from_cell, path_from_text
from scenesig.labels.examples import read_examples
from scenesig.labels.names import USER, label_key
from scenesig.labels.table import read_label_table
from scenesig.paths import Paths, StrPath, path_list


def examples_note(examples: Paths) -> str:
    """Return the note, for a table's receipt, of where its labels came from."""
    sources = sorted(map(os.path.realpath, path_list(examples)))
    folders = [x for x in sources if os.path.isdir(x) and not Path(x, RECORD_NAME).exists()]
    try:
        corrected = [path for x in sources if x not in folders for path in _corrected_in(x)]
    except InputError:
        return ""
    note = {"sources": sources, "folders": folders, "corrected": corrected}
    return json.dumps(note) if sources else ""


def check_decisions_kept(target: StrPath, draft: Path, examples: Paths) -> None:
    """Refuse to replace an unedited table of ours by one that lacks some of its decisions.

    A label that only repeats a folder of examples still has its home there. And a person may
    change their mind, in a table that this run has read again.
    """
    before = _decisions(target) if os.path.isfile(target) else {}
    may_differ = False
    with suppress(ValueError):  # without a note, every label is protected
        note = json.loads(receipt_note(target))
        may_differ = set(note["sources"]) <= set(map(os.path.realpath, path_list(examples)))
        if all(map(os.path.isdir, note["folders"])):
            corrected = set(note["corrected"])
            before = {
                x: y for x, y in before.items() if os.path.realpath(path_from_text(x)) in corrected
            }
    after = _decisions(draft) if before else {}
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


def _corrected_in(source: str) -> list[str]:
    """Return the real paths that a person has labelled in a table, or moved among our links."""
    if os.path.isdir(source):
        return list(map(os.path.realpath, read_examples(source).labels))
    table = read_label_table(source)
    decided = filter(table.decided_label, table.rows[table.header + 1 :])
    return [os.path.realpath(table.file_of(row)) for row in decided]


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
