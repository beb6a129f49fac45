"""The share of right labels in a population, from a random sample of each of its parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_TAIL = 0.025


class Tally(NamedTuple):
    """The sample of one part. `unknown` were drawn, but got no answer."""

    population: int
    right: int
    wrong: int
    unknown: int = 0

    @property
    def answers(self) -> int:
        return self.right + self.wrong


class Estimate(NamedTuple):
    """A share, and its 95% interval."""

    share: float
    low: float
    high: float
    answers: int


def estimate_share(tallies: Sequence[Tally]) -> Estimate:
    """Weight each part by its population; each needs an answer.

    The interval is Clopper and Pearson's, at the size of a simple sample that would be as exact.
    """
    from scipy.special import betaincinv

    population, right, wrong, unknown = np.array(tallies, float).T
    drawn = right + wrong + unknown
    weights = population / population.sum()
    low, high = (min(1.0, float(weights @ (x / drawn))) for x in (right, right + unknown))
    if variance := weights**2 @ (1 / drawn - 1 / population):
        size = 1 / variance
        low = float(betaincinv(size * low, size * (1 - low) + 1, _TAIL)) if low > 0 else 0.0
        high = float(betaincinv(size * high + 1, size * (1 - high), 1 - _TAIL)) if high < 1 else 1.0
    return Estimate(float(weights @ (right / (right + wrong))), low, high, int(sum(right + wrong)))
