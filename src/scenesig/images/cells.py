"""Text in a spreadsheet cell, written so that it stays text and reads back unchanged."""

import os
import re
from pathlib import Path
from urllib.parse import unquote_to_bytes, urlsplit

_FORMULA = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NOT_UNICODE = re.compile("[\ud800-\udfff]")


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


def readable(text: str) -> str:
    r"""Spell the bytes of a name that are not UTF-8 as ``\xe9``."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")
