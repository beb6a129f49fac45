"""A write-ahead journal of the page's answers and notes, in the user's state folder.

A spreadsheet can replace the table with an older copy at any time, or hold it locked.
"""

import hashlib
import json
import os
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import platformdirs

from scenesig.errors import InputError
from scenesig.files.atomic import replacing
from scenesig.labels.answers import Answer
from scenesig.labels.editable_table import EditableTable, Entry

FORMAT_VERSION = 2

SKIPPED, CHECKED, TALLY, FORMER = "skipped", "checked", "tally", "former"
NoteKey = tuple[str, str, str]  # one of those kinds, a tag, and a path if it is of one photo


@dataclass
class Journal:
    """The answers as they should be.

    Attributes
    ----------
    entries
        By path. One without answers remembers that they were taken back.
    taken_in
        For each row that a person has edited, that row as it was last read.
    notes
        The photos that were skipped or checked; each tag's measurement; and tags that are no more.
    last_written
        The choices with which tags or links were last written.
    stamp
        Of the table, when it was last read or written.
    is_saved
        Whether the table holds all of this.
    """

    entries: dict[str, Entry] = field(default_factory=dict)
    taken_in: dict[str, Entry] = field(default_factory=dict)
    notes: dict[NoteKey, Any] = field(default_factory=dict)
    last_written: dict[str, str] = field(default_factory=dict)
    stamp: str | None = None
    is_saved: bool = True

    def last_serial(self) -> int:
        return max((entry.serial for entry in self.entries.values()), default=0)

    def write(self, path: Path) -> None:
        values = {"format": FORMAT_VERSION, **vars(self), "notes": list(self.notes.items())}
        path.touch(0o600)
        with replacing(path) as draft:
            draft.write_text(json.dumps(values))

    @classmethod
    def read(cls, path: Path, table: Path, encoding: str | None) -> "Journal":
        try:
            values = json.loads(path.read_bytes() or b"{}")
            version = values.pop("format", FORMAT_VERSION)
            if version > FORMAT_VERSION:
                raise ValueError("it is from a newer scenesig")
            if version == 1:
                return _of_format_1(values, EditableTable(table, encoding))
            for name in ("entries", "taken_in"):
                values[name] = {x: _entry(*fields) for x, fields in values.get(name, {}).items()}
            values["notes"] = {tuple(key): value for key, value in values.get("notes", [])}
            return cls(**values)
        except FileNotFoundError:
            return cls()
        except InputError:
            raise
        except (ValueError, TypeError, AttributeError, KeyError) as error:
            raise InputError(
                f"cannot use {path} ({error}); if your label table is whole, delete this file"
            ) from error


def journal_path(table: Path) -> Path:
    name = hashlib.sha256(os.fsencode(table)).hexdigest()[:16]
    return platformdirs.user_state_path("scenesig", ensure_exists=True) / f"labels-{name}.json"


def _entry(answers: list[list[Any]], *others: Any) -> Entry:
    return Entry(tuple(Answer(*fields) for fields in answers), *others)


def _of_format_1(values: dict[str, Any], table: EditableTable) -> Journal:
    """A photo had one label, and the name of an empty column told how old a table was."""
    marks = (re.fullmatch(r"scenesig_revision_(\d+)", name) for name in table.columns)
    revision = next((int(mark[1]) for mark in marks if mark), 0)
    rows = {path: entry for path, (entry, _) in table.entries().items()}
    if not revision and rows.keys().isdisjoint(values["first_rows"]):
        return Journal()  # it is a fresh start under the same name
    labels = values["labels"]
    later = (changes for number, changes in values["history"].items() if int(number) > revision)
    journal = Journal(dict(rows), last_written=values.get("last_written", {}), is_saved=False)
    for path, (before, _) in (pair for changes in later for pair in changes.items()):
        if "".join(x.label for x in rows.get(path, Entry()).answers) == before:
            answers = (Answer(labels[path], True, 0),) if path in labels else ()
            journal.entries[path] = Entry(answers, 1, path not in values["unlearnt"])
    journal.stamp = table.stamp()
    for tag in set(labels.values()):
        journal.notes |= {(SKIPPED, tag, path): True for path in values.get("passed", ())}
    journal.notes |= {(CHECKED, x, path): True for path, x in values.get("vouched", {}).items()}
    for audit in reversed(values["audits"]):
        for tag, drawn in audit["drawn"].items():
            if given := [labels[x] for x in drawn if x in audit["answered"] and x in labels]:
                counts = [audit["sizes"][tag], len(given), given.count(tag)]
                journal.notes[TALLY, tag, ""] = {"sample": audit["basis"], "counts": counts}
    return journal
