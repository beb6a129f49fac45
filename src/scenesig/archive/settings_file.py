"""An archive's settings as TOML, with a person's comments and layout kept."""

import os
import re
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit
from tomlkit.exceptions import KeyAlreadyPresent, ParseError, TOMLKitError

from scenesig.archive import settings as kinds
from scenesig.archive.settings import OPTIONS, Settings, with_paths
from scenesig.errors import InputError, UsageError
from scenesig.labels.csv_escaping import path_from_text, path_to_text

FORMAT_VERSION = 1
"""Of the whole state, and not of this file alone."""

_START = f"""\
# What scenesig update remembers of this archive. You can edit it: each key is an option of that
# command, and a relative path starts from the archive's folder.

format = {FORMAT_VERSION}  # Of the files in this folder
folder = ""  # Where the archive was at the last run

"""


class SettingsFile(NamedTuple):
    """The settings, and the folder that the archive had when they were written."""

    settings: Settings
    folder: str


def parse_settings(content: bytes, path: Path) -> SettingsFile:
    """Read them, or name the line that is wrong."""
    text = _text(content, path)
    try:
        values = tomlkit.parse(text).unwrap()
    except TOMLKitError as error:
        line = _line_of(error) if isinstance(error, ParseError) else 1
        reason = str(error).partition(" at line")[0].rstrip(".")
        raise InputError(f"{path}, line {line}: {reason}; correct it, and run again") from error

    def wrong(key: str, problem: str) -> InputError:
        found = re.search(rf"^[ \t\[\"']*{re.escape(key)}\b", text, re.MULTILINE)
        line = text.count("\n", 0, found.start() if found else 0) + 1
        return InputError(f"{path}, line {line}: {problem}")

    version, folder = values.pop("format", None), values.pop("folder", None)
    if type(version) is not int or version < 1:
        raise wrong("format", f"put back format = {FORMAT_VERSION}")
    if version > FORMAT_VERSION:
        raise wrong("format", f"this state is from a newer scenesig (format {version}); upgrade it")
    if not (isinstance(folder, str) and os.path.isabs(folder := path_from_text(folder))):
        raise wrong("folder", 'put back folder = "...", with the full path of the archive')
    chosen: dict[str, Any] = {}
    for key, value in values.items():
        if key not in OPTIONS:
            raise wrong(key, f"there is no option {key}; choose from {', '.join(OPTIONS)}")
        item = OPTIONS[key]
        if not _is_of_kind(value, item.metadata["kind"]):
            raise wrong(key, f"{key} must be {item.metadata['kind']}")
        chosen[item.name] = tuple(value) if isinstance(value, list) else value
        try:
            Settings(**chosen).reading()
        except UsageError as error:
            raise wrong(key, str(error)) from error

    def absolute(name: str) -> str:
        return os.path.normpath(os.path.join(folder, os.path.expanduser(path_from_text(name))))

    return SettingsFile(with_paths(Settings(**chosen), absolute), folder)


def spell_settings(new: SettingsFile, content: bytes | None, path: Path) -> bytes:
    """Return the file's `content` with only those lines changed whose values have."""
    old = parse_settings(content, path) if content else SettingsFile(Settings(), "")
    if content and new == old:
        return content
    document = tomlkit.parse(_text(content, path) if content else _START)
    before, after = (with_paths(x.settings, path_to_text).chosen() for x in (old, new))
    document["folder"] = path_to_text(new.folder)
    for key, item in OPTIONS.items():
        value = after.get(item.name)
        if value is None:
            document.pop(key, None)
        elif value != before.get(item.name) or new.folder != old.folder:
            spelt = tomlkit.item(list(value) if isinstance(value, tuple) else value)
            document[key] = spelt if key in document else spelt.comment(item.metadata["meaning"])
    return tomlkit.dumps(document).encode()


def _line_of(error: ParseError) -> int:
    """A repeated key is only noticed once its line has been read."""
    return error.line - (isinstance(error.__cause__, KeyAlreadyPresent) and error.col == 0)


def _text(content: bytes, path: Path) -> str:
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: it is not UTF-8; save it as that") from error


def _is_of_kind(value: Any, kind: str) -> bool:
    """One text serves for a list of them."""
    items = value if isinstance(value, list) else [value]
    if kind == kinds.FLAG:
        return isinstance(value, bool)
    if kind == kinds.SHARE:
        return type(value) in (int, float) and 0 <= value <= 1
    if kind == kinds.NUMBERS:
        return isinstance(value, list) and all(type(x) in (int, float) for x in items)
    is_one = isinstance(value, str) or kind in (kinds.PATHS, kinds.TEXTS)
    return is_one and all(isinstance(x, str) and x.strip() and "\0" not in x for x in items)
