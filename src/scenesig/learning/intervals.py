"""A proportion and its confidence interval, from a stratified random sample."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

_TAIL = 0.025


class Tally(NamedTuple):
    """The sample of one stratum."""

    population: int
    drawn: int
    right: int


class Estimate(NamedTuple):
    """A share, and its 95% interval."""

    share: float
    low: float
    high: float
    answers: int


def estimate_share(tallies: Sequence[Tally]) -> Estimate:
    """Weight each stratum by its population.

    The interval is Clopper and Pearson's at the effective sample size (Korn and Graubard 1998).
    """
    from scipy.special import betaincinv

    population, drawn, right = np.array(tallies, float).T
    weights = population / population.sum()
    low = high = share = float(population @ (right / drawn) / population.sum())
    if variance := weights**2 @ (1 / drawn - 1 / population):
        hits, misses = share / variance, (1 - share) / variance
        low = float(betaincinv(hits, misses + 1, _TAIL)) if hits else 0.0
        high = float(betaincinv(hits + 1, misses, 1 - _TAIL)) if misses else 1.0
    return Estimate(share, low, high, int(drawn.sum()))


def estimate_exactly(tally: Tally) -> Estimate:
    """Return the hypergeometric interval, whose ends are shares that the population can have."""
    from scipy.special import gammaln

    def log_choose(n: Any, k: Any) -> Any:
        return gammaln(n + 1) - gammaln(k + 1) - gammaln(n - k + 1)

    population, drawn, right = tally
    totals = np.arange(right, population - (drawn - right) + 1)[:, None]
    counts = np.arange(drawn + 1)
    ways = log_choose(totals, counts) + log_choose(population - totals, drawn - counts)
    chances = np.exp(ways - log_choose(population, drawn))
    tails = chances[:, right:].sum(axis=1), chances[:, : right + 1].sum(axis=1)
    possible = totals[np.minimum(*tails) > _TAIL, 0] / population
    return Estimate(right / drawn, float(possible[0]), float(possible[-1]), drawn)
