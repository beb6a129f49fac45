"""Calibration by temperature scaling (Guo and others 2017), on leave-one-out scores."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenesig.arrays import Doubles
from scenesig.learning.scorer import Scores
from scenesig.learning.splits import distinct_counts
from scenesig.learning.training_set import TrainingSet

EXPECTED_PRECISION = 0.97
"""The share of `ok` labels that should be right, by the model's own confidence, which is a little
high for them.
"""

_THRESHOLDS = np.arange(0.6, 0.901, 0.01)
_FAMILIAR_QUANTILE = 0.95
_FAMILIAR_MARGIN = 1.25
_LEAST_INVERSE_TEMPERATURE = 1e-3
_USUAL_INVERSE_TEMPERATURE = 5.0


@dataclass(frozen=True)
class Calibration:
    """One factor on the scores, which changes no label, and the two thresholds for `unsure`."""

    inverse_temperature: float
    min_confidence: float
    max_distance: float

    def probabilities(self, scores: Doubles) -> Doubles:
        return softmax(self.inverse_temperature * scores)


class TemperatureFit(NamedTuple):
    factor: float
    offsets: Doubles  # add these to the scores, so that no category wins by its size
    loss: float  # mean log loss in nats, with every category counting equally


def calibrate(held_out: Scores, examples: TrainingSet) -> Calibration:
    """Fit the confidence, and draw the thresholds for close calls and for unfamiliar images."""
    scores, typical = _typical(held_out.values, examples)
    factor = fit_temperature(scores, typical, offsets=False).factor
    confidence = softmax(factor * scores).max(axis=1)
    weights = typical.fair_weights()
    margins = ((confidence >= _THRESHOLDS[:, None]) * weights) @ (confidence - EXPECTED_PRECISION)
    threshold = _THRESHOLDS[np.argmax(margins >= 0)] if (margins >= 0).any() else _THRESHOLDS[-1]
    weights = examples.fair_weights()
    usual = np.quantile(
        held_out.distance, _FAMILIAR_QUANTILE, method="inverted_cdf", weights=weights
    )
    # With few examples, the farthest of them says little about how far the next may be.
    margin = _FAMILIAR_MARGIN + 4 / len(np.unique(examples.groups))
    return Calibration(factor, round(float(threshold), 2), float(margin * usual))


def _typical(scores: Doubles, examples: TrainingSet) -> tuple[Doubles, TrainingSet]:
    """Leave out the corrections if enough examples remain, as they are a biased, hard sample."""
    if examples.is_hard is None or not examples.is_hard.any():
        return scores, examples
    typical = examples.subset(~examples.is_hard)
    present, numbers = np.unique(typical.categories, return_inverse=True)
    if len(present) < 2:
        return scores, examples
    return scores[~examples.is_hard][:, present], typical._replace(categories=numbers)


def fit_temperature(scores: Doubles, examples: TrainingSet, offsets: bool = True) -> TemperatureFit:
    """Minimise the log loss by Newton's method, over a factor and a logit adjustment for size.

    As in Platt's scaling, the truth is softened by one example's worth, so that a few cleanly
    separated examples do not give certainty.
    """
    # With its only group held out, a category cannot be found; that says nothing of confidence.
    telling = distinct_counts(examples.categories, examples.groups)[examples.categories] > 1
    if not telling.any():
        return TemperatureFit(_USUAL_INVERSE_TEMPERATURE, np.zeros(scores.shape[1]), 0.0)
    count = scores.shape[1]
    weights = examples.fair_weights() * telling
    weights /= weights.sum()
    softening = float(weights @ weights)
    truth = np.eye(count)[examples.categories] * (1 - softening) + softening / count
    sizes = np.log(examples.sizes())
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
        trials = (
            np.maximum(values - step / 2**i, [_LEAST_INVERSE_TEMPERATURE, 0]) for i in range(12)
        )
        better = next(((x, cost) for x in trials if (cost := loss_at(x)) < loss), None)
        if better is None:
            break
        values, loss = better
    factor = float(values[0] / unit)
    return TemperatureFit(factor, handicap * values[1] / factor, loss)


def softmax(scores: Doubles) -> Doubles:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares: Doubles = powers / powers.sum(axis=1, keepdims=True)
    return shares


def sigmoid(log_odds: Doubles) -> Doubles:
    chances: Doubles = (1 + np.tanh(log_odds / 2)) / 2
    return chances
