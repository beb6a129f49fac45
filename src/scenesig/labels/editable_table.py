"""The rows of the label table, changed so that all that the user added to it survives."""

import io
import os
from pathlib import Path
from typing import NamedTuple

from scenesig.errors import InputError, OutputError
from scenesig.files.atomic import replacing
from scenesig.files.paths import real_path_finder
from scenesig.files.stamps import current_stamp
from scenesig.labels.answers import Answer, is_list, join_cell, spell_answers
from scenesig.labels.csv_escaping import path_to_text, to_cell, write_rows
from scenesig.labels.decision_table import is_of_decisions
from scenesig.labels.decisions import Decision
from scenesig.labels.identity import file_part, is_same_picture
from scenesig.labels.names import label_key
from scenesig.labels.results import REPLACED
from scenesig.labels.table import WAS, LabelTable, read_label_table

_OWN_COLUMNS = "path", "label", "also", "not", "teaches", "content_id", WAS


class Entry(NamedTuple):
    """What a person has said of one photo.

    Attributes
    ----------
    serial
        The number of the save that last changed it.
    teaches
        False where it was only answered for together with many others.
    """

    answers: tuple[Answer, ...] = ()
    serial: int = 0
    teaches: bool = True
    content_id: str = ""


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
        if table.is_of_results() or is_of_decisions(table):
            raise InputError(
                f"{path} is a table that scenesig wrote; name a new one in `labels=`, and give "
                "both as `examples=` later"
            )
        self.code_page = table.encoding if table.is_in_code_page() else encoding
        self.columns = table.columns
        self._rows: dict[str, list[list[str]]] = {}
        real_path = real_path_finder()
        for row, _ in table.entries():
            if table.cell(row, "path").strip():
                self._rows.setdefault(real_path(table.file_of(row)), []).append(row)

    def entries(self) -> dict[str, tuple[Entry, list[Answer] | None]]:
        """Return what each file's rows say, and what they said when we wrote them, if we did."""
        table = self._table
        rows = [row for own in self._rows.values() for row in own]
        names = [text for row in rows if not is_list(text := table.cell(row, "label"))]
        written = {id(row): table.as_written(row) for row in rows}
        names += (x.label for _, answers in written.values() for x in answers or ())
        keys = set(map(label_key, set(names)))
        found = {}
        for path, own in self._rows.items():
            said = (x for row in own for x in table.decisions(row, lambda x: label_key(x) in keys))
            answers = {label_key(x.label): x.answer() for x in said}
            serial, before = max(
                (written[id(x)] for x in own), key=lambda x: (x[1] is not None, x[0])
            )
            facts = all(map(table.teaches, own)), table.id_of(own[0])
            found[path] = Entry(tuple(answers.values()), serial, *facts), before
        return found

    def identified(self) -> list[Decision]:
        """Return the decisions that know their picture by its content."""
        of_rows = (self._table.decisions(row) for row, _ in self._table.entries())
        return [said[-1] for said in of_rows if said and said[-1].content_id]

    def put(self, path: str, entry: Entry) -> None:
        """Make a file's first row say all this. A row that then says nothing at all goes."""
        table = self._table
        if path not in self._rows:
            self._rows[path] = [[]]
            table.rows += self._rows[path]
            self._put_path(table.rows[-1], path)
        label, *others = [x.label for x in entry.answers if x.is_yes] or [""]
        cells = {
            "label": label,
            "also": join_cell(others),
            "not": join_cell(x.label for x in entry.answers if not x.is_yes),
            "teaches": "" if entry.teaches else "no",
            "content_id": entry.content_id,
            WAS: f"#{entry.serial}:{spell_answers(entry.answers)}",
        }
        for number, row in enumerate(self._rows[path]):
            for column, text in cells.items():
                if text or column in table.columns:
                    self._put(row, column, "" if number else text)
            own = {table.columns.get(column) for column in _OWN_COLUMNS}
            if (number or not entry.answers) and not any(
                x for at, x in enumerate(row) if at not in own
            ):
                row.clear()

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

    def save(self) -> None:
        """Raise `TableChanged` if another program's save came first; that one then stays."""
        table = self._table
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
            raise OutputError(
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
    """Write a file under the table's folder as a relative path, so that both can move together.

    A hidden folder, such as an archive's state, moves with the one around it.
    """
    home = os.path.dirname(folder) if os.path.basename(folder).startswith(".") else folder
    if not Path(path).is_relative_to(home) or path_to_text(path) != path:
        return path_to_text(path)
    relative = os.path.relpath(path, folder)
    return os.path.join(".", relative) if relative[0].isspace() else relative
