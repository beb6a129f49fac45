"""Features kept between runs, keyed by file content and by all else that decides them."""

import os
import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Connection
from typing import Self

import numpy as np

from scenesig.collection.batch import Described
from scenesig.collection.database import Database, default_index_path, verified
from scenesig.collection.identity import Identity, stamp_of
from scenesig.images.options import Reading
from scenesig.images.reader import READER_VERSION
from scenesig.images.walk import has_visible_entries
from scenesig.paths import StrPath


@dataclass(frozen=True)
class IndexSummary:
    path: Path
    size: int  # in bytes
    files: int
    pictures: int
    parts: dict[str, int]  # the number of pictures that each descriptor has features for


class Index:
    """An SQLite file that several runs can share. Everything in it can be computed again.

    Without a path, it is the one that the command line uses.
    """

    def __init__(self, path: StrPath | None = None) -> None:
        self.path = default_index_path() if path is None else Path(path)
        self.database = Database(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self.database.close()

    def recall(self, paths: Sequence[str]) -> list[Identity]:
        """Return each file's identity, with a digest if it is unchanged since it was hashed."""
        names = list(map(os.fsencode, paths))
        query = (
            f"SELECT path, stamp, digest FROM files WHERE path IN ({','.join('?' * len(names))})"
        )
        with self.database.transaction() as connection:
            known = {name: row for name, *row in connection.execute(query, names) if row[0]}
        return [
            Identity(path, row[0], row[1], True)
            if (row := known.get(name)) and row[0] == _current_stamp(path)
            else Identity(path)
            for path, name in zip(paths, names, strict=True)
        ]

    def fetch(self, identity: Identity, reading: Reading, specs: Sequence[str]) -> Described | None:
        """Return what is stored for a file's content, which may be only some of these parts."""
        with self.database.transaction() as connection:
            rows = connection.execute(
                "SELECT rows, columns, fingerprint, caveat, is_own_output, part, checksum, vector "
                "FROM pictures JOIN features ON picture = id WHERE digest = ? AND reading = ? "
                f"AND part IN ({','.join('?' * len(specs))})",
                [identity.digest, reading_key(reading), *specs],
            ).fetchall()
            if not rows:
                return None
            height, width, fingerprint, caveat, is_own_output = rows[0][:5]
            image = Described(
                identity, None, (height, width), fingerprint, caveat, bool(is_own_output)
            )
            for *_, spec, checksum, vector in rows:
                image.parts[spec] = np.frombuffer(verified(vector, checksum), "<f4")
        return image

    def remember(self, identities: Iterable[Identity]) -> None:
        """Record which content these files have."""
        with self.database.transaction() as connection:
            _remember(connection, identities)

    def store(self, images: Sequence[Described], reading: Reading) -> None:
        """Commit a batch of newly described files, all of them or none."""
        with self.database.transaction() as connection:
            _remember(connection, [image.identity for image in images])
            for image in images:
                facts = *image.size, image.fingerprint, image.caveat, image.is_own_output
                key = image.digest, reading_key(reading)
                # In two steps, as SQLite has RETURNING only from 3.35.
                connection.execute(
                    "INSERT OR IGNORE INTO pictures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)",
                    [*key, *facts],
                )
                (picture,) = connection.execute(
                    "SELECT id FROM pictures WHERE digest = ? AND reading = ?", key
                ).fetchone()
                vectors = {spec: row.astype("<f4").tobytes() for spec, row in image.parts.items()}
                connection.executemany(
                    "INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?)",
                    [(picture, spec, zlib.crc32(data), data) for spec, data in vectors.items()],
                )

    def summary(self) -> IndexSummary:
        """Return the index's place, its size, and what it holds."""
        with self.database.transaction() as connection:
            files, pictures = (
                connection.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
                for table in ("files", "pictures")
            )
            parts = dict(connection.execute("SELECT part, count(*) FROM features GROUP BY part"))
            log = self.path.with_name(f"{self.path.name}-wal")
            size = sum(file.stat().st_size for file in (self.path, log) if file.exists())
        return IndexSummary(self.path.absolute(), size, files, pictures, parts)

    def prune(self, folders: Sequence[StrPath] = ()) -> int:
        """Drop the files that are gone, and the features that no file has; return how many files.

        An unmounted drive looks like a missing or empty folder. So a file counts as gone only if
        its own folder is there and not empty, or one between it and one of `folders` is.
        """
        roots = [Path(os.path.abspath(folder)) for folder in folders]

        def is_gone(path: Path) -> bool:
            within = [root for root in roots if path.is_relative_to(root)]
            if os.path.lexists(path) or (roots and not within):
                return False
            above = [folder for folder in path.parents if any(map(folder.is_relative_to, within))]
            nearest = next(filter(os.path.exists, above or [path.parent]), None)
            return nearest is not None and has_visible_entries(nearest)

        return self._drop(is_gone)

    def forget(self, folders: Sequence[StrPath]) -> int:
        """Drop all files under these folders, there or not; return how many."""
        roots = [os.path.abspath(folder) for folder in folders]
        return self._drop(lambda path: any(map(path.is_relative_to, roots)))

    def _drop(self, is_doomed: Callable[[Path], bool]) -> int:
        with self.database.transaction() as connection:
            files = connection.execute("SELECT path FROM files")
            doomed = [row for row in files if is_doomed(Path(os.fsdecode(row[0])))]
            connection.executemany("DELETE FROM files WHERE path = ?", doomed)
            connection.execute(
                "DELETE FROM pictures WHERE digest NOT IN (SELECT digest FROM files) "
                "OR CAST(reading AS INTEGER) < ?",
                [READER_VERSION],
            )
            connection.execute(
                "DELETE FROM sketches WHERE digest NOT IN (SELECT digest FROM pictures)"
            )
            connection.execute(
                "DELETE FROM sketchers WHERE basis NOT IN (SELECT basis FROM sketches)"
            )
        with self.database.transaction() as connection:
            connection.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")
        return len(doomed)


def _remember(connection: Connection, identities: Iterable[Identity]) -> None:
    connection.executemany(
        "INSERT INTO files VALUES (?, ?, ?) ON CONFLICT (path) DO UPDATE "
        "SET stamp = excluded.stamp, digest = excluded.digest "
        "WHERE stamp != excluded.stamp OR digest != excluded.digest",
        [(os.fsencode(x.path), x.stamp if x.is_settled else "", x.digest) for x in identities],
    )


def reading_key(reading: Reading) -> str:
    """Return all that decides which pixels a file's bytes give."""
    return f"{READER_VERSION} {reading.bands} {reading.value_range}"


def _current_stamp(path: str) -> str | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None
