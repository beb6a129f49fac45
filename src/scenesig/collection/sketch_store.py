"""Search vectors in the index, so that opening a collection need not read all of its features."""

import zlib
from collections.abc import Iterable, Iterator
from sqlite3 import DatabaseError
from typing import Any

from scenesig.collection.database import explained
from scenesig.collection.index import Index


class SketchStore:
    """The vectors of one collection. Without an index, it keeps nothing.

    `scope` names the collection, and `basis` all that its vectors depend on. Vectors of another
    basis are of no further use, and are replaced.
    """

    def __init__(self, index: Index | None, scope: bytes, basis: bytes) -> None:
        self._index, self._scope, self._basis = index, scope, basis

    def sketcher(self) -> bytes | None:
        """Return what made the stored vectors, if they are of this basis."""
        query = "SELECT checksum, arrays FROM sketchers WHERE basis = ?"
        return next((self._checked(*row) for row in self._select(query)), None)

    def vectors(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield each stored digest and its vector."""
        query = "SELECT digest, checksum, vector FROM sketches WHERE basis = ?"
        return ((digest, self._checked(*stored)) for digest, *stored in self._select(query))

    def start(self, sketcher: bytes) -> None:
        """Begin this basis, in place of the collection's earlier one."""
        if self._index:
            with explained(self._index.path), self._index.database as database:
                keys = [self._scope, self._basis]
                database.execute("DELETE FROM sketchers WHERE scope = ? AND basis != ?", keys)
                values = [*keys, zlib.crc32(sketcher), sketcher]
                database.execute("INSERT OR IGNORE INTO sketchers VALUES (?, ?, ?, ?)", values)

    def add(self, vectors: Iterable[tuple[bytes, bytes]]) -> None:
        """Commit vectors by digest, unless another run has replaced this basis meanwhile."""
        if self._index:
            with explained(self._index.path), self._index.database as database:
                database.executemany(
                    "INSERT OR IGNORE INTO sketches "
                    "SELECT basis, ?, ?, ? FROM sketchers WHERE basis = ?",
                    [(digest, zlib.crc32(data), data, self._basis) for digest, data in vectors],
                )

    def _select(self, query: str) -> Iterator[Any]:
        if self._index:
            with explained(self._index.path):
                yield from self._index.database.execute(query, [self._basis])

    def _checked(self, checksum: int, data: bytes) -> bytes:
        if self._index and not (isinstance(data, bytes) and zlib.crc32(data) == checksum):
            with explained(self._index.path):
                raise DatabaseError("stored search vectors fail their checksum")
        return data
