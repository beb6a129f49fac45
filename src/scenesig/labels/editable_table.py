"""The rows of the label table, changed so that all that the user added to it survives."""

import io
import os
import re
from pathlib import Path

from scenesig.errors import InputError
from scenesig.files.atomic import replacing
from scenesig.labels.csv_escaping import path_to_text, to_cell, write_rows
from scenesig.labels.names import USER, tidy_label
from scenesig.labels.table import LabelTable, read_label_table

# A category with no image yet has a row of its own, with its name in this column.
_UNUSED = "unused_category"
# An empty column's name counts our saves, which shows how old a spreadsheet's copy is.
_REVISION = re.compile(r"scenesig_revision_([0-9]{1,12})")


class EditableTable:
    """One reading of the table. Files are known by their real paths."""

    def __init__(self, path: Path) -> None:
        if path.exists() and path.stat().st_size > len("\ufeff\r\n".encode()):
            self._table = read_label_table(path)
        else:
            self._table = LabelTable(
                str(path), ",", [["path", "label"]], [1], 0, {"path": 0, "label": 1}
            )
        table = self._table
        marks = filter(None, map(_REVISION.fullmatch, table.columns))
        self.revision = next((int(mark[1]) for mark in marks), 0)
        self._rows: dict[str, list[list[str]]] = {}
        self.unused: list[str] = []
        for row in table.rows[table.header + 1 :]:
            if table.cell(row, "path").strip():
                self._rows.setdefault(os.path.realpath(table.file_of(row)), []).append(row)
            elif name := tidy_label(table.cell(row, _UNUSED)):
                self.unused.append(name)

    def labels(self) -> dict[str, str]:
        """Return the label of every file that has a row; it is empty where nobody decided one."""
        decided = {
            path: map(self._table.decided_label, rows[::-1]) for path, rows in self._rows.items()
        }
        return {path: next(filter(None, labels), "") for path, labels in decided.items()}

    def set_label(self, path: str, label: str) -> None:
        """Label a file, or with an empty label, withdraw the decision."""
        table = self._table
        if label and path not in self._rows:
            self._rows[path] = [[]]
            table.rows += self._rows[path]
            self._put(table.rows[-1], "path", _portable(path, os.path.dirname(table.path)))
        for row in self._rows.get(path, []):
            self._put(row, "label", label or table.guess(row))
            if "predicted" in table.columns or "decided_by" in table.columns:
                self._put(row, "decided_by", USER if label else "")
            if not label and sum(map(bool, row)) == 1:  # nothing but the path is left
                row.clear()

    def save(self, unused: list[str], revision: int) -> None:
        """Write the table whole, with a row for each of these categories that have no image."""
        table = self._table
        mark = f"scenesig_revision_{self.revision}"
        self._put([], mark, "")
        table.rows[table.header][table.columns[mark]] = f"scenesig_revision_{revision}"
        for row in table.rows[table.header + 1 :]:
            if table.cell(row, _UNUSED):
                self._put(row, _UNUSED, "")
                if not any(row):
                    row.clear()
        for name in unused:
            table.rows.append([])
            self._put(table.rows[-1], _UNUSED, name)
        if not unused and table.columns.get(_UNUSED) == len(table.rows[table.header]) - 1:
            position = table.columns.pop(_UNUSED)
            for row in table.rows[table.header :]:
                del row[position : position + 1]
        rows = table.rows[: table.header] + [row for row in table.rows[table.header :] if row]
        text = io.StringIO(newline="")
        write_rows(rows, text, table.delimiter)
        with replacing(table.path) as temporary:
            temporary.write_bytes(self._encode(text.getvalue()))

    def _encode(self, text: str) -> bytes:
        if not self._table.is_in_code_page():
            # A spreadsheet takes UTF-8 for its own code page unless the file starts with a mark.
            return text.encode("utf-8" if text.isascii() else "utf-8-sig")
        try:  # the page is a guess, and only writing it back is sure to keep the user's bytes
            return text.encode(self._table.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self._table.path} is not Unicode, and cannot hold {text[error.start]!r}; "
                "save it as CSV UTF-8 in a spreadsheet first"
            ) from error

    def _put(self, row: list[str], column: str, text: str) -> None:
        table = self._table
        header = self._table.rows[self._table.header]
        if column not in table.columns:
            width = max(map(len, table.rows[table.header :]))
            header += [""] * (width - len(header)) + [column]
            table.columns[column] = width
        row += [""] * (len(header) - len(row))
        row[table.columns[column]] = to_cell(text)


def _portable(path: str, folder: str) -> str:
    """Write a file under the table's folder as a relative path, so that both can move together."""
    if not Path(path).is_relative_to(folder) or path_to_text(path) != path:
        return path_to_text(path)
    relative = os.path.relpath(path, folder)
    return os.path.join(".", relative) if relative[0].isspace() else relative
