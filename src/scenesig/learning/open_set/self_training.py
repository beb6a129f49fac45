"""One category's ridge regression against the unlabelled rows, improved by self-training.

The unlabelled start as negatives of low weight, as in the biased SVM of Liu and others (2003).
Each round then gives pseudo-labels to the likely positives, and more weight to the reliable
negatives. All scores are leave-one-out, so an example scores as an unlabelled positive would. The
examples' median score then sets the scale, in the role of Elkan and Noto's (2008) constant c.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats, Integers
from scenesig.learning.open_set.settings import Settings
from scenesig.learning.solvers import LowRankRidge

NO, UNKNOWN, YES, SIDEWAYS = -1, 0, 1, 2
"""The answers for a row and a category. The last is for an example that was turned on its side."""

_TOP_BIN = 0.75
_LEAST_FOR_PRIOR = 10


class Regression(NamedTuple):
    """Both are scaled so that the median example scores 1."""

    coefficients: Floats
    held_out: Floats


def self_train(
    features: Floats,
    neighbours: Integers,
    answers: NDArray[np.int8],
    is_labelled: NDArray[np.bool_],
    settings: Settings,
) -> Regression:
    """Fit, pseudo-label the rows that score like examples, and refit.

    Parameters
    ----------
    neighbours
        Each row's nearest rows.
    answers
        Each row's answer for this category.
    is_labelled
        Whether a row has an answer for any category. Such a row has full weight in the first
        fit, which cancels what all examples share, such as a watermark.
    """
    is_example = answers == YES
    weights = np.where(is_labelled, 1, settings.first_weight)
    # Examples that score like everything else fill the sample, or are vague. Beside other
    # categories, vague is the safer reading.
    most_prior = settings.most_prior if (is_labelled & ~is_example).any() else np.inf
    fit = regress(features, is_example, is_example, weights, settings)
    for _ in range(settings.rounds):
        is_member = (fit.held_out > settings.member_score) & (answers == UNKNOWN)
        # A reliable negative needs low-scoring neighbours too, or noise would split a category.
        is_apart = fit.held_out[neighbours].mean(axis=1) <= settings.outsider_neighbourhood
        is_outsider = is_apart & (fit.held_out <= settings.outsider_score)
        # Where much of the sample are members, their lowest scores would split them too.
        unlabelled = fit.held_out[~is_labelled]
        prior = settings.prior_margin * _class_prior(unlabelled, fit.held_out[is_example])
        if settings.least_prior < prior < most_prior:
            is_outsider &= is_labelled | (fit.held_out < np.quantile(unlabelled, max(1 - prior, 0)))
        weights = np.select(
            [is_example, answers == NO, is_member, is_outsider],
            [
                settings.example_weight,
                settings.rejected_weight,
                settings.member_weight,
                settings.outsider_weight,
            ],
        )
        fit = regress(features, is_example | is_member, is_example, weights, settings)
    return fit


def _class_prior(unlabelled: Floats, examples: Floats) -> float:
    """Estimate the share of positives from a bin that holds three quarters of the examples.

    This is the top-bin estimator of Blanchard, Lee and Scott (2010). With few examples, one poor
    score would stretch the bin, so there is no estimate.
    """
    in_bin = float(np.mean(unlabelled > np.quantile(examples, 1 - _TOP_BIN)))
    return in_bin / _TOP_BIN if len(examples) >= _LEAST_FOR_PRIOR else 0


def regress(
    features: Floats,
    is_positive: NDArray[np.bool_],
    is_example: NDArray[np.bool_],
    weights: Floats,
    settings: Settings,
) -> Regression:
    """Fit once, with the positives as 1 and all other rows as 0."""
    targets = is_positive[:, None].astype(np.float32)
    regression = LowRankRidge(features, weights.astype(np.float32), settings.ridge)
    held_out = regression.held_out(targets)[:, 0].astype(np.float32)
    # Examples that score no better than the base rate, or than noise, would make members of all.
    base_rate = float(np.average(is_positive, weights=weights))
    of_negatives = np.minimum(weights, settings.outsider_weight) * ~is_positive + 1e-9
    deviations = held_out - np.average(held_out, weights=of_negatives)
    noise = float(np.sqrt(np.average(deviations**2, weights=of_negatives)))
    unit = max(float(np.median(held_out[is_example])), base_rate, settings.noise_floor * noise)
    coefficients = regression.coefficients(targets)[:, 0].astype(np.float32)
    return Regression(coefficients / unit, held_out / unit)
