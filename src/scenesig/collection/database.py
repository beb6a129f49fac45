"""The index's SQLite file: where it is, its schema, and what can be wrong with it."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from scenesig.errors import InputError, OutputError

SCHEMA_VERSION = 1

_APPLICATION_ID = b"scsg"
_PATIENCE_SECONDS = 120
_SCHEMA = f"""
PRAGMA page_size = 4096;
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN IMMEDIATE;
PRAGMA application_id = {int.from_bytes(_APPLICATION_ID)};
PRAGMA user_version = {SCHEMA_VERSION};
CREATE TABLE IF NOT EXISTS files (
    path BLOB PRIMARY KEY, stamp TEXT NOT NULL, digest BLOB NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS pictures (
    id INTEGER PRIMARY KEY, digest BLOB NOT NULL, reading TEXT NOT NULL,
    rows INTEGER NOT NULL, columns INTEGER NOT NULL, fingerprint BLOB NOT NULL,
    caveat TEXT NOT NULL, is_own_output INTEGER NOT NULL,
    UNIQUE (digest, reading)
);
CREATE TABLE IF NOT EXISTS features (
    picture INTEGER NOT NULL REFERENCES pictures ON DELETE CASCADE, part TEXT NOT NULL,
    checksum INTEGER NOT NULL, vector BLOB NOT NULL,
    UNIQUE (picture, part)
);
CREATE TABLE IF NOT EXISTS sketchers (
    scope BLOB NOT NULL, basis BLOB NOT NULL UNIQUE, checksum INTEGER NOT NULL, arrays BLOB NOT NULL
);
CREATE TABLE IF NOT EXISTS sketches (
    basis BLOB NOT NULL REFERENCES sketchers (basis) ON DELETE CASCADE, digest BLOB NOT NULL,
    checksum INTEGER NOT NULL, vector BLOB NOT NULL,
    PRIMARY KEY (basis, digest)
) WITHOUT ROWID;
COMMIT;
"""


def default_index_path() -> Path:
    """Return ``SCENESIG_INDEX``, or else a file in the user's cache folder."""
    named = os.environ.get("SCENESIG_INDEX")
    return Path(named or platformdirs.user_cache_path("scenesig") / "index.sqlite").expanduser()


def connect(path: Path) -> sqlite3.Connection:
    """Open an index, or create one where there is no file or an empty one."""
    with explained(path):
        if path.exists():
            _check_header(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        connection = sqlite3.connect(path, _PATIENCE_SECONDS, isolation_level="IMMEDIATE")
        try:
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > SCHEMA_VERSION:
                raise InputError(
                    f"the index {path} is from a newer scenesig (schema {version}; this one reads "
                    f"{SCHEMA_VERSION}); upgrade scenesig, or name another with --index"
                )
            if version == 0:
                connection.executescript(_SCHEMA)
            _use_write_ahead_log(connection)
            connection.executescript("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;")
        except BaseException:
            connection.close()
            raise
    return connection


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's errors into messages that name the index and a way out."""
    try:
        yield
    except (sqlite3.DatabaseError, OSError) as error:
        name = getattr(error, "sqlite_errorname", "")
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise OutputError(
                f"cannot write the index {path}: {error}; its disk may be full. Work so far is "
                "kept: free some space and run again, or use --no-index"
            ) from error
        if isinstance(error, OSError) or name.startswith(
            ("SQLITE_BUSY", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")
        ):
            raise OutputError(
                f"cannot use the index {path}: {error}; name another with --index, "
                "or use --no-index"
            ) from error
        raise InputError(
            f"the index {path} is damaged ({error}); delete it, and it will be rebuilt"
        ) from error


def _check_header(path: Path) -> None:
    """Look before SQLite does, which may alter another program's database just by opening it."""
    if path.is_file():
        with path.open("rb") as stream:
            header = stream.read(72)
        if not header or (header[:16], header[68:]) == (b"SQLite format 3\0", _APPLICATION_ID):
            return
    raise InputError(
        f"{path} is not a scenesig index, or its start is damaged. It was left as it is; "
        "name another with --index"
    )


def _use_write_ahead_log(connection: sqlite3.Connection) -> None:
    """SQLite does not wait for this lock by itself, and two runs may start together."""
    limit = time.monotonic() + _PATIENCE_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > limit:
                raise
            time.sleep(0.05)
