"""A write-ahead journal of the page's changes to a label table, in the user's state folder.

A spreadsheet can replace the table with an older copy at any time, or hold it locked.
"""

import hashlib
import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import platformdirs

from scenesig.errors import InputError
from scenesig.files.atomic import replacing
from scenesig.labelling.audit import Audit

FORMAT_VERSION = 1

Changes = dict[str, tuple[str, str]]  # for each file, its label before and after


@dataclass
class Journal:
    """The labels as they should be, and how they came to be so.

    Attributes
    ----------
    history
        What each revision changed.
    order
        Every category that there has been, in the order of their number keys.
    first_rows
        The files that the table had before the page first changed it.
    passed
        The files that the user has skipped.
    vouched
        The labels that the user has checked.
    unlearnt
        The files whose labels only agreed with a sure guess.
    audits
        The last few samples of tags for the user to answer for, the latest first.
    last_written
        The choices with which tags or links were last written.
    stamp
        Of the table, when it was last read or written.
    is_saved
        Whether the table holds all of this.
    """

    labels: dict[str, str] = field(default_factory=dict)
    unused: list[str] = field(default_factory=list)
    history: dict[int, Changes] = field(default_factory=dict)
    order: list[str] = field(default_factory=list)
    first_rows: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    vouched: dict[str, str] = field(default_factory=dict)
    unlearnt: list[str] = field(default_factory=list)
    audits: list[Audit] = field(default_factory=list)
    last_written: dict[str, str] = field(default_factory=dict)
    stamp: str | None = None
    is_saved: bool = True

    def lacking_in(self, labels: dict[str, str], revision: int) -> Changes:
        """Return our changes that a table of this revision lacks. An edit of its own stands."""
        return {
            path: (before, self.labels.get(path, ""))
            for number, changes in self.history.items()
            if number > revision
            for path, (before, _) in changes.items()
            if labels.get(path, "") == before != self.labels.get(path, "")
        }

    def write(self, path: Path) -> None:
        path.touch(0o600)
        with replacing(path) as draft:
            draft.write_text(json.dumps({"format": FORMAT_VERSION, **vars(self)}, default=vars))

    @classmethod
    def read(cls, path: Path) -> "Journal":
        try:
            values = json.loads(path.read_bytes() or b"{}")
            if values.pop("format", 0) > FORMAT_VERSION:
                raise ValueError("it is from a newer scenesig")
            history = {
                int(number): {file: (old, new) for file, (old, new) in changes.items()}
                for number, changes in values.pop("history", {}).items()
            }
            audits = [Audit(**audit) for audit in values.pop("audits", [])]
            return cls(history=history, audits=audits, **values)
        except FileNotFoundError:
            return cls()
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(
                f"cannot use {path} ({error}); if your label table is whole, delete this file"
            ) from error


def journal_path(table: Path) -> Path:
    name = hashlib.sha256(os.fsencode(table)).hexdigest()[:16]
    return platformdirs.user_state_path("scenesig", ensure_exists=True) / f"labels-{name}.json"
