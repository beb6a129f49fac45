"""Positive-unlabelled learning by self-training, with kernel ridge regression.

The unlabelled rows start as negatives of low weight, as in the biased SVM of Liu and others (2003).
Each round then gives pseudo-labels to the likely positives and more weight to the reliable
negatives. All scores are leave-one-out, so an example scores as an unlabelled positive would. The
examples' median score then sets the scale, in the role of Elkan and Noto's (2008) constant c.
"""

from typing import NamedTuple

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.solvers import ExactRidge

UNLABELLED = -1
MEMBER_SCORE = 0.75  # where a usual example of the category has 1

_ROUNDS = 4
_RIDGE = 0.03
_FIRST_WEIGHT = 0.05  # of an unlabelled row, beside an example's 1
_LATER_WEIGHT = 0.15
_LATER_EXAMPLE_WEIGHT = 0.3  # less than at first, or the examples' domain shift would be learnt
_UNDECIDED_WEIGHT = 0.002
_OUTSIDER_SCORE = 0.55
_OUTSIDER_SURROUNDINGS = 0.5
_LEAST_FIRST_SPREAD = 0.4
_LEAST_UNIT = 0.01
_NEAR_MISS = 0.25  # from this share of the median example's score, up to a member's
_LOWEST_QUANTILE = 0.15
_SHARES_OF_NONE = 0.25, 0.4  # among the examples; a few are there to make a category narrower


class Regression(NamedTuple):
    """Both are (rows, categories), and scaled so that a usual example of each category scores 1."""

    coefficients: Floats
    held_out: Floats


def self_train(
    kernel: Floats, neighbours: Integers, labels: Integers, guesses: Integers, is_taught: Floats
) -> Regression:
    """Fit, pseudo-label the rows that score like examples, and refit.

    Parameters
    ----------
    neighbours
        Each row's nearest rows.
    labels
        Each row's category, or `UNLABELLED`.
    guesses
        The only category that each row may join.
    is_taught
        For each category 1, or 0 for that of the examples which are in none.
    """
    rows = np.arange(len(labels))
    is_example = labels != UNLABELLED
    guesses = np.where(is_example, labels, guesses)
    memberships = np.diag(is_taught)[guesses]
    is_positive = is_example & memberships.any(axis=1)
    targets = memberships * is_example[:, None]
    weights = np.where(is_example, 1, _FIRST_WEIGHT)
    for number in range(_ROUNDS + 1):
        coefficients, held_out = _regress(kernel, targets, weights)
        units = _units(held_out, labels, is_taught)
        scores = (held_out / units)[rows, guesses]
        if number == 0:
            # A small sample gives few negatives, which compresses the scores; stretch them.
            spread = max(float(scores[is_positive].std()), 0.02)
            scores = 1 + (scores - 1) * max(1, _LEAST_FIRST_SPREAD / spread)
        is_member = scores > MEMBER_SCORE
        targets = memberships * (is_example | is_member)[:, None]
        # A reliable negative needs low-scoring neighbours too, or noise would split a category.
        around = (held_out / units)[neighbours, guesses[:, None]].mean(axis=1)
        is_outsider = (scores <= _OUTSIDER_SCORE) & (around <= _OUTSIDER_SURROUNDINGS)
        weights = np.select(
            [is_positive, is_example, is_member | is_outsider],
            [_LATER_EXAMPLE_WEIGHT, 1, _LATER_WEIGHT],
            _UNDECIDED_WEIGHT,
        )
    return Regression(coefficients / units, held_out / units)


def _regress(kernel: Floats, targets: Floats, weights: Doubles) -> Regression:
    regression = ExactRidge(kernel, _RIDGE / weights)
    return Regression(regression.coefficients(targets), regression.held_out(targets))


def _units(held_out: Floats, labels: Integers, is_taught: Floats) -> Floats:
    """Return the score that counts as 1 for each category: usually its median example's.

    Hard negatives, the examples of none that nearly fit, tighten the boundary and cost recall. So
    the more a category has, the lower is the quantile of its examples that sets the scale.
    """
    units = np.ones(len(is_taught), np.float32)
    is_of_none = (labels != UNLABELLED) & (is_taught[labels] == 0)
    pull = np.interp(is_of_none.sum() / np.sum(labels != UNLABELLED), _SHARES_OF_NONE, [0, 1])
    for category in np.intersect1d(labels, np.flatnonzero(is_taught)):
        own = held_out[labels == category, category]
        least, most = np.multiply([_NEAR_MISS, MEMBER_SCORE], np.median(own))
        of_none = held_out[is_of_none, category]
        near_misses = np.count_nonzero((of_none > least) & (of_none < most))
        quantile = np.interp(near_misses * pull, [0, len(own)], [0.5, _LOWEST_QUANTILE])
        units[category] = max(np.quantile(own, quantile), _LEAST_UNIT)
    return units
