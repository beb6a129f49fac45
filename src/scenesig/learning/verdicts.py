"""Classification with a reject option: from a head's chances to ok, unsure or none."""

from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

import numpy as np

from scenesig.arrays import Doubles, Floats
from scenesig.errors import UsageError
from scenesig.learning.confidence import sigmoid
from scenesig.learning.head import Head
from scenesig.learning.open_set.settings import USUAL
from scenesig.runtime.batching import slices
from scenesig.runtime.process_state import one_blas_thread

BARELY_SURE = "it has only just become likely enough"
BEST_CANDIDATE = "among the best candidates of a category that finds nothing"
CLOSE_CALL = "close call"
INDISTINCT = "this category cannot be told from the rest"
MAY_BE_NONE = "it may be in no category"
MAY_LIE_SIDEWAYS = "it may lie on its side"
NO_FIT = "no category fits"
TOO_FEW = "too few images to learn what is in no category"
UNFAMILIAR = "unlike every example"

NEARNESS_WEIGHTS = (-11.91, 6.74)
"""Without a collection, the log odds of being in a category come from the distance to the nearest
example, as a share of the limit for `UNFAMILIAR`. `benchmarks.ablation weights` fits them.
"""

_DOUBTS_OF_FIT = BEST_CANDIDATE, INDISTINCT, MAY_BE_NONE, MAY_LIE_SIDEWAYS, NO_FIT, TOO_FEW
_NO_FIT_CHANCE = 0.15
_HYSTERESIS = 2  # a factor on the odds
_BATCH = 256


class Scope(Enum):
    """What the images are taken to be."""

    COLLECTION = auto()  # anything; many may be in no category
    EXHAUSTIVE = auto()  # each is in a category, unless it resembles the category `none`
    CLASSES = auto()  # each is in a category, and `none` is an ordinary one


class _Fields(NamedTuple):
    label: Any
    confidence: float
    doubt: str


class Verdict(_Fields):
    """An image's best label, the chance that it is right, and why it is not `ok`, if it is not.

    Attributes
    ----------
    others
        A verdict for each further tag that is `ok` or `unsure`: the sure first, then the likeliest.
    """

    others: tuple["Verdict", ...] = ()
    _predicted: Any = None

    @classmethod
    def of(cls, tags: Sequence["Verdict"], predicted: Any) -> "Verdict":
        """Join those for an image's tags. The `predicted` one leads, unless only another is ok."""
        best, *others = sorted(
            tags, key=lambda x: (bool(x.doubt), x.label != predicted, -x.confidence)
        )
        joined = cls(*best)
        if others:
            joined.others = tuple(others)
        if best.label != predicted:
            joined._predicted = predicted
        return joined

    @property
    def predicted(self) -> Any:
        """The category that it would be in, if it had to be in exactly one."""
        return self.label if self._predicted is None else self._predicted

    def each(self) -> list["Verdict"]:
        """Return a verdict for each tag that is `ok` or `unsure`."""
        return [] if self.status == "none" else [Verdict(*self), *self.others]

    def at_least(self, confidence: float) -> "Verdict":
        """Return it with a doubt about each tag whose chance is below this."""
        tags = [
            Verdict(x.label, x.confidence, x.doubt or MAY_BE_NONE * (x.confidence < confidence))
            for x in self.each()
        ]
        return Verdict.of(tags, self.predicted) if tags else self

    def steadied(self, were_ok: Mapping[Any, bool], threshold: float) -> "Verdict":
        """Return it with hysteresis: a tag changes only if its chance is well past the threshold.

        `were_ok` tells for each category that was judged before whether the image had it.
        """
        odds = threshold / max(1 - threshold, 1e-9)
        low, high = (x / (1 + x) for x in (odds / _HYSTERESIS, odds * _HYSTERESIS))

        def steady(tag: Verdict) -> Verdict:
            is_by_chance = tag.doubt in ("", MAY_BE_NONE, TOO_FEW) or tag.doubt.startswith(
                CLOSE_CALL
            )
            if not (is_by_chance and tag.label in were_ok and low <= tag.confidence < high):
                return tag
            doubt = "" if were_ok[tag.label] else tag.doubt or BARELY_SURE
            return Verdict(tag.label, tag.confidence, doubt)

        tags = list(map(steady, self.each()))
        return Verdict.of(tags, self.predicted) if tags else self

    def tags(self) -> dict[Any, float]:
        """Return the chance of each tag that is `ok`, the best first."""
        return {x.label: x.confidence for x in self.each() if not x.doubt}

    @property
    def status(self) -> Literal["ok", "unsure", "none"]:
        if self.doubt == NO_FIT:
            return "none"
        return "unsure" if self.doubt else "ok"


def certainty(confidence: float, doubt: str) -> float:
    """Return the uncertainty-sampling score: review the lowest first."""
    if doubt in _DOUBTS_OF_FIT:  # a sure rejection is certain too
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
    threshold = usual_threshold(head, scope) if min_confidence is None else min_confidence
    if not 0 <= threshold <= 1:
        raise UsageError(f"the least confidence must be from 0 to 1, got {threshold}")
    verdicts = []
    for rows in slices(len(features), _BATCH):
        verdicts += _judge_batch(head, features[rows], scope, threshold)
    return [
        Verdict(verdict.predicted, verdict.confidence, caveat) if caveat else verdict
        for verdict, caveat in zip(verdicts, caveats or [""] * len(verdicts), strict=True)
    ]


def usual_threshold(head: Head, scope: Scope) -> float:
    """Return the one that the examples gave or, in a collection, its sample."""
    if scope is not Scope.COLLECTION:
        return head.calibration.min_confidence
    return float(head.open_set.threshold) if head.open_set else USUAL.least_threshold


def _judge_batch(head: Head, features: Floats, scope: Scope, threshold: float) -> list[Verdict]:
    points = head.scorer.transform(features)
    scores = head.scorer.score_points(points)
    chances = head.calibration.probabilities(scores.values)
    remoteness = scores.distance / max(head.calibration.max_distance, 1e-12)
    if scope is Scope.COLLECTION and head.open_set:
        return _several_tags(head, points[0], head.shares(chances), remoteness, threshold)
    return _one_tag(head, chances, remoteness, scope, threshold)


def _several_tags(
    head: Head, points: Floats, shares: Doubles, remoteness: Doubles, threshold: float
) -> list[Verdict]:
    """Ask of each category alone whether an image is in it."""
    model = head.open_set
    assert model
    vectors = model.embed(points)
    chances = model.chances(vectors, shares) * head.is_taught()
    is_likely = chances >= _NO_FIT_CHANCE
    is_sideways = model.may_lie_sideways(vectors) & ~is_likely.any(axis=1, keepdims=True)
    is_offered = chances >= model.offered_from
    indistinct = head.indistinct()

    def verdict(row: int, column: int) -> Verdict:
        label, chance = head.categories[column], float(chances[row, column])
        doubts = {
            MAY_LIE_SIDEWAYS: is_sideways[row, column],
            BEST_CANDIDATE: is_offered[row, column],
            UNFAMILIAR: remoteness[row] > 1,
            INDISTINCT: label in indistinct,
            MAY_BE_NONE: chance < threshold,
        }
        return Verdict(label, chance, next(filter(doubts.get, doubts), ""))

    verdicts = []
    for row, best in enumerate(shares.argmax(axis=1).tolist()):
        predicted = head.categories[best]
        columns = np.flatnonzero(is_likely[row] | is_offered[row] | is_sideways[row])
        tags = [verdict(row, column) for column in columns.tolist()]
        no_fit = Verdict(predicted, float(chances[row, best]), NO_FIT)
        verdicts.append(Verdict.of(tags or [no_fit], predicted))
    return verdicts


def _one_tag(
    head: Head, chances: Doubles, remoteness: Doubles, scope: Scope, threshold: float
) -> list[Verdict]:
    """Choose among the categories. In a collection, nearness to an example says that it fits."""
    selectable = np.ones(len(head.categories)) if scope is Scope.CLASSES else head.is_taught()
    best = np.where(selectable, chances, -1).argmax(axis=1)
    is_none = chances @ selectable < _NO_FIT_CHANCE
    slope, intercept = NEARNESS_WEIGHTS
    fits = (
        sigmoid(slope * remoteness + intercept) if scope is Scope.COLLECTION else np.ones(len(best))
    )

    verdicts = []
    for row, column in enumerate(best.tolist()):
        chance = float(chances[row, column])
        confidence = min(chance, float(fits[row]))
        if is_none[row]:
            doubt = NO_FIT
        elif remoteness[row] > 1:
            doubt = UNFAMILIAR
        elif confidence >= threshold:
            doubt = ""
        elif confidence < chance:
            doubt = TOO_FEW
        else:
            rival = np.where(np.arange(chances.shape[1]) == column, -1, chances[row]).argmax()
            doubt = f"{CLOSE_CALL} with {head.categories[rival]}"
        verdicts.append(Verdict(head.categories[column], confidence, doubt))
    return verdicts
