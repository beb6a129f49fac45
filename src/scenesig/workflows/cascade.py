"""A costly descriptor's accuracy at a fraction of its cost.

The fast model answers for what it is sure of. What it is least sure of goes to a teacher, such as a
network, in rounds, and after each round the fast model learns from those answers.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

import numpy as np

from scenesig.collection import Extractor, Index
from scenesig.collection.database import temporary_index_path
from scenesig.collection.extraction import describe_files, find_files
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.batch import Batch
from scenesig.errors import UsageError
from scenesig.images.walk import FileListing
from scenesig.labels.results import Row
from scenesig.learning.splits import even_sample
from scenesig.learning.verdicts import MAY_BE_NONE, UNFAMILIAR, Scope, Verdict, certainty
from scenesig.model.classifier import SceneClassifier
from scenesig.model.examples import describe_example_files
from scenesig.model.sample import warn_of_limits
from scenesig.model.training import Training
from scenesig.paths import Paths
from scenesig.workflows.classification import guessed_row
from scenesig.workflows.survey import Survey

DEFAULT_BUDGET = 0.33
ROUNDS = 4
SURE_ENOUGH = 0.97
MOST_TAUGHT = 8000


@dataclass
class Refinement:
    """The outcome of `refine` or `classify_by_words`."""

    rows: list[Row]
    classifier: SceneClassifier | None  # the retrained fast model, which needs no PyTorch
    sent: int  # how many images the teacher saw, besides the examples


def refine(
    paths: Paths | FileListing,
    training: Training,
    teacher: str | Descriptor = "dinov2",
    *,
    budget: float = DEFAULT_BUDGET,
    exhaustive: bool = False,
    min_confidence: float | None = None,
    extractor: Extractor | None = None,
) -> Refinement:
    """Classify a collection, sending at most the share `budget` of it to a costly descriptor.

    `training` is the result of `train` with the fast descriptor. Fewer images are sent once the
    fast model is sure of all the rest. With an index, an interrupted run repeats no describing.
    Unless `exhaustive`, the teacher learns what is in no category from the images that it is sent.
    """
    if not 0 <= budget <= 1:
        raise UsageError(f"--budget is a share from 0 to 1, such as 0.33; got {budget}")
    given = {image.digest for image in training.examples.batch.images}
    sent = set[str]()
    answers: dict[str, Verdict] = {}
    with extractor_or_new(extractor) as extractor, with_an_index(extractor):
        files = find_files(paths, extractor)
        costly = _train_teacher(training, as_descriptor(teacher), extractor)
        fast = Survey.of(files, training.classifier, extractor, exhaustive=exhaustive)
        for number in range(1, ROUNDS + 1):
            # Nothing is gained by sending an example, a blank picture or an unreadable one.
            open_questions = [
                (certainty(verdict.confidence, verdict.doubt), image.key)
                for image, verdict in fast.judged(extractor)
                if verdict and not (image.key in sent or image.caveat or image.digest in given)
            ]
            allowed = math.floor(budget * (len(open_questions) + len(sent)) * number / ROUNDS)
            least_sure = sorted(open_questions)[: max(0, allowed - len(sent))]
            questions = [path for sureness, path in least_sure if sureness < SURE_ENOUGH]
            if not questions:
                continue
            sent.update(questions)
            asked = Survey.of(sorted(sent), costly, extractor, exhaustive=exhaustive)
            if fast.classifier.head_.background and not asked.classifier.head_.background:
                continue  # the teacher has not yet seen enough to know better
            judged = asked.judged(extractor, min_confidence)
            answers = {image.key: verdict for image, verdict in judged if verdict}
            fast = replace(fast, classifier=_retrain(training, answers, fast, extractor))

        guesses = answered_rows(fast, answers, costly.measurement_.title, extractor, min_confidence)
        rows = list(fast.with_decisions(guesses, training.decisions))
    if not exhaustive:
        warn_of_limits(fast.classifier.head_, fast.classifier.measurement_.title)
    return Refinement(rows, fast.classifier, len(sent))


def answered_rows(
    survey: Survey,
    answers: dict[str, Verdict],
    teacher: str,
    extractor: Extractor,
    min_confidence: float | None,
) -> Iterator[Row]:
    """Yield the teacher's row where it has answered for a path, and else the fast model's."""
    for image, verdict in survey.judged(extractor, min_confidence):
        if verdict and not image.caveat and (answer := answers.get(image.key)):
            if answer.status == "ok" and answer.confidence < (min_confidence or 0):
                answer = answer._replace(doubt=MAY_BE_NONE)
            yield guessed_row(image, answer, teacher)
        else:
            yield guessed_row(image, verdict, survey.classifier.measurement_.title)


def _train_teacher(
    training: Training, teacher: Descriptor, extractor: Extractor
) -> SceneClassifier:
    examples = training.examples
    paths = [image.key for image in examples.batch.images]
    labels = dict(zip(paths, examples.labels, strict=True))
    described = describe_example_files(labels, teacher, examples.reading, extractor)
    described.corrected = examples.corrected
    return Training.on(described, training.classifier.head_.learner).classifier


def _retrain(
    training: Training, answers: dict[str, Verdict], survey: Survey, extractor: Extractor
) -> SceneClassifier:
    examples = training.examples
    if survey.scope is Scope.COLLECTION:
        taught = {path: x.label for path, x in answers.items() if x.status == "ok"}
    else:
        taught = {path: x.label for path, x in answers.items() if x.doubt != UNFAMILIAR}
    categories = np.unique(list(taught.values()), return_inverse=True)[1]
    paths = np.array(list(taught), object)[even_sample(categories, MOST_TAUGHT)].tolist()
    descriptor = training.classifier.measurement_.image_descriptor()
    batches = describe_files(paths, descriptor, examples.reading, extractor, "Retraining")
    batch = Batch.joined([examples.batch, *map(Batch.readable, batches)], descriptor.width())
    labels = examples.labels + [taught[image.key] for image in batch.images[len(examples.labels) :]]
    everything = replace(examples, batch=batch, labels=labels)
    retrained = Training.on(everything, training.classifier.head_.learner, training.decisions)
    return retrained.classifier.having_seen(survey.sample)


@contextmanager
def with_an_index(extractor: Extractor) -> Iterator[None]:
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
