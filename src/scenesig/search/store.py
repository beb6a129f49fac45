"""Search vectors in the index, so that opening a collection need not read all of its features."""

import zlib
from collections.abc import Iterable, Iterator

from scenesig.collection.database import verified
from scenesig.collection.index import Index

_FETCHED_TOGETHER = 1024


class EmbeddingStore:
    """The vectors of one collection. Without an index, it keeps nothing.

    `scope` names the collection, and `basis` all that its vectors depend on. Vectors of another
    basis are of no further use, and are replaced.
    """

    def __init__(self, index: Index | None, scope: bytes, basis: bytes) -> None:
        self._index = index
        self._scope = scope
        self._basis = basis

    def embedder(self) -> bytes | None:
        """Return what made the stored vectors, if they are of this basis."""
        query = "SELECT basis, checksum, arrays FROM sketchers WHERE basis = ?"
        return dict(self._select(query)).get(self._basis)

    def vectors(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield each stored digest and its vector."""
        query = "SELECT digest, checksum, vector FROM sketches WHERE basis = ?"
        return self._select(query)

    def start(self, embedder: bytes) -> None:
        """Begin this basis, in place of the collection's earlier one."""
        if self._index:
            with self._index.database.transaction() as database:
                keys = [self._scope, self._basis]
                database.execute("DELETE FROM sketchers WHERE scope = ? AND basis != ?", keys)
                values = [*keys, zlib.crc32(embedder), embedder]
                database.execute("INSERT OR IGNORE INTO sketchers VALUES (?, ?, ?, ?)", values)

    def add(self, vectors: Iterable[tuple[bytes, bytes]]) -> None:
        """Commit vectors by digest, unless another run has replaced this basis meanwhile."""
        if self._index:
            with self._index.database.transaction() as database:
                database.executemany(
                    "INSERT OR IGNORE INTO sketches "
                    "SELECT basis, ?, ?, ? FROM sketchers WHERE basis = ?",
                    [(digest, zlib.crc32(data), data, self._basis) for digest, data in vectors],
                )

    def _select(self, query: str) -> Iterator[tuple[bytes, bytes]]:
        """Yield the key and the checked data of each row, without holding the index between."""
        if self._index is None:
            return
        with self._index.database.transaction() as database:
            cursor = database.execute(query, [self._basis])
        while True:
            with self._index.database.transaction():
                rows = cursor.fetchmany(_FETCHED_TOGETHER)
                checked = [(key, verified(data, checksum)) for key, checksum, data in rows]
            if not checked:
                return
            yield from checked
