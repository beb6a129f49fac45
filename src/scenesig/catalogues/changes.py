"""What was done, or would be done, to the user's tags and links, and the limit on what may go."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from scenesig.errors import FallbackRefused, TooManyRemovals
from scenesig.labels.results import Row

TOO_MANY = " (too many without `force=True`)"

_MOST_REMOVED = 10
_MOST_REMOVED_SHARE = 1 / 5


class Change(NamedTuple):
    """`keep` is a file left in place to be safe, and `skip` one that could not be dealt with."""

    action: Literal["add", "update", "remove", "keep", "skip"]
    path: str
    note: str


@dataclass
class Tally:
    """How many tags or links each category has, and how many it would gain and lose.

    Attributes
    ----------
    refused
        How many of those that it loses a person has said no to.
    untaught
        How many stay because the run does not know their category.
    """

    noun: Literal["tags", "links"]
    present: Counter[str] = field(default_factory=Counter)
    added: Counter[str] = field(default_factory=Counter)
    removed: Counter[str] = field(default_factory=Counter)
    refused: Counter[str] = field(default_factory=Counter)
    untaught: Counter[str] = field(default_factory=Counter)

    def excessive(self) -> list[str]:
        """Return the categories that would lose so many that it may be a slip."""
        return [
            label
            for label, count in sorted((self.removed - self.refused).items())
            if count > max(_MOST_REMOVED, _MOST_REMOVED_SHARE * self.present[label])
        ]

    def lines(self) -> list[str]:
        """Return a line for each category."""
        excessive = self.excessive()
        lines = []
        for label in sorted(self.present + self.added):
            line = (
                f"{label}: {self.present[label]:,} {self.noun} now, "
                f"{self.added[label]:,} to add, {self.removed[label]:,} to remove"
            )
            line += TOO_MANY * (label in excessive)
            lines.append(line + " (not taught in this run)" * (label in self.untaught))
        return lines


def check_removals(tallies: list[Tally]) -> None:
    """Refuse to remove more than ten of a category's tags or links, and over a fifth of them."""
    if excessive := [tally for tally in tallies if tally.excessive()]:
        nouns = " and ".join(tally.noun for tally in excessive)
        labels = ", ".join(sorted({label for tally in excessive for label in tally.excessive()}))
        raise TooManyRemovals(
            f"this run would remove many {nouns} of {labels}, so it wrote nothing. Check its "
            "examples and options. If you mean it, add `force=True`"
        ).with_details([line for tally in tallies for line in tally.lines()])


def check_may_tag(rows: Iterable[Row]) -> None:
    """Refuse the rows of a run whose default descriptor fell back."""
    for row in rows:
        if row.basis.fallback_reason:
            raise FallbackRefused("write tags or links", row.basis.fallback_reason)
