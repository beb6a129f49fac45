"""A fitted model: what it measures, its rule, and how far that can be trusted."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from scenesig.descriptors import Descriptor
from scenesig.descriptors.base import Block
from scenesig.errors import InputError, UsageError
from scenesig.images.options import Reading
from scenesig.images.picture import Floats
from scenesig.images.raster import Resolution
from scenesig.learning.confidence import Calibration, calibrate
from scenesig.learning.polynomial import fit_polynomial
from scenesig.learning.ridge import fit_ridge
from scenesig.learning.rule import Doubles, Rule, Scores, TrainingSet

MAX_CATEGORIES = 1000
MAX_FEATURES = 65_536
MAX_EXAMPLES = 100_000

CLOSE_CALL = "close call"
UNFAMILIAR = "unlike every example"

LEARNERS: dict[str, Callable[[TrainingSet, Sequence[Block]], tuple[Rule, Scores]]] = {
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
class Model:
    """All that the model file holds."""

    categories: list[Any]
    descriptor: Descriptor | None  # none for features computed elsewhere
    title: str
    width: int
    reading: Reading
    classifier: str
    rule: Rule
    calibration: Calibration
    example_size: tuple[int, int] | None  # the median rows and columns
    ground_resolution: Resolution | None  # of the examples, where known

    def describer(self) -> Descriptor:
        """Return the descriptor, for jobs that start from image files."""
        if self.descriptor is None:
            raise InputError("this model takes features computed elsewhere, and cannot read images")
        return self.descriptor

    def probabilities(self, features: Floats) -> Doubles:
        """Return each image's chance of each category, if it belongs to one of them."""
        return self.calibration.probabilities(self.rule.score_in_batches(features).values)

    def judge(
        self, features: Floats, caveats: Sequence[str], min_confidence: float | None = None
    ) -> list[Verdict]:
        """Return a verdict for each image. One with a caveat is always unsure."""
        line = self.calibration.min_confidence if min_confidence is None else min_confidence
        if not 0 <= line <= 1:
            raise UsageError(f"the least confidence must be from 0 to 1, got {line}")
        scores, verdicts = self.rule.score_in_batches(features), []
        chances = self.calibration.probabilities(scores.values)
        runner_up, best = np.argsort(-chances, axis=1, kind="stable")[:, 1::-1].T
        for row, doubt in enumerate(caveats):
            confidence = float(chances[row, best[row]])
            if not doubt and scores.distance[row] > self.calibration.max_distance:
                doubt = UNFAMILIAR
            if not doubt and confidence < line:
                doubt = f"{CLOSE_CALL} with {self.categories[runner_up[row]]}"
            verdicts.append(Verdict(self.categories[best[row]], confidence, doubt))
        return verdicts


def fit_model(
    examples: TrainingSet,
    categories: Sequence[Any],
    descriptor: Descriptor | None,
    classifier: str,
    reading: Reading,
    sizes: Sequence[tuple[int, int]],
    resolution: Resolution | None,
) -> tuple[Model, Doubles]:
    """Return the model, and each example's probabilities by one that did not see it."""
    check_classifier(classifier)
    width = examples.features.shape[1]
    if not 1 <= width <= MAX_FEATURES:
        raise UsageError(f"a model takes 1 to {MAX_FEATURES:,} features; got {width:,}")
    blocks = descriptor.blocks() if descriptor else [Block([""] * width)]
    rule, held_out = LEARNERS[classifier](examples, blocks)
    calibration = calibrate(held_out, examples)
    rows, columns = np.median(sizes, axis=0) if sizes else (0, 0)
    model = Model(
        categories=list(categories),
        descriptor=descriptor,
        title=descriptor.title() if descriptor else "precomputed",
        width=width,
        reading=reading,
        classifier=classifier,
        rule=rule,
        calibration=calibration,
        example_size=(int(rows), int(columns)) if sizes else None,
        ground_resolution=resolution,
    )
    return model, calibration.probabilities(held_out.values)


def check_classifier(name: str) -> None:
    """Refuse an unknown classifier."""
    if name not in LEARNERS:
        raise UsageError(f"there is no classifier {name!r}; choose from {', '.join(LEARNERS)}")


def check_example_count(labels: Sequence[Any]) -> None:
    """Refuse examples that are too few to learn from, or past the limits."""
    counts = Counter(labels)
    if len(counts) < 2:
        found = f"only {next(iter(counts))}" if counts else "none"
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
