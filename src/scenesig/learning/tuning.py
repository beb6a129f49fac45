"""The default classifier's hyperparameters, by coordinate descent on the leave-one-out log loss.

With twenty examples a category, a free search would overfit that loss. So there are few
hyperparameters, on a logarithmic grid, with a Gaussian prior around their usual values.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.blocks import Block, spans, symmetries
from scenesig.learning.confidence import fit_temperature
from scenesig.learning.kernel import Centres
from scenesig.learning.scaler import Scaler
from scenesig.learning.solvers import ExactRidge
from scenesig.learning.training_set import TrainingSet

USUAL_DECAY = 0.7  # the kernel is exp(-decay) at the mean squared distance
USUAL_RIDGE = 0.01
_STEP_PRICE = 0.75  # in nats over all examples, for each squared step from the usual value
_RIDGE_STEP = 5.0
_WEIGHT_STEP = 2.0
_ROUNDS = 3


class Settings(NamedTuple):
    weights: Doubles  # for each feature; they include the kernel's width
    ridge: float
    orders: Integers  # the symmetries to average over


def tune(examples: TrainingSet, scaler: Scaler, blocks: Sequence[Block]) -> Settings:
    """Choose the symmetry, then the kernel's width, the ridge and each block's weight."""
    orders = symmetries(blocks)
    columns = spans(blocks)
    live = [at for at, span in enumerate(columns) if scaler.scale[span].any()]
    weights = np.zeros(len(scaler.scale))
    if not live:
        return Settings(weights, USUAL_RIDGE, orders[:1])
    distances = np.stack([_distances(examples, scaler, columns[at], orders) for at in live], axis=1)
    usual = np.array([blocks[at].weight for at in live])

    def resolve(steps: Doubles) -> tuple[Doubles, float]:
        shares = usual * _WEIGHT_STEP ** steps[2:]
        decay = USUAL_DECAY * _WEIGHT_STEP ** steps[0]
        return decay * shares / shares.sum(), USUAL_RIDGE * _RIDGE_STEP ** steps[1]

    def cost(steps: Doubles, count: int) -> float:
        shares, ridge = resolve(steps)
        exponents = -shares.astype(np.float32) @ distances[:count]
        kernel = np.exp(exponents.clip(min=-60)).mean(axis=0).reshape(-1, len(examples.groups))
        regression = ExactRidge(kernel.astype(float), ridge / examples.fair_weights())
        held_out = regression.held_out(targets(examples), examples.shared_groups())
        loss = fit_temperature(held_out, examples).loss
        return len(kernel) * loss + _STEP_PRICE * (float(steps @ steps) + 2 * (count != 2))

    steps = np.zeros(2 + len(live))
    best, count = min((cost(steps, count), count) for count in (1, 2, 8) if count <= len(orders))
    for _ in range(_ROUNDS):
        before = best
        for unit in np.eye(len(steps))[: len(steps) if len(live) > 1 else 2]:
            for trial in (steps + unit, steps - unit):
                if (trial_cost := cost(trial, count)) < best:
                    best = trial_cost
                    steps = trial
                    break
        if best == before:
            break
    shares, ridge = resolve(steps)
    for at, share in zip(live, shares, strict=True):
        weights[columns[at]] = share
    return Settings(weights, ridge, orders[:count])


def targets(examples: TrainingSet) -> Doubles:
    """Return each example's ideal scores, which sum to 0."""
    count = examples.categories.max() + 1
    ideal: Doubles = np.eye(count)[examples.categories] - 1 / count
    return ideal


def _distances(examples: TrainingSet, scaler: Scaler, span: slice, orders: Integers) -> Floats:
    only = np.zeros(len(scaler.scale))
    only[span] = 1
    points, colour_penalty = scaler.weighted(only).transform(examples.features)
    scaled = np.ascontiguousarray(points[:, span]), colour_penalty
    distances = Centres(scaled, orders[:, span] - span.start).squared_distances(scaled)
    return distances.reshape(len(orders), -1)
