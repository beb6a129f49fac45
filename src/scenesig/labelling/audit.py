"""Estimating precision from a stratified random sample of tags, drawn before any answer."""

import hashlib
import json
import random
from dataclasses import dataclass, field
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
    drawn
        For each category, some of the unlabelled files that were `ok`, in a random order.
    sizes
        How many such files there were.
    basis
        A digest of the model's labels and settings.
    labelled
        The number of those labels.
    changed
        The share of the tags that the `LAST_LABELS` had changed, if that could be told.
    pages
        How many have been shown.
    answered
        The files that were labelled as part of it. Elsewhere, a person picks and chooses.
    """

    drawn: dict[str, list[str]]
    sizes: dict[str, int]
    basis: str
    labelled: int
    changed: float | None
    pages: int = 1
    answered: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        tagged: dict[str, list[str]],
        labels: dict[str, str],
        settings: str,
        changed: float | None,
    ) -> Self:
        lots = random.Random(_digest(labels, ""))
        drawn = {name: lots.sample(x, min(len(x), _MOST_DRAWN)) for name, x in tagged.items()}
        sizes = {name: len(files) for name, files in tagged.items()}
        return cls(drawn, sizes, _digest(labels, settings), len(labels), changed)

    def page(self, number: int) -> dict[str, list[str]]:
        """Return each category's files on a page, counted from 1."""
        each = min(_MOST_EACH, max(_LEAST_EACH, _PAGE // max(1, len(self.drawn))))
        return {x: files[(number - 1) * each : number * each] for x, files in self.drawn.items()}

    def open_page(self, labels: dict[str, str]) -> int:
        """Return the first page that lacks an answer, or else the last."""
        answers = self._answers(labels)
        for number in range(1, self.pages):
            if not all(path in answers for x in self.page(number).values() for path in x):
                return number
        return self.pages

    def has_more(self) -> bool:
        return any(self.page(self.pages + 1).values())

    def note_answers(self, paths: list[str]) -> None:
        pages = map(self.page, range(1, self.pages + 1))
        shown = {path for page in pages for files in page.values() for path in files}
        self.answered = sorted({*self.answered, *shown.intersection(paths)})

    def is_current(self, labels: dict[str, str], settings: str) -> bool:
        """Tell whether nothing has changed since it was drawn, but for its own answers."""
        answers = self._answers(labels)
        others = {path: label for path, label in labels.items() if path not in answers}
        return self.basis == _digest(others, settings)

    def tallies(self, labels: dict[str, str]) -> dict[str, Tally]:
        """Count only whole pages: people answer for the wrong photos first, which biases a part."""
        answers = self._answers(labels)
        tallies = {}
        # A category that has been renamed since would seem to be all wrong.
        for name in filter(set(labels.values()).__contains__, self.drawn):
            given = []
            for number in range(1, self.pages + 1):
                files = self.page(number)[name]
                if not all(path in answers for path in files):
                    break
                given += [answers[path] for path in files]
            if given:
                tallies[name] = Tally(self.sizes[name], len(given), given.count(name))
        return tallies

    def precisions(self, labels: dict[str, str]) -> tuple[dict[str, Estimate], Estimate | None]:
        """Return that of each category with answers; and of all tags, if each has some."""
        tallies = self.tallies(labels)
        each = {name: estimate_share([tally]) for name, tally in tallies.items()}
        is_whole = tallies and len(tallies) == len(self.drawn)
        return each, estimate_share(list(tallies.values())) if is_whole else None

    def _answers(self, labels: dict[str, str]) -> dict[str, str]:
        return {path: labels[path] for path in self.answered if path in labels}


def _digest(labels: dict[str, str], settings: str) -> str:
    return hashlib.sha256(json.dumps([labels, settings], sort_keys=True).encode()).hexdigest()[:16]
