"""From examples to a model, with an honest account of how good it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenesig.arrays import Doubles
from scenesig.labels.decisions import Decisions
from scenesig.learning.splits import distinct_counts, even_sample
from scenesig.learning.validation import Evaluation, Protocol, validate
from scenesig.model.classifier import SceneClassifier, assembled
from scenesig.model.examples import Examples
from scenesig.model.measurement import PRECOMPUTED
from scenesig.runtime.progress import Progress, no_progress

_MOST_FOR_ESTIMATE = 3000
_SUSPECT_CONFIDENCE = 0.75
_SUSPECT_ODDS = 4


class Suspect(NamedTuple):
    """An example that the other examples would firmly put in another category."""

    path: str
    label: str
    looks_like: str
    confidence: float

    def __str__(self) -> str:
        guess = f"{self.looks_like} ({self.confidence:.0%})"
        return f"{self.path} is under {self.label}, but looks like {guess}"


@dataclass(repr=False)
class Training:
    """A fitted classifier, and the examples that it came from."""

    classifier: SceneClassifier
    examples: Examples
    held_out: Doubles  # each example's probabilities, by a model that did not see it
    decisions: Decisions  # from which the examples came, with those that could not be learnt

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {self}, by {self.classifier.measurement_.title}>"

    def __str__(self) -> str:
        count = int(self.classifier.head_.is_taught().sum())
        categories = "1 category" if count == 1 else f"{count:,} categories"
        return f"{categories} from {len(self.examples.labels):,} examples"

    def expected_accuracy(self, progress: Progress = no_progress) -> Evaluation | None:
        """Cross-validate the whole procedure, tuning included, on at most 3,000 of the examples.

        This is the accuracy where every image is in a category. Returns nothing if there is only
        one, or if one consists of copies of a single picture.
        """
        everything = self.examples.training_set()
        sample = everything.subset(even_sample(everything.categories, _MOST_FOR_ESTIMATE))
        counts = distinct_counts(sample.categories, sample.groups)
        if len(counts) < 2 or counts.min() < 2:
            return None
        return validate(
            sample,
            self.examples.categories,
            self.examples.blocks(),
            self.classifier.head_.learner,
            Protocol(repeats=1),
            title=self.classifier.measurement_.title,
            progress=progress,
        )

    def support(self) -> Doubles:
        """Return the chance that the other examples give each example's own label."""
        chances: Doubles = self.held_out[np.arange(len(self.held_out)), self.examples.numbers]
        return chances

    def suspects(self) -> list[Suspect]:
        """Return the examples that look mislabelled, the most suspect first."""
        examples = self.examples
        best = self.held_out.argmax(axis=1)
        own = self.support()
        other = self.held_out.max(axis=1)
        given = set(zip(examples.groups, examples.numbers, strict=True))
        has_both = np.array([x in given for x in zip(examples.groups, best, strict=True)])
        is_firm = (other > _SUSPECT_CONFIDENCE) & (other > _SUSPECT_ODDS * own)
        rows = np.flatnonzero(is_firm & ~has_both)
        return [
            Suspect(
                examples.batch.images[row].key,
                examples.labels[row],
                examples.categories[best[row]],
                float(other[row]),
            )
            for row in rows[np.argsort(own[rows])]
        ]


def fit_training(examples: Examples, learner: str, decisions: Decisions | None = None) -> Training:
    """Fit a new classifier, and keep what is needed to judge it."""
    decisions = decisions or Decisions()
    measurement, head, held_out = examples.fit(learner)
    classifier = SceneClassifier(examples.descriptor or PRECOMPUTED, group=decisions.group)
    return Training(assembled(classifier, measurement, head), examples, held_out, decisions)


def classifier_of(model: Training | SceneClassifier) -> SceneClassifier:
    """Return the fitted classifier that a job is to use."""
    return model.classifier if isinstance(model, Training) else model.check_fitted()


def decisions_of(model: Training | SceneClassifier) -> Decisions:
    """Return the labels that a person gave; a bare classifier no longer knows any."""
    return model.decisions if isinstance(model, Training) else Decisions(group=model.group)
