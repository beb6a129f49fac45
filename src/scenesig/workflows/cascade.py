"""A deep model's accuracy at a fraction of its cost.

The fast model answers for what it is sure of. What it is least sure of goes to the deep model, in
rounds, and after each round the fast model learns from those answers.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from scenesig.collection import Extractor, Index
from scenesig.collection.database import temporary_index_path
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.errors import UsageError
from scenesig.images.walk import Found
from scenesig.learning.classifier import SceneClassifier
from scenesig.learning.model import UNFAMILIAR, Model, Verdict
from scenesig.learning.splits import even_sample
from scenesig.paths import Paths
from scenesig.workflows.classification import GivenLabels, Judged, Row, find, judge_images, make_row
from scenesig.workflows.examples import DescribedExamples, describe_labelled
from scenesig.workflows.training import Training, train_on

DEFAULT_BUDGET = 0.33
ROUNDS = 4
SURE_ENOUGH = 0.97
MOST_TAUGHT = 8000


@dataclass
class Refinement:
    """The outcome of `refine`."""

    rows: list[Row]
    classifier: SceneClassifier  # the retrained fast model, which needs no PyTorch
    sent: int  # how many images the deep model saw, besides the examples


def refine(
    paths: Paths | Found,
    training: Training,
    deep: str | Descriptor = "dinov2",
    *,
    budget: float = DEFAULT_BUDGET,
    min_confidence: float | None = None,
    extractor: Extractor | None = None,
) -> Refinement:
    """Classify a collection, sending at most the share `budget` of it to a deep descriptor.

    `training` is the result of `train` with the fast descriptor. Fewer images are sent once the
    fast model is sure of all the rest. With an index, an interrupted run repeats no describing.
    """
    if not 0 <= budget <= 1:
        raise UsageError(f"--budget is a share from 0 to 1, such as 0.33; got {budget}")
    deep, examples, fast = as_descriptor(deep), training.examples, training.classifier.model_
    given, answers = GivenLabels(examples), dict[str, Verdict]()
    with extractor_or_new(extractor) as extractor, _with_an_index(extractor):
        files = find(paths, extractor)
        labels = {x.path: label for x, label in zip(examples.images, examples.labels, strict=True)}
        deep_examples = describe_labelled(labels, deep, examples.reading, extractor)
        teacher = train_on(deep_examples, deep, fast.classifier).classifier.model_

        def judge(model: Model, chosen: list[str], title: str) -> Judged:
            images = extractor.describe(chosen, model.describer(), examples.reading, title)
            return judge_images(images, model, min_confidence)

        for number in range(1, ROUNDS + 1):
            # Nothing is gained by sending an example, a blank picture or an unreadable one.
            open_questions = [
                (verdict.confidence - (verdict.doubt == UNFAMILIAR) / 2, image.path)
                for image, verdict in judge(
                    fast, [x for x in files if x not in answers], "Classifying"
                )
                if verdict and not image.caveat and not given.label_of(image)
            ]
            allowed = math.floor(budget * (len(open_questions) + len(answers)) * number / ROUNDS)
            least_sure = sorted(open_questions)[: max(0, allowed - len(answers))]
            if sent := [path for confidence, path in least_sure if confidence < SURE_ENOUGH]:
                judged = judge(teacher, sent, f"Refining, round {number} of {ROUNDS}")
                answers |= {image.path: verdict for image, verdict in judged if verdict}
                fast = _retrain(fast, examples, answers, extractor)

        rows = [
            make_row(image, answers[image.path], teacher.title, given)
            if image.path in answers and verdict
            else make_row(image, verdict, fast.title, given)
            for image, verdict in judge(fast, files, "Classifying")
        ]
    return Refinement(rows, SceneClassifier.from_model(fast), len(answers))


def _retrain(
    fast: Model, examples: DescribedExamples, answers: dict[str, Verdict], extractor: Extractor
) -> Model:
    taught = {path: x.label for path, x in answers.items() if x.doubt != UNFAMILIAR}
    categories = np.unique(list(taught.values()), return_inverse=True)[1]
    paths = np.array(list(taught), object)[even_sample(categories, MOST_TAUGHT)].tolist()
    images = extractor.describe(paths, fast.describer(), examples.reading, "Retraining")
    usable = [image for image in images if not image.problem]
    labels = examples.labels + [taught[image.path] for image in usable]
    everything = replace(examples, images=examples.images + usable, labels=labels)
    return train_on(everything, fast.describer(), fast.classifier).classifier.model_


@contextmanager
def _with_an_index(extractor: Extractor) -> Iterator[None]:
    """Every round reads the features again, so they are kept on disk for at least this run."""
    if extractor.index:
        yield
        return
    with temporary_index_path() as path, Index(path) as index:
        extractor.index = index
        try:
            yield
        finally:
            extractor.index = None
