"""Rows as CSV or JSON Lines, streamed."""

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

from scenesig.files.guard import check_no_fallback, check_replaceable, guarded
from scenesig.files.kinds import Kind
from scenesig.files.paths import StrPath
from scenesig.files.text import readable
from scenesig.labels.csv_escaping import need_no_escaping, path_to_text, to_cell, write_rows
from scenesig.labels.results import Row
from scenesig.outputs.decisions import check_decisions_kept

PATH_COLUMNS = ("path", "query")
_DECIMALS = 4


def write_table(
    rows: Iterable[Sequence[Any]],
    path: StrPath,
    columns: Sequence[str] | None = None,
    *,
    force: bool = False,
) -> None:
    """Write rows to a CSV file, or to JSON Lines if its name ends in ``.jsonl``.

    `columns` are by default the fields of the rows, which are then named tuples.

    Without `force`, it replaces only an unedited table of ours, and none with a person's correction
    that these rows lack.

    Examples
    --------
    >>> from scenesig.outputs import write_table
    >>> write_table([("a.jpg", "beach")], "table.csv", ["path", "label"])
    """
    rest = iter(rows)
    first = next(rest, None)
    rows = [] if first is None else chain([first], rest)
    if columns is None:
        columns = getattr(first, "_fields", ())
    if isinstance(first, Row):
        check_no_fallback(path, first.basis.fallback_reason)
    is_json = Path(path).suffix.lower() == ".jsonl"
    write = write_json_lines if is_json else write_csv
    # Without a byte-order mark, Excel takes a CSV file to be in the system's code page.
    encoding = "utf-8" if is_json else "utf-8-sig"
    kind = Kind.RESULTS if tuple(columns[:3]) == Row._fields[:3] else Kind.TABLE
    with guarded(path, kind, force=force) as draft:
        with draft.open("w", encoding=encoding, newline="") as stream:
            write(rows, columns, stream)
        if kind is Kind.RESULTS and not force:
            check_replaceable(path, kind)  # only an unedited table is sure to parse
            check_decisions_kept(path, draft)


def write_csv(rows: Iterable[Sequence[Any]], columns: Sequence[str], stream: IO[str]) -> None:
    """Write CSV in which no text can be taken for a formula."""
    write_rows(chain([list(map(to_cell, columns))], (_cells(x, columns) for x in rows)), stream)


def write_json_lines(
    rows: Iterable[Sequence[Any]], columns: Sequence[str], stream: IO[str]
) -> None:
    """Write one JSON object for each row."""
    for row in rows:
        values = [round(x, _DECIMALS) if isinstance(x, float) else x for x in _values(row, columns)]
        stream.write(json.dumps(dict(zip(columns, values, strict=True)), ensure_ascii=False) + "\n")


def as_text(value: Any) -> str:
    """Spell one value of a row."""
    if isinstance(value, float):
        return f"{value:.{_DECIMALS}f}"
    return "" if value is None else str(value)


def _cells(row: Sequence[Any], columns: Sequence[str]) -> list[str]:
    cells = [x if type(x) is str else as_text(x) for x in row]
    if len(cells) == len(columns) and need_no_escaping(cells):
        return cells
    return [to_cell(x) if isinstance(x, str) else as_text(x) for x in _values(row, columns)]


def _values(row: Sequence[Any], columns: Sequence[str]) -> list[Any]:
    return [
        readable(path_to_text(x) if column in PATH_COLUMNS else x) if isinstance(x, str) else x
        for column, x in zip(columns, row, strict=True)
    ]
