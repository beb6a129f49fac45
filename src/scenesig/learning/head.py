"""The head of a model: all that is learnt, from features to each category's probability."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from scenesig.arrays import Doubles, Floats
from scenesig.errors import InputError, UsageError
from scenesig.learning.blocks import Block
from scenesig.learning.confidence import Calibration, calibrate
from scenesig.learning.polynomial import fit_polynomial
from scenesig.learning.positive_unlabelled import (
    LEAST_COHESION,
    OpenSetModel,
    fit_positive_unlabelled,
)
from scenesig.learning.ridge import fit_ridge
from scenesig.learning.scorer import Scorer, Scores
from scenesig.learning.training_set import TrainingSet
from scenesig.runtime.process_state import one_blas_thread

MAX_CATEGORIES = 1000
MAX_FEATURES = 65_536
MAX_EXAMPLES = 100_000

NONE = "none"
"""The label of examples that are in no category."""

LEARNERS: dict[str, Callable[[TrainingSet, Sequence[Block]], tuple[Scorer, Scores]]] = {
    "default": fit_ridge,
    "paper": partial(fit_polynomial, against_all=False),
    "paper-one-against-all": partial(fit_polynomial, against_all=True),
}


@dataclass
class Head:
    """All that was learnt. It holds only arrays and names, so it can score anywhere."""

    categories: list[Any]  # with `NONE`, if there were such examples
    width: int  # the number of features
    learner: str  # its key in `LEARNERS`
    scorer: Scorer
    calibration: Calibration
    open_set: OpenSetModel | None = None  # once it has been fitted on unlabelled images too

    def probabilities(self, features: Floats) -> Doubles:
        """Return each image's chance of each category, if it belongs to one of them."""
        return self.calibration.probabilities(self.scorer.score(features).values)

    def is_taught(self) -> Floats:
        """Return 1 for each category, but 0 for `NONE`."""
        return np.array([not is_none(name) for name in self.categories], np.float32)

    def fit_unlabelled(self, sample: Floats) -> "Head":
        """Return a copy with positive-unlabelled learning on a sample, if that is large enough."""
        open_set = fit_positive_unlabelled(self.scorer, sample, self.is_taught())
        return replace(self, open_set=open_set)

    def indistinct(self) -> list[Any]:
        """Return the categories that could not be told from the rest of the collection."""
        if self.open_set is None:
            return []
        is_vague = self.is_taught() * (self.open_set.cohesion < LEAST_COHESION)
        return [self.categories[at] for at in np.flatnonzero(is_vague)]


def is_none(label: Any) -> bool:
    """Tell whether a label says that an image is in no category."""
    return isinstance(label, str) and label.casefold() == NONE


@one_blas_thread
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


def can_be_learnt(labels: Iterable[Any]) -> bool:
    """Tell whether some category has the two examples that it needs."""
    return any(count > 1 and not is_none(label) for label, count in Counter(labels).items())


def check_example_count(labels: Sequence[Any]) -> None:
    """Refuse examples that are too few to learn from, or past the limits."""
    counts = Counter(labels)
    taught = [label for label in counts if not is_none(label)]
    if not taught:
        found = f"only examples of {NONE}" if counts else "no examples"
        raise InputError(f"examples of at least one category are needed; found {found}")
    if len(counts) > MAX_CATEGORIES or len(labels) > MAX_EXAMPLES:
        raise InputError(
            f"{len(labels):,} examples in {len(counts):,} categories; "
            f"the limits are {MAX_EXAMPLES:,} and {MAX_CATEGORIES:,}"
        )
    if lonely := [str(label) for label in taught if counts[label] < 2]:
        raise InputError(
            f"there is a single example of {', '.join(lonely[:10])}; one class needs at least "
            "two, and about twenty is good. Add some, or check the spelling"
        )


def check_choice(categories: Sequence[Any], purpose: str) -> None:
    """Refuse a single category, for a job that can only choose among them."""
    if len(categories) < 2:
        raise InputError(f"{purpose} needs at least two categories; found only {categories[0]}")
