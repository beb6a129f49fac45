"""The rows of the label table, changed so that all that the user added to it survives."""

import io
import os
import re
from pathlib import Path

from scenesig.errors import InputError
from scenesig.files.atomic import replacing
from scenesig.files.paths import real_path_finder
from scenesig.files.stamps import current_stamp
from scenesig.labels.csv_escaping import path_to_text, to_cell, write_rows
from scenesig.labels.decisions import Decision
from scenesig.labels.identity import file_part, is_same_picture
from scenesig.labels.names import USER, WITHDRAWN, tidy_label
from scenesig.labels.results import REPLACED
from scenesig.labels.table import LabelTable, read_label_table

# A category with no image yet has a row of its own, with its name in this column.
_UNUSED = "unused_category"
# An empty column's name counts our saves, which shows how old a spreadsheet's copy is.
_REVISION = re.compile(r"scenesig_revision_([0-9]{1,12})")


class TableChanged(ValueError):
    """Another program has saved the table since it was read."""


class EditableTable:
    """One reading of the table. Files are known by their real paths."""

    def __init__(self, path: Path, encoding: str | None = None) -> None:
        self._on_disk = _content(path)
        if len(self._on_disk) > len("\ufeff\r\n".encode()):
            self._table = read_label_table(path, encoding)
        else:
            self._table = LabelTable(
                str(path), ",", [["path", "label"]], [1], 0, {"path": 0, "label": 1}
            )
        table = self._table
        marks = filter(None, map(_REVISION.fullmatch, table.columns))
        self.code_page = table.encoding if table.is_in_code_page() else encoding
        self.revision = next((int(mark[1]) for mark in marks), 0)
        self._rows: dict[str, list[list[str]]] = {}
        self.unused: list[str] = []
        real_path = real_path_finder()
        for row, _ in table.entries():
            if table.cell(row, "path").strip():
                self._rows.setdefault(real_path(table.file_of(row)), []).append(row)
            elif name := tidy_label(table.cell(row, _UNUSED)):
                self.unused.append(name)

    def labels(self) -> dict[str, str]:
        """Return the label of every file that has a row; it is empty where nobody decided one."""
        labels = dict.fromkeys(self._rows, "")
        for path, rows in self._rows.items():
            for label in filter(None, map(self._table.decided_label, rows)):
                labels[path] = label
        return labels

    def unlearnt(self) -> set[str]:
        """Return the files whose labels are not to be learnt from."""
        return {
            path for path, rows in self._rows.items() if not all(map(self._table.teaches, rows))
        }

    def identified(self) -> list[Decision]:
        """Return the decisions that know their picture by its content."""
        of_rows = (self._table.decisions(row) for row, _ in self._table.entries())
        return [said[-1] for said in of_rows if said and said[-1].content_id]

    def set_label(
        self, path: str, label: str, content_id: str = "", *, teaches: bool = True
    ) -> None:
        """Label a file, or with an empty label, withdraw the decision."""
        table = self._table
        if label and path not in self._rows:
            self._rows[path] = [[]]
            table.rows += self._rows[path]
            self._put_path(table.rows[-1], path)
        for row in self._rows.get(path, []):
            self._put(row, "label", label or table.guess(row))
            if table.is_of_results() or "decided_by" in table.columns:
                undecided = WITHDRAWN if table.revision(row) else ""
                self._put(row, "decided_by", USER if label else undecided)
            if "teaches" in table.columns or (label and not teaches):
                self._put(row, "teaches", "no" if label and not teaches else "")
            if content_id:
                self._put(row, "content_id", content_id)
            if not label and "label_was" in table.columns:
                self._put(row, "label_was", table.guess(row))
            if not label and sum(map(bool, row)) == 1 + bool(table.id_of(row)):
                row.clear()  # it no longer says anything of the file

    def repoint(self, places: dict[tuple[str, str], Decision | None]) -> None:
        """Give rows, known by their paths and ids, the new ones of their pictures.

        A row whose picture is gone gives up its path, which another picture has taken.
        """
        for row, _ in self._table.entries():
            key = self._table.file_of(row), self._table.id_of(row)
            if place := places.get(key):
                self._put_path(row, place.path)
                if not is_same_picture(file_part(place.content_id), key[1]):
                    self._put(row, "content_id", place.content_id)
            elif key in places:
                self._put(row, "path", "")
                self._put(
                    row, "note", f"{self._table.cell(row, 'note')} {REPLACED}{key[0]}".strip()
                )

    def save(self, unused: list[str], revision: int) -> None:
        """Write the table whole, with a row for each of these categories that have no image.

        Raises `TableChanged` if another program's save came first; that one then stays.
        """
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
        data = self._encode(text.getvalue())
        with replacing(table.path, check=self._check_unchanged) as temporary:
            temporary.write_bytes(data)
        self._on_disk = data

    def stamp(self) -> str | None:
        """Return the file's stamp, unless it no longer holds what was read or saved here."""
        stamp = current_stamp(self._table.path)
        return stamp if _content(Path(self._table.path)) == self._on_disk else None

    def _check_unchanged(self, path: Path) -> None:
        if _content(path) != self._on_disk:
            raise TableChanged

    def _encode(self, text: str) -> bytes:
        if not self._table.is_in_code_page():
            # A spreadsheet takes UTF-8 for its own code page unless the file starts with a mark.
            return text.encode("utf-8-sig")
        try:  # the page is a guess, and only writing it back is sure to keep the user's bytes
            return text.encode(self._table.encoding)
        except UnicodeEncodeError as error:
            raise InputError(
                f"{self._table.path} is not Unicode, and cannot hold {text[error.start]!r}; "
                "save it as CSV UTF-8 in a spreadsheet first"
            ) from error

    def _put_path(self, row: list[str], path: str) -> None:
        self._put(row, "path", _portable(path, os.path.dirname(self._table.path)))

    def _put(self, row: list[str], column: str, text: str) -> None:
        table = self._table
        header = self._table.rows[self._table.header]
        if column not in table.columns:
            width = max(map(len, table.rows[table.header :]))
            header += [""] * (width - len(header)) + [column]
            table.columns[column] = width
        row += [""] * (len(header) - len(row))
        row[table.columns[column]] = to_cell(text)


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _portable(path: str, folder: str) -> str:
    """Write a file under the table's folder as a relative path, so that both can move together."""
    if not Path(path).is_relative_to(folder) or path_to_text(path) != path:
        return path_to_text(path)
    relative = os.path.relpath(path, folder)
    return os.path.join(".", relative) if relative[0].isspace() else relative
