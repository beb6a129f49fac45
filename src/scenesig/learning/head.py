"""The head of a model: from features to a label, and how far that can be trusted."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scenesig.arrays import Doubles, Floats
from scenesig.errors import InputError, UsageError
from scenesig.learning.blocks import Block
from scenesig.learning.confidence import Calibration, calibrate
from scenesig.learning.polynomial import fit_polynomial
from scenesig.learning.ridge import fit_ridge
from scenesig.learning.scorer import Scorer, Scores
from scenesig.learning.training_set import TrainingSet

MAX_CATEGORIES = 1000
MAX_FEATURES = 65_536
MAX_EXAMPLES = 100_000

CLOSE_CALL = "close call"
UNFAMILIAR = "unlike every example"

LEARNERS: dict[str, Callable[[TrainingSet, Sequence[Block]], tuple[Scorer, Scores]]] = {
    "default": fit_ridge,
    "paper": partial(fit_polynomial, against_all=False),
    "paper-one-against-all": partial(fit_polynomial, against_all=True),
}


class Verdict(NamedTuple):
    """The best label, the chance that it is right, and why it is unsure, if it is."""

    label: Any
    confidence: float
    doubt: str


@dataclass
class Head:
    """All that was learnt. It holds only arrays and names, so it can score anywhere."""

    categories: list[Any]
    width: int  # the number of features
    learner: str  # its key in `LEARNERS`
    scorer: Scorer
    calibration: Calibration

    def probabilities(self, features: Floats) -> Doubles:
        """Return each image's chance of each category, if it belongs to one of them."""
        return self.calibration.probabilities(self.scorer.score_in_batches(features).values)

    def judge(
        self,
        features: Floats,
        caveats: Sequence[str] | None = None,
        min_confidence: float | None = None,
    ) -> list[Verdict]:
        """Return a verdict for each image. One with a caveat is always unsure."""
        threshold = self.calibration.min_confidence if min_confidence is None else min_confidence
        if not 0 <= threshold <= 1:
            raise UsageError(f"the least confidence must be from 0 to 1, got {threshold}")
        scores = self.scorer.score_in_batches(features)
        chances = self.calibration.probabilities(scores.values)
        best, runner_up = np.argsort(-chances, axis=1, kind="stable")[:, :2].T
        verdicts = []
        for row, doubt in enumerate(caveats or [""] * len(features)):
            confidence = float(chances[row, best[row]])
            if not doubt and scores.distance[row] > self.calibration.max_distance:
                doubt = UNFAMILIAR
            if not doubt and confidence < threshold:
                doubt = f"{CLOSE_CALL} with {self.categories[runner_up[row]]}"
            verdicts.append(Verdict(self.categories[best[row]], confidence, doubt))
        return verdicts


def fit_head(
    examples: TrainingSet, categories: Sequence[Any], blocks: Sequence[Block], learner: str
) -> tuple[Head, Doubles]:
    """Return the head, and each example's probabilities by one that did not see it."""
    check_learner(learner)
    width = examples.features.shape[1]
    if not 1 <= width <= MAX_FEATURES:
        raise UsageError(f"a model takes 1 to {MAX_FEATURES:,} features; got {width:,}")
    scorer, held_out = LEARNERS[learner](examples, blocks)
    calibration = calibrate(held_out, examples)
    head = Head(list(categories), width, learner, scorer, calibration)
    return head, calibration.probabilities(held_out.values)


def check_learner(name: str) -> None:
    """Refuse an unknown kind of classifier."""
    if name not in LEARNERS:
        raise UsageError(f"there is no classifier {name!r}; choose from {', '.join(LEARNERS)}")


def check_example_count(labels: Sequence[Any]) -> None:
    """Refuse examples that are too few to learn from, or past the limits."""
    counts = Counter(labels)
    if len(counts) < 2:
        found = f"only {next(iter(counts))}, which is one class" if counts else "none"
        raise InputError(f"examples of at least two categories are needed; found {found}")
    if len(counts) > MAX_CATEGORIES or len(labels) > MAX_EXAMPLES:
        raise InputError(
            f"{len(labels):,} examples in {len(counts):,} categories; "
            f"the limits are {MAX_EXAMPLES:,} and {MAX_CATEGORIES:,}"
        )
    if lonely := [str(label) for label, count in counts.items() if count < 2]:
        raise InputError(
            f"there is a single example of {', '.join(lonely[:10])}; each category needs at least "
            "two, and about twenty is good. Add some, or check the spelling"
        )
