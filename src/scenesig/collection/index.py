"""Features kept between runs, keyed by file content and by all else that decides them."""

import os
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import DatabaseError
from typing import Self

import numpy as np

from scenesig.atomic import StrPath
from scenesig.collection.batch import Described
from scenesig.collection.database import connect, default_index_path, explained
from scenesig.collection.identity import Identity, stamp_of
from scenesig.images.options import Reading
from scenesig.images.reader import READER_VERSION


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
        self.database = connect(self.path)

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
        with explained(self.path):
            known = {name: row for name, *row in self.database.execute(query, names) if row[0]}
        return [
            Identity(path, row[0], row[1], True)
            if (row := known.get(name)) and row[0] == _current_stamp(path)
            else Identity(path)
            for path, name in zip(paths, names, strict=True)
        ]

    def fetch(self, identity: Identity, reading: Reading, specs: Sequence[str]) -> Described | None:
        """Return what is stored for a file's content, which may be only some of these parts."""
        with explained(self.path):
            rows = self.database.execute(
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
                if not isinstance(vector, bytes) or zlib.crc32(vector) != checksum:
                    raise DatabaseError("stored features fail their checksum")
                image.parts[spec] = np.frombuffer(vector, "<f4")
        return image

    def remember(self, identities: Iterable[Identity]) -> None:
        """Record which content these files have."""
        with explained(self.path), self.database:
            self._remember(identities)

    def store(self, images: Sequence[Described], reading: Reading) -> None:
        """Commit a batch of newly described files, all of them or none."""
        with explained(self.path), self.database:
            self._remember(image.identity for image in images)
            for image in images:
                facts = *image.size, image.fingerprint, image.caveat, image.is_own_output
                (picture,) = self.database.execute(
                    "INSERT INTO pictures VALUES (NULL, ?, ?, ?, ?, ?, ?, ?) "
                    "ON CONFLICT DO UPDATE SET rows = rows RETURNING id",
                    [image.digest, reading_key(reading), *facts],
                ).fetchone()
                vectors = {spec: row.astype("<f4").tobytes() for spec, row in image.parts.items()}
                self.database.executemany(
                    "INSERT OR IGNORE INTO features VALUES (?, ?, ?, ?)",
                    [(picture, spec, zlib.crc32(data), data) for spec, data in vectors.items()],
                )

    def summary(self) -> IndexSummary:
        """Return the index's place, its size, and what it holds."""
        with explained(self.path):
            files, pictures = (
                self.database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]
                for table in ("files", "pictures")
            )
            parts = dict(self.database.execute("SELECT part, count(*) FROM features GROUP BY part"))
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
            return nearest is not None and _has_entries(nearest)

        return self._drop(filter(is_gone, self._paths()))

    def forget(self, folders: Sequence[StrPath]) -> int:
        """Drop all files under these folders, there or not; return how many."""
        roots = [os.path.abspath(folder) for folder in folders]
        return self._drop(path for path in self._paths() if any(map(path.is_relative_to, roots)))

    def _remember(self, identities: Iterable[Identity]) -> None:
        self.database.executemany(
            "INSERT INTO files VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE "
            "SET stamp = ?2, digest = ?3 WHERE stamp != ?2 OR digest != ?3",
            [(os.fsencode(x.path), x.stamp if x.is_settled else "", x.digest) for x in identities],
        )

    def _paths(self) -> Iterable[Path]:
        return (
            Path(os.fsdecode(row[0])) for row in self.database.execute("SELECT path FROM files")
        )

    def _drop(self, paths: Iterable[Path]) -> int:
        with explained(self.path):
            doomed = [[os.fsencode(path)] for path in paths]
            with self.database:
                self.database.executemany("DELETE FROM files WHERE path = ?", doomed)
                self.database.execute(
                    "DELETE FROM pictures WHERE digest NOT IN (SELECT digest FROM files) "
                    "OR CAST(reading AS INTEGER) < ?",
                    [READER_VERSION],
                )
                self.database.execute(
                    "DELETE FROM sketches WHERE digest NOT IN (SELECT digest FROM pictures)"
                )
                self.database.execute(
                    "DELETE FROM sketchers WHERE basis NOT IN (SELECT basis FROM sketches)"
                )
            self.database.executescript(
                "PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)"
            )
        return len(doomed)


def reading_key(reading: Reading) -> str:
    """Return all that decides which pixels a file's bytes give."""
    return f"{READER_VERSION} {reading.bands} {reading.value_range}"


def _current_stamp(path: str) -> str | None:
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return None


def _has_entries(folder: Path) -> bool:
    try:
        with os.scandir(folder) as entries:
            return any(entries)
    except OSError:
        return False
