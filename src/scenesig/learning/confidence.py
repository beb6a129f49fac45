"""From scores to the chance of being right, fitted on scores of examples that were held out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenesig.learning.rule import Doubles, Scores, TrainingSet
from scenesig.learning.splits import distinct_counts

EXPECTED_PRECISION = 0.94
"""The share of `ok` labels that should be right, by the model's own confidence."""

_LINES = np.arange(0.6, 0.901, 0.01)
_FAMILIAR_QUANTILE, _FAMILIAR_MARGIN = 0.95, 1.25
_LEAST_SHARPNESS, _USUAL_SHARPNESS = 1e-3, 5.0


@dataclass(frozen=True)
class Calibration:
    """One factor on the scores, which changes no label, and the two lines for `unsure`."""

    sharpness: float
    min_confidence: float
    max_distance: float

    def probabilities(self, scores: Doubles) -> Doubles:
        return softmax(self.sharpness * scores)


class Sharpness(NamedTuple):
    factor: float
    offsets: Doubles  # add these to the scores, so that no category wins by its size
    loss: float  # mean log loss in nats, with every category counting equally


def calibrate(held_out: Scores, examples: TrainingSet) -> Calibration:
    """Fit the confidence, and draw the lines for close calls and for unfamiliar images."""
    factor = fit_sharpness(held_out.values, examples, offsets=False).factor
    confidence, weights = softmax(factor * held_out.values).max(axis=1), examples.fair_weights()
    margins = ((confidence >= _LINES[:, None]) * weights) @ (confidence - EXPECTED_PRECISION)
    line = _LINES[np.argmax(margins >= 0)] if (margins >= 0).any() else _LINES[-1]
    usual = np.quantile(
        held_out.distance, _FAMILIAR_QUANTILE, method="inverted_cdf", weights=weights
    )
    # With few examples, the farthest of them says little about how far the next may be.
    margin = _FAMILIAR_MARGIN + 4 / len(weights)
    return Calibration(factor, round(float(line), 2), float(margin * usual))


def fit_sharpness(scores: Doubles, examples: TrainingSet, offsets: bool = True) -> Sharpness:
    """Minimise the log loss by Newton's method, over a factor and a handicap for large categories.

    As in Platt's scaling, the truth is softened by one example's worth, so that a few cleanly
    separated examples do not give certainty.
    """
    # With its only group held out, a category cannot be found; that says nothing of confidence.
    telling = distinct_counts(examples.categories, examples.groups)[examples.categories] > 1
    if not telling.any():
        return Sharpness(_USUAL_SHARPNESS, np.zeros(scores.shape[1]), 0.0)
    count, weights = scores.shape[1], examples.fair_weights() * telling
    weights /= weights.sum()
    softening = float(weights @ weights)
    truth = np.eye(count)[examples.categories] * (1 - softening) + softening / count
    sizes = np.log(np.bincount(examples.categories))
    handicap = (sizes.mean() - sizes) * offsets
    unit = float(scores.std()) or 1.0
    terms = np.stack([scores / unit, np.broadcast_to(handicap, scores.shape)], axis=-1)

    def loss_at(values: Doubles) -> float:
        return float(-weights @ (truth * np.log(softmax(terms @ values) + 1e-300)).sum(axis=1))

    values = np.array([1.0, 0.0])
    loss = loss_at(values)
    for _ in range(50):
        chances = softmax(terms @ values)[..., None]
        centred = terms - (chances * terms).sum(axis=1, keepdims=True)
        gradient = -weights @ (truth[..., None] * centred).sum(axis=1)
        spread = (centred * np.sqrt(chances * weights[:, None, None])).reshape(-1, 2)
        step = np.linalg.solve(spread.T @ spread + 1e-9 * np.eye(2), gradient)
        if gradient @ step < 1e-8:
            break
        trials = (np.maximum(values - step / 2**i, [_LEAST_SHARPNESS, 0]) for i in range(12))
        better = next(((x, cost) for x in trials if (cost := loss_at(x)) < loss), None)
        if better is None:
            break
        values, loss = better
    factor = float(values[0] / unit)
    return Sharpness(factor, handicap * values[1] / factor, loss)


def softmax(scores: Doubles) -> Doubles:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Doubles = powers / powers.sum(axis=1, keepdims=True)
    return shares
