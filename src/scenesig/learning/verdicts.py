"""Classification with a reject option: from a head's probabilities to ok, unsure or none."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles, Floats
from scenesig.errors import UsageError
from scenesig.learning.confidence import sigmoid, softmax
from scenesig.learning.head import Head
from scenesig.runtime.batching import slices
from scenesig.runtime.process_state import one_blas_thread

CLOSE_CALL = "close call"
INDISTINCT = "this category cannot be told from the rest"
MAY_BE_NONE = "it may be in no category"
NO_FIT = "no category fits"
TOO_FEW = "too few images to learn what is in no category"
UNFAMILIAR = "unlike every example"

NEARNESS_WEIGHTS = (-11.91, 6.86)
"""Without a collection, the log odds of being in a category come from the distance to the nearest
example, as a share of the limit for `UNFAMILIAR`. `benchmarks.collection weights` fits them.
"""

_LEAST_CONFIDENCE = 0.6
_CAUTIOUS_CONFIDENCE = 0.75
_NO_FIT_CHANCE = 0.15
_FEW_OUTSIDE = 1 / 3
_SURE_MATCH = 0.95
_BATCH = 256


class Scope(Enum):
    """What the images are taken to be."""

    COLLECTION = auto()  # anything; many may be in no category
    EXHAUSTIVE = auto()  # each is in a category, unless it resembles the category `none`
    CLASSES = auto()  # each is in a category, and `none` is an ordinary one


class Verdict(NamedTuple):
    """The best label, the chance that it is right, and why it is not `ok`, if it is not."""

    label: Any
    confidence: float
    doubt: str

    @property
    def status(self) -> Literal["ok", "unsure", "none"]:
        if self.doubt == NO_FIT:
            return "none"
        return "unsure" if self.doubt else "ok"


def certainty(confidence: float, doubt: str) -> float:
    """Return the uncertainty-sampling score: review the lowest first."""
    if doubt in (INDISTINCT, MAY_BE_NONE, NO_FIT, TOO_FEW):  # a sure rejection is certain too
        return max(confidence, 1 - confidence)
    return confidence - (doubt == UNFAMILIAR) / 2


@one_blas_thread
def judge(
    head: Head,
    features: Floats,
    scope: Scope,
    caveats: Sequence[str] | None = None,
    min_confidence: float | None = None,
) -> list[Verdict]:
    """Return a verdict for each image. One with a caveat is always unsure."""
    threshold = _usual_threshold(head, scope) if min_confidence is None else min_confidence
    if not 0 <= threshold <= 1:
        raise UsageError(f"the least confidence must be from 0 to 1, got {threshold}")
    verdicts = []
    for rows in slices(len(features), _BATCH):
        verdicts += _judge_batch(head, features[rows], scope, threshold)
    return [
        verdict._replace(doubt=caveat) if caveat else verdict
        for verdict, caveat in zip(verdicts, caveats or [""] * len(verdicts), strict=True)
    ]


def _usual_threshold(head: Head, scope: Scope) -> float:
    """Return a threshold that is higher for features that make more mistakes on the examples."""
    if scope is not Scope.COLLECTION:
        return head.calibration.min_confidence
    if head.open_set is None:
        return _CAUTIOUS_CONFIDENCE
    # In a collection the same labels get lower confidences, so twice the doubt is allowed.
    doubt = 2 * (1 - head.calibration.min_confidence)
    return float(np.clip(1 - doubt, _LEAST_CONFIDENCE, _CAUTIOUS_CONFIDENCE))


def _judge_batch(head: Head, features: Floats, scope: Scope, threshold: float) -> list[Verdict]:
    points = head.scorer.transform(features)
    scores = head.scorer.score_points(points)
    chances = head.calibration.probabilities(scores.values)
    remoteness = scores.distance / max(head.calibration.max_distance, 1e-12)
    selectable = np.ones(len(head.categories)) if scope is Scope.CLASSES else head.is_taught()
    best = np.where(selectable, chances, -1).argmax(axis=1)
    fits, is_none = _fits(head, points[0], remoteness, scope)
    if head.open_set and np.exp(head.open_set.outside) < _FEW_OUTSIDE:
        # Where most images fit, a sure match may only be of a kind that the examples lack.
        is_none &= (chances.max(axis=1) < _SURE_MATCH) | (remoteness > 1)
    is_none |= chances @ selectable < _NO_FIT_CHANCE
    if scope is Scope.COLLECTION and head.open_set:
        # The open-set model has learnt from the category `none`, which must not count twice.
        chances = softmax(np.where(selectable, np.log(chances + 1e-300), -np.inf))
    indistinct = head.indistinct() if scope is Scope.COLLECTION else []
    doubt_of_fit = MAY_BE_NONE if head.open_set else TOO_FEW

    verdicts = []
    for row, column in enumerate(best.tolist()):
        label = head.categories[column]
        chance = float(chances[row, column])
        confidence = min(chance, float(fits[row, column]))
        if is_none[row]:
            doubt = NO_FIT
        elif remoteness[row] > 1:
            doubt = UNFAMILIAR
        elif label in indistinct:
            doubt = INDISTINCT
        elif confidence >= threshold:
            doubt = ""
        elif confidence < chance:
            doubt = doubt_of_fit
        else:
            rival = np.where(np.arange(chances.shape[1]) == column, -1, chances[row]).argmax()
            doubt = f"{CLOSE_CALL} with {head.categories[rival]}"
        verdicts.append(Verdict(label, confidence, doubt))
    return verdicts


def _fits(
    head: Head, points: Floats, remoteness: Doubles, scope: Scope
) -> tuple[Doubles, NDArray[np.bool_]]:
    """Return the chance that each image fits each category at all, and whether it fits none."""
    shape = len(points), len(head.categories)
    never = np.zeros(len(points), bool)
    if scope is not Scope.COLLECTION:
        return np.ones(shape), never
    if head.open_set is None:
        slope, intercept = NEARNESS_WEIGHTS
        return np.broadcast_to(sigmoid(slope * remoteness + intercept)[:, None], shape), never
    fits = head.open_set.chances(points) * head.is_taught()
    return fits, fits.max(axis=1) < _NO_FIT_CHANCE
