"""Telling an edit of a whole category from corrections of single photos.

Whoever renames, merges or deletes a category has not looked at each of its photos. To learn from
that would make decisions of our guesses. Tables, sidecars and folders of links share this rule.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import NamedTuple

from scenesig.labels.names import is_same_label, label_key
from scenesig.learning.head import NONE, is_none

_MANY = 10
_ALL_OF_A_FEW = 5


class Edit(NamedTuple):
    """The label that we gave one photo, and the one that it has now, which may be the same."""

    old: str
    new: str


class BulkEdit(NamedTuple):
    """The same edit on `photos` of the `total` that had its old label."""

    old: str
    new: str
    photos: int
    total: int

    @property
    def is_fresh_start(self) -> bool:
        """Whether the label was deleted everywhere."""
        return is_none(self.new) and self.photos == self.total

    def __str__(self) -> str:
        change = "was removed from" if is_none(self.new) else f"became {self.new} on"
        return f"{self.old} {change} {self.photos:,} of its {self.total:,} photos"


def bulk_edits(
    edits: Iterable[Edit], categories: Collection[str], vanished: Collection[str] = ()
) -> dict[Edit, BulkEdit]:
    """Return those of the edits that are of a whole category.

    `vanished` are the old labels that no longer exist, such as those whose folders are gone.
    """
    counts = Counter(edits)
    totals = Counter[str]()
    for edit, count in counts.items():
        totals[edit.old] += count
    known = {NONE, *map(label_key, categories)}
    kept = {edit.old for edit in counts if is_same_label(*edit)}
    removed = sum(count for edit, count in counts.items() if is_none(edit.new))

    def is_bulk(old: str, new: str, count: int) -> bool:
        if is_none(new):
            return _is_most(count, totals[old]) or _is_most(removed, totals.total())
        if {label_key(old), label_key(new)} <= known:
            # A merger. Short of that, the model took one category for another.
            return old not in kept and _is_most(count, totals[old])
        if old in vanished:
            return 2 * count > totals[old]
        return _is_most(count, totals[old], _MANY if old in kept else _ALL_OF_A_FEW)

    return {
        edit: BulkEdit(*edit, count, totals[edit.old])
        for edit, count in counts.items()
        if not is_same_label(*edit) and is_bulk(*edit, count)
    }


def _is_most(count: int, total: int, least: int = _MANY) -> bool:
    return count >= least and 2 * count > total
