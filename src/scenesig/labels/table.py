"""A CSV of paths and labels, as a spreadsheet saves it."""

import csv
import io
import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from scenesig.errors import InputError
from scenesig.files.locks import open_for_reading
from scenesig.labels.csv_escaping import from_cell, path_from_text
from scenesig.labels.names import USER, label_key, tidy_label
from scenesig.learning.head import NONE
from scenesig.paths import StrPath
from scenesig.text import decode_text

MAX_TABLE_BYTES = 512 * 2**20

_HEADER_SEARCH_ROWS = 50
# What spreadsheets write. Among all known encodings, short Western text is often mistaken.
_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_32", "cp1252", "cp1251", "cp932", "gb18030"]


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
        """Tell whether the encoding is a guess among those that are not Unicode."""
        return not self.encoding.startswith(("utf", "ascii"))

    def cell(self, row: list[str], column: str) -> str:
        """Return a cell's text; a missing cell or column is empty."""
        position = self.columns.get(column, len(row))
        return from_cell(row[position]) if position < len(row) else ""

    def decided_label(self, row: list[str]) -> str:
        """Return the row's label if a person decided it, and never one that we guessed."""
        label = tidy_label(self.cell(row, "label"))
        decided_by = label_key(self.cell(row, "decided_by"))
        if "predicted" in self.columns:
            if decided_by == USER:
                return label or (NONE if self._says_none(row) else "")
            return label if label_key(label) != label_key(self.guess(row)) else ""
        if label and decided_by not in ("", USER):
            raise InputError(
                f"{self.path} has lost its predicted column, so corrections cannot be told from "
                "guesses; restore it, or delete decided_by too to use every row"
            )
        return label

    def guess(self, row: list[str]) -> str:
        """Return the label that we gave a row of results."""
        return "" if self._says_none(row) else self.cell(row, "predicted")

    def _says_none(self, row: list[str]) -> bool:
        return label_key(self.cell(row, "status")) == NONE

    def file_of(self, row: list[str]) -> str:
        """Return the absolute path that a row names; an existing one, if any reading gives it."""
        text = path_from_text(self.cell(row, "path"))
        tidy = text.strip().strip('"').replace("\\", "/")
        spellings = [text, tidy, *(unicodedata.normalize(form, tidy) for form in ("NFC", "NFD"))]
        folder = os.path.dirname(self.path)
        paths = [os.path.abspath(os.path.join(folder, spelling)) for spelling in spellings]
        return next((path for path in paths if os.path.lexists(path)), paths[1])


def read_label_table(path: StrPath) -> LabelTable:
    """Parse a table in any common encoding and delimiter, with or without a title above it."""
    text, encoding = read_text(path)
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


def read_text(source: StrPath) -> tuple[str, str]:
    """Return the text of a table and its encoding, within the limit on its size."""
    path = Path(source)
    try:
        if not path.is_file():
            raise InputError(f"{path} is neither a folder nor a CSV file; check the name")
        if path.stat().st_size > MAX_TABLE_BYTES:
            raise InputError(f"{path} is over {MAX_TABLE_BYTES >> 20} MB, the limit for a table")
        with open_for_reading(path) as stream:
            data = stream.read()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    text, encoding = decode_text(data, _ENCODINGS)
    if not encoding or data.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{path} is not a text table; in a spreadsheet, save it as CSV UTF-8")
    return text, encoding


def _header_columns(row: list[str], path: StrPath) -> dict[str, int]:
    names = [label_key(cell).strip('"').replace(" ", "_") for cell in row]
    if "path" not in names or "label" not in names:
        return {}
    for name in ("path", "label"):
        if names.count(name) > 1:
            raise InputError(f"{path} has two columns called {name}; rename one")
    return {name: names.index(name) for name in names}
