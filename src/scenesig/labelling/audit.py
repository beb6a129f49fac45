"""A random sample of each category's tags, drawn before anyone has answered, and what it shows."""

import hashlib
import json
import random
from dataclasses import dataclass
from typing import Self

from scenesig.learning.intervals import Estimate, Tally, estimate_share

LAST_LABELS = 48
_MOST_DRAWN = 100
_PAGE = 60
_LEAST_EACH = 4
_MOST_EACH = 24


@dataclass
class Audit:
    """An answer is a label like any other, so undo and edits of the table change the figures too.

    Attributes
    ----------
    drawn : for each category, some of the unlabelled files that were `ok`, in a random order.
    sizes : how many such files there were.
    shown : how many of each category have been shown.
    basis : a digest of the labels that the model had.
    labelled : their number.
    changed : the share of the tags that the `LAST_LABELS` had changed, if that could be told.
    """

    drawn: dict[str, list[str]]
    sizes: dict[str, int]
    shown: int
    basis: str
    labelled: int
    changed: float | None

    @classmethod
    def of(
        cls, tagged: dict[str, list[str]], labels: dict[str, str], changed: float | None
    ) -> Self:
        basis = _digest(labels)
        lots = random.Random(basis)
        drawn = {name: lots.sample(x, min(len(x), _MOST_DRAWN)) for name, x in tagged.items()}
        sizes = {name: len(files) for name, files in tagged.items()}
        audit = cls(drawn, sizes, 0, basis, len(labels), changed)
        audit.shown = audit.step()
        return audit

    def step(self) -> int:
        """Return how many of each category a page has."""
        return min(_MOST_EACH, max(_LEAST_EACH, _PAGE // max(1, len(self.drawn))))

    def page(self) -> dict[str, list[str]]:
        return {x: files[self.shown - self.step() : self.shown] for x, files in self.drawn.items()}

    def has_more(self) -> bool:
        return any(len(files) > self.shown for files in self.drawn.values())

    def is_current(self, labels: dict[str, str]) -> bool:
        """Tell whether the only labels that have been given since are its own answers."""
        asked = {path for files in self.drawn.values() for path in files[: self.shown]}
        return self.basis == _digest({x: label for x, label in labels.items() if x not in asked})

    def tallies(self, labels: dict[str, str]) -> dict[str, Tally]:
        """Count up to each category's last answer. One that was left out may be right or wrong."""
        tallies = {}
        for name, files in self.drawn.items():
            answers = [labels.get(path, "") for path in files[: self.shown]]
            while answers and not answers[-1]:
                answers.pop()
            right, unknown = answers.count(name), answers.count("")
            tallies[name] = Tally(self.sizes[name], right, len(answers) - right - unknown, unknown)
        return tallies

    def precisions(self, labels: dict[str, str]) -> tuple[dict[str, Estimate], Estimate | None]:
        """Return that of each category with an answer; and of all tags, if each has one."""
        # A category that has been renamed since would seem to be all wrong.
        present = set(labels.values())
        tallies = {x: t for x, t in self.tallies(labels).items() if t.answers and x in present}
        each = {name: estimate_share([tally]) for name, tally in tallies.items()}
        is_whole = tallies and len(tallies) == len(self.drawn)
        return each, estimate_share(list(tallies.values())) if is_whole else None


def _digest(labels: dict[str, str]) -> str:
    return hashlib.sha256(json.dumps(labels, sort_keys=True).encode()).hexdigest()[:16]
