"""A write-ahead log of what one run changes, from which `undo` takes it back.

Each entry is a line of JSON, and then the bytes that the file had before. An entry is written
before its change is made, so a run that is killed has changed nothing that the log lacks.
"""

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from enum import StrEnum
from pathlib import Path
from typing import IO, Any, NamedTuple

from scenesig.errors import InputError, OutputError
from scenesig.files.paths import StrPath
from scenesig.files.stamps import current_stamp


class Kind(StrEnum):
    START = "start"  # the first entry, with the archive's folder and that of its state
    STATE = "state"
    SIDECAR = "sidecar"
    LINKS = "links"


class Entry(NamedTuple):
    """One change. A digest is empty where there was, or is to be, no file."""

    kind: Kind
    path: str
    before: str
    after: str
    mode: int
    size: int  # of the content before
    details: Any


class UndoLog:
    """The log of a run on the archive `folder`. Its file is made with the first change.

    Attributes
    ----------
    written, stamps_before
        The digest that each file was given, and the stamp that it had until then.
    """

    def __init__(self, path: Path, folder: StrPath, state: StrPath) -> None:
        self.path = path
        self.written: dict[str, str] = {}
        self.stamps_before: dict[str, str] = {}
        self._start = _spelt(Entry(Kind.START, os.fspath(folder), "", "", 0, 0, os.fspath(state)))
        self._length = 0

    def note(
        self,
        kind: Kind,
        path: StrPath,
        before: bytes | None,
        after: bytes | None,
        details: Any = None,
    ) -> None:
        """Say that a file is about to be written, or with no `after` removed."""
        mode = 0 if before is None else stat.S_IMODE(os.stat(path).st_mode)
        digests = digest_of(before), digest_of(after)
        entry = Entry(kind, os.fspath(path), *digests, mode, len(before or b""), details)
        self._append(self._start * (self._length == 0) + _spelt(entry) + (before or b""))
        self.written[entry.path] = entry.after
        self.stamps_before[entry.path] = current_stamp(path)

    def _append(self, data: bytes) -> None:
        try:
            self.path.parent.mkdir(exist_ok=True)
            # Private, as it holds the sidecars of photos that others may not be allowed to see.
            with open(self.path, "ab", opener=lambda x, flags: os.open(x, flags, 0o600)) as stream:
                stream.truncate(self._length)  # a full disk may have cut the last entry short
                stream.write(data)
        except OSError as error:
            if self._length == 0:
                with suppress(OSError):
                    self.path.unlink()
            raise OutputError(f"cannot write {self.path}: {error.strerror}") from error
        self._length += len(data)


def read_log(path: Path) -> tuple[Entry, dict[int, Entry]]:
    """Check a log. Return its start, and its other entries by the offsets of their content."""
    with path.open("rb") as stream:
        entries = _checked_entries(stream, path)
        _, start = next(entries, (0, Entry(Kind.START, "", "", "", 0, 0, "")))
        return start, dict(entries)


def content_before(entry: Entry, offset: int, log: IO[bytes]) -> bytes | None:
    log.seek(offset)
    return log.read(entry.size) if entry.before else None


def content_of(path: StrPath) -> bytes | None:
    """Return a file's bytes, or nothing if there is none."""
    try:
        return Path(path).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def digest_of(content: bytes | None) -> str:
    return "" if content is None else hashlib.sha256(content).hexdigest()


def _spelt(entry: Entry) -> bytes:
    return json.dumps(entry).encode() + b"\n"


def _checked_entries(stream: IO[bytes], path: Path) -> Iterator[tuple[int, Entry]]:
    """A last entry that a kill has cut short has changed nothing."""
    number = 1
    while (line := stream.readline()).endswith(b"\n"):
        try:
            kind, *rest = json.loads(line)
            entry = Entry(Kind(kind), *rest)
            offset, content = stream.tell(), stream.read(entry.size)
            if len(content) < entry.size:
                return
            if entry.before not in ("", digest_of(content)):
                raise ValueError("its content has changed")
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{path}, line {number}: it is damaged ({error}), so that run cannot be undone. "
                "To go on to the run before, delete this file"
            ) from error
        yield offset, entry
        number += 1 + content.count(b"\n")
