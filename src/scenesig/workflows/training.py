"""From examples to a model, with an honest account of how good it is."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scenesig.collection import Extractor
from scenesig.collection.extractor import Progress, extractor_or_new, no_progress
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.images.options import AS_STORED, Reading
from scenesig.learning.classifier import SceneClassifier
from scenesig.learning.model import check_classifier, fit_model
from scenesig.learning.rule import Doubles
from scenesig.learning.splits import distinct_counts, even_sample
from scenesig.learning.validation import Evaluation, Protocol, validate
from scenesig.paths import Paths
from scenesig.workflows.examples import DescribedExamples, describe_examples

_MOST_FOR_ESTIMATE = 3000
_SUSPECT_CONFIDENCE, _SUSPECT_ODDS = 0.75, 4


class Suspect(NamedTuple):
    """An example that the other examples would firmly put in another category."""

    path: str
    label: str
    looks_like: str
    confidence: float

    def __str__(self) -> str:
        guess = f"{self.looks_like} ({self.confidence:.0%})"
        return f"{self.path} is under {self.label}, but looks like {guess}"


@dataclass
class Training:
    """A fitted classifier, and the examples that it came from."""

    classifier: SceneClassifier
    examples: DescribedExamples
    held_out: Doubles  # each example's probabilities, by a model that did not see it

    def __str__(self) -> str:
        categories, count = len(self.examples.categories), len(self.examples.labels)
        return f"{categories:,} categories from {count:,} examples"

    def expected_accuracy(self, progress: Progress = no_progress) -> Evaluation | None:
        """Cross-validate the whole procedure, tuning included, on at most 3,000 of the examples.

        Returns nothing if a category consists of copies of a single picture.
        """
        model = self.classifier.model_
        examples = self.examples.training_set(model.describer())
        examples = examples.subset(even_sample(examples.categories, _MOST_FOR_ESTIMATE))
        if distinct_counts(examples.categories, examples.groups).min() < 2:
            return None
        blocks, protocol = model.describer().blocks(), Protocol(repeats=1)
        return validate(
            examples, model.categories, blocks, model.classifier, protocol, model.title, progress
        )

    def suspects(self) -> list[Suspect]:
        """Return the examples that look mislabelled, the most suspect first."""
        examples, best = self.examples, self.held_out.argmax(axis=1)
        own = self.held_out[np.arange(len(best)), examples.numbers]
        other = self.held_out.max(axis=1)
        rows = np.flatnonzero((other > _SUSPECT_CONFIDENCE) & (other > _SUSPECT_ODDS * own))
        return [
            Suspect(
                examples.images[row].path,
                examples.labels[row],
                examples.categories[best[row]],
                float(other[row]),
            )
            for row in rows[np.argsort(own[rows])]
        ]


def train(
    examples: Paths,
    descriptor: str | Descriptor = DEFAULT,
    *,
    classifier: str = "default",
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Training:
    """Learn from folders with a folder per category, or from label tables.

    Of a results table, only the rows that a person decided count. An example that cannot be read
    is skipped, and noted in the extractor's tally.
    """
    descriptor = as_descriptor(descriptor)
    check_classifier(classifier)
    with extractor_or_new(extractor) as extractor:
        described = describe_examples(examples, descriptor, reading, extractor)
    return train_on(described, descriptor, classifier)


def train_on(examples: DescribedExamples, descriptor: Descriptor, classifier: str) -> Training:
    """Learn from examples that are already described."""
    model, held_out = fit_model(
        examples.training_set(descriptor),
        examples.categories,
        descriptor,
        classifier,
        examples.reading,
        [image.size for image in examples.images],
        examples.resolution,
    )
    return Training(SceneClassifier.from_model(model), examples, held_out)
