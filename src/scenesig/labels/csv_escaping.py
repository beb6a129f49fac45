"""Text in a spreadsheet cell, written so that it stays text and reads back unchanged."""

import csv
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import IO
from urllib.parse import unquote_to_bytes, urlsplit

from scenesig.files.text import readable

_FORMULA = re.compile(r"'*\s*[=+\-@]|'* *[\t\r]")
_ODD_START = re.compile(r"\0['\s=+\-@]")
_NOT_UNICODE = re.compile("[\ud800-\udfff]")


def need_no_escaping(cells: list[str]) -> bool:
    """Tell at one look that `to_cell` and `path_to_text` would leave a whole row as it is."""
    line = "\0" + "\0".join(cells)
    return not _ODD_START.search(line) and (line.isascii() or not _NOT_UNICODE.search(line))


def to_cell(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run as a formula."""
    text = readable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def from_cell(cell: str) -> str:
    """Undo `to_cell`."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def path_to_text(path: str) -> str:
    """Return the path, or a ``file://`` address if its bytes are not UTF-8, as a table's are."""
    return Path(os.path.abspath(path)).as_uri() if _NOT_UNICODE.search(path) else path


def path_from_text(text: str) -> str:
    """Undo `path_to_text`."""
    if not text.startswith("file://"):
        return text
    path = os.fsdecode(unquote_to_bytes(urlsplit(text).path))
    return path.lstrip("/") if os.name == "nt" else path


def write_rows(rows: Iterable[Sequence[str]], stream: IO[str], delimiter: str = ",") -> None:
    """Write cells as they are."""
    plain = csv.writer(stream, delimiter=delimiter, lineterminator="\n")
    quoted = csv.writer(stream, delimiter=delimiter, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for cells in rows:
        # Spreadsheets also split at these, and what follows could start a formula. A leading
        # space is kept only within quotes.
        line = "\0" + "\0".join(cells)
        risky = ";" in line or "\t" in line or "\r" in line or "\0 " in line
        (quoted if risky else plain).writerow(cells)
