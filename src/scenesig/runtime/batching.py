"""Work in pieces of a bounded size."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import TypeVar

Item = TypeVar("Item")


def batched(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    """Yield lists of `size` items; the last may be shorter. Python 3.11 lacks this."""
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def slices(count: int, size: int) -> list[slice]:
    """Return the slices that take `count` rows, `size` at a time."""
    return [slice(start, start + size) for start in range(0, count, size)]
