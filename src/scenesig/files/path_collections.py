"""Millions of paths in a few bytes each, so that a run's memory hardly grows with its files."""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, overload

import numpy as np

from scenesig.arrays import Integers
from scenesig.runtime.batching import batched

_CHUNK = 1024
_LEAST_PENDING = 4096


class PathList(Sequence[str]):
    """A list that only grows, compressed in chunks. Reading it in order is quick."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._chunks: list[bytes] = []
        self._tail: list[str] = []
        self._opened: tuple[int, list[str]] = -1, []
        for path in paths:
            self.append(path)

    def append(self, path: str) -> None:
        self._tail.append(path)
        if len(self._tail) == _CHUNK:
            text = "\0".join(self._tail).encode(errors="surrogatepass")
            self._chunks.append(zlib.compress(text, 1))
            self._tail = []

    def __len__(self) -> int:
        return _CHUNK * len(self._chunks) + len(self._tail)

    def __iter__(self) -> Iterator[str]:
        for number in range(len(self._chunks) + 1):
            yield from self._chunk(number)

    @overload
    def __getitem__(self, at: int) -> str: ...
    @overload
    def __getitem__(self, at: slice) -> list[str]: ...
    def __getitem__(self, at: int | slice) -> str | list[str]:
        if isinstance(at, slice):
            return [self[place] for place in range(len(self))[at]]
        number, place = divmod(range(len(self))[at], _CHUNK)
        return self._chunk(number)[place]

    def _chunk(self, number: int) -> list[str]:
        if number == len(self._chunks):
            return self._tail
        opened = self._opened
        if opened[0] != number:
            text = zlib.decompress(self._chunks[number]).decode(errors="surrogatepass")
            opened = self._opened = number, text.split("\0")
        return opened[1]


class PathSet:
    """A set for counting, which keeps only each path's 64-bit hash."""

    def __init__(self, paths: Iterable[str] = ()) -> None:
        self._sorted: Integers = np.empty(0, np.int64)
        self._pending: list[int] = []
        self.update(paths)

    def update(self, paths: Iterable[str]) -> None:
        for some in batched(map(hash, paths), _LEAST_PENDING):
            self._pending += some
            if len(self._pending) > max(_LEAST_PENDING, len(self._sorted) // 8):
                self._hashes()

    def __len__(self) -> int:
        return len(self._hashes())

    def __contains__(self, path: str) -> bool:
        hashes = self._hashes()
        place = hashes.searchsorted(hash(path))
        return bool(place < len(hashes) and hashes[place] == hash(path))

    def __and__(self, other: "PathSet") -> "PathSet":
        return self - (self - other)

    def __sub__(self, other: "PathSet") -> "PathSet":
        mine, theirs = self._hashes(), other._hashes()
        if len(theirs) == 0:
            return self._of(mine)
        return self._of(mine[theirs.take(theirs.searchsorted(mine), mode="clip") != mine])

    def _hashes(self) -> Integers:
        if self._pending:
            self._sorted = _merged(self._sorted, self._pending)
            self._pending = []
        return self._sorted

    @classmethod
    def _of(cls, hashes: Integers) -> "PathSet":
        result = cls()
        result._sorted = hashes
        return result


def _merged(first: Integers, second: Any) -> Integers:
    """NumPy's own union builds a hash table, which is slower and many times as large."""
    both: Integers = np.concatenate([first, second])
    both.sort(kind="stable")
    return np.delete(both, np.flatnonzero(both[1:] == both[:-1]))
