"""A CSV of paths and labels, as a spreadsheet saves it."""

import csv
import io
import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path, PurePath

from scenesig.errors import InputError
from scenesig.files.locks import open_for_reading
from scenesig.files.paths import StrPath
from scenesig.labels.bulk_edits import Edit
from scenesig.labels.csv_escaping import from_cell, path_from_text
from scenesig.labels.decisions import Decision, Medium, revised
from scenesig.labels.encoding import decode_table
from scenesig.labels.identity import parse_id
from scenesig.labels.names import EXAMPLE, USER, WITHDRAWN, is_same_label, label_key, tidy_label
from scenesig.labels.results import REPLACED
from scenesig.learning.head import NONE

MAX_TABLE_BYTES = 512 * 2**20

_HEADER_SEARCH_ROWS = 50


@dataclass
class LabelTable:
    """Every cell of the file, with the header found."""

    path: str
    delimiter: str
    rows: list[list[str]]
    lines: list[int]  # the line of the file on which each row starts
    header: int  # its position in `rows`
    columns: dict[str, int]
    encoding: str = "utf_8"

    def is_in_code_page(self) -> bool:
        """Tell whether the encoding is other than Unicode."""
        return not self.encoding.startswith("utf")

    def cell(self, row: list[str], column: str) -> str:
        """Return a cell's text; a missing cell or column is empty."""
        position = self.columns.get(column, len(row))
        return from_cell(row[position]) if position < len(row) else ""

    def entries(self) -> list[tuple[list[str], int]]:
        """Return the rows of images, and their lines. Sorting can put some above the header."""
        return [
            (row, line)
            for at, (row, line) in enumerate(zip(self.rows, self.lines, strict=True))
            if row != self.rows[self.header] and (at > self.header or self.id_of(row))
        ]

    def is_of_results(self) -> bool:
        """Tell whether it holds our guesses too."""
        return "predicted" in self.columns or "label_was" in self.columns

    def teaches(self, row: list[str]) -> bool:
        return self.cell(row, "teaches").strip().lower() != "no"

    def decision(self, row: list[str]) -> Decision | None:
        """Return what a person has decided in a row, and never a guess or a repeated example."""
        label = tidy_label(self.cell(row, "label"))
        decided_by = label_key(self.cell(row, "decided_by"))
        if not self.is_of_results():
            if label and decided_by not in ("", USER):
                raise self._lost("predicted", "corrections cannot be told from guesses")
            revision = 0
        elif not is_same_label(label or NONE, self._written(row) or NONE):
            revision = revised(self.revision(row), self._written(row), label)
        elif decided_by == USER or ("decided_by" not in self.columns and self.revision(row)):
            revision = max(self.revision(row), 1)
        else:
            return None
        if not (label or revision):
            return None
        return Decision(
            self.file_of(row),
            label or NONE,
            Medium.TABLE,
            self.id_of(row),
            revision,
            self.path,
            teaches=self.teaches(row),
        )

    def may_repeat_example(self, row: list[str]) -> bool:
        """Formats 1 and 2 say ``user`` for a row that only repeats an example, too."""
        is_users = label_key(self.cell(row, "decided_by")) == USER
        return is_users and self.is_of_results() and "revision" not in self.columns

    def withdrawal(self, row: list[str]) -> Decision | None:
        """Return a decision without a label, if a person has taken this row's correction back."""
        revision = self.revision(row)
        if not (revision and is_same_label(self.cell(row, "decided_by"), WITHDRAWN)):
            return None
        withdrawn = tidy_label(self._written(row)) or NONE
        place = self.file_of(row)
        return Decision(place, "", Medium.TABLE, self.id_of(row), revision, self.path, withdrawn)

    def edit(self, row: list[str]) -> Edit | None:
        """Return what has become of a label that we wrote, unless it is marked as a person's."""
        if not self.is_of_results() or is_same_label(self.cell(row, "decided_by"), USER):
            return None
        written = tidy_label(self._written(row))
        return Edit(written, tidy_label(self.cell(row, "label")) or NONE) if written else None

    def guess(self, row: list[str]) -> str:
        """Return the label that the model gave a row of results."""
        return "" if label_key(self.cell(row, "status")) == NONE else self.cell(row, "predicted")

    def id_of(self, row: list[str]) -> str:
        return parse_id(self.cell(row, "content_id"))

    def file_of(self, row: list[str]) -> str:
        """Return the absolute path that a row names; an existing one, if any reading gives it."""
        text = self.cell(row, "path")
        if not text.strip():
            _, is_replaced, path = self.cell(row, "note").rpartition(REPLACED)
            return path if is_replaced else ""
        text = path_from_text(text)
        tidy = text.strip().strip('"').replace("\\", "/")
        folder = os.path.dirname(self.path)
        literal, usual = (os.path.abspath(os.path.join(folder, x)) for x in (text, tidy))
        return literal if os.path.lexists(literal) else _with_stored_accents(usual)

    def _written(self, row: list[str]) -> str:
        """Return the label that we wrote. Formats 1 and 2 do not repeat it in `label_was`."""
        if "label_was" in self.columns:
            return self.cell(row, "label_was")
        guess = self.guess(row)
        label = self.cell(row, "label")
        if label_key(self.cell(row, "decided_by")) == EXAMPLE and not is_same_label(label, guess):
            raise self._lost("label_was", "corrections cannot be told from repeated examples")
        if guess and not label.strip() and "status" not in self.columns:
            raise self._lost("status", "a label that you emptied cannot be told from none")
        return guess

    def revision(self, row: list[str]) -> int:
        digits = re.match(r"\s*([0-9]{1,9})", self.cell(row, "revision"))
        return int(digits[1]) if digits else 0

    def _lost(self, column: str, consequence: str) -> InputError:
        return InputError(
            f"{self.path} has lost its {column} column, so {consequence}; restore it, or keep only "
            "path and label to use every row"
        )


def read_label_table(path: StrPath, encoding: str | None = None) -> LabelTable:
    """Parse a table in any common encoding and delimiter, with or without a title above it."""
    data = read_bytes(path)
    if data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0", b"\xff\xd8\xff", b"\x89PNG")):
        raise InputError(f"{path} is not a text table; in a spreadsheet, save it as CSV UTF-8")
    text, encoding = decode_table(data, os.fspath(path), encoding)
    for delimiter in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=delimiter, strict=True, skipinitialspace=True
        )
        table = LabelTable(os.path.abspath(path), delimiter, [], [], -1, {}, encoding)
        line = 1
        try:
            for row in reader:
                if not table.columns:
                    if len(table.rows) == _HEADER_SEARCH_ROWS:
                        break
                    table.header = len(table.rows)
                    table.columns = _header_columns(row, path)
                table.rows.append(row)
                table.lines.append(line)
                line = reader.line_num + 1
        except csv.Error as error:
            if table.columns:
                raise InputError(f"{path}, line {line}: {error}; check its quotes") from error
        if table.columns:
            return table
    if text.lstrip().startswith("{"):
        raise InputError(f"{path} is JSON; a label table is CSV, and only map takes GeoJSON")
    raise InputError(f"{path} has no header row with the columns path and label")


def read_bytes(source: StrPath) -> bytes:
    """Return the content of a table, within the limit on its size."""
    path = Path(source)
    try:
        if not path.is_file():
            raise InputError(f"{path} is neither a folder nor a CSV file; check the name")
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is over {MAX_TABLE_BYTES >> 20} MB, the limit for a table")
        with open_for_reading(path) as stream:
            return stream.read()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _with_stored_accents(path: str) -> str:
    """Each folder and file may have its accents composed, or apart as macOS stores them."""
    if path.isascii():
        return path
    found = ""
    for part in PurePath(path).parts:
        spellings = [part, *(unicodedata.normalize(form, part) for form in ("NFC", "NFD"))]
        paths = [os.path.join(found, spelling) for spelling in spellings]
        found = next(filter(os.path.lexists, paths), paths[0])
    return found


def _header_columns(row: list[str], path: StrPath) -> dict[str, int]:
    names = [label_key(cell).strip('"').replace(" ", "_") for cell in row]
    if "path" not in names or "label" not in names:
        return {}
    for name in ("path", "label"):
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns called {name}; rename one")
    return {name: names.index(name) for name in names}
