"""A label, or the features, for every image of a collection."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from scenesig.arrays import Floats
from scenesig.collection import Extractor
from scenesig.collection.extraction import describe_files, find_files
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.batch import Batch, ImageInfo
from scenesig.descriptors.spec import DEFAULT
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import FileListing
from scenesig.labels.names import USER
from scenesig.learning.head import is_none
from scenesig.learning.verdicts import Scope, Verdict
from scenesig.model.classifier import SceneClassifier
from scenesig.model.examples import Examples
from scenesig.model.sample import warn_of_limits
from scenesig.model.training import Training, classifier_of
from scenesig.paths import Paths
from scenesig.workflows.survey import Survey


class Row(NamedTuple):
    """One image's result. `confidence` is the chance that `predicted` is right.

    With the status `none`, no category fits, and `label` is empty.
    """

    path: str
    label: str
    predicted: str
    confidence: float | None
    status: Literal["ok", "unsure", "none", "skipped"]
    decided_by: str
    note: str

    def as_given(self, label: str) -> "Row":
        """Return this row with a person's label, if there is one and the image could be read."""
        if not label or self.status == "skipped":
            return self
        if is_none(label):
            return self._replace(label="", status="none", decided_by=USER, note="")
        return self._replace(label=label, status="ok", decided_by=USER, note="")


class GivenLabels:
    """The labels that a person gave, found by the file itself or by an exact copy of it."""

    def __init__(self, examples: Examples | None) -> None:
        self._by_content = defaultdict[bytes, dict[str, str]](dict)
        if examples:
            for image, label in zip(examples.batch.images, examples.labels, strict=True):
                self._by_content[image.digest][os.path.realpath(image.key)] = label

    def label_of(self, image: ImageInfo) -> str:
        """Return the image's given label, or nothing."""
        if image.digest not in self._by_content:
            return ""
        copies = self._by_content[image.digest]
        labels = set(copies.values())
        return labels.pop() if len(labels) == 1 else copies.get(os.path.realpath(image.key), "")


def classify(
    paths: Paths | FileListing,
    model: Training | SceneClassifier,
    *,
    exhaustive: bool = False,
    min_confidence: float | None = None,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> Iterator[Row]:
    """Yield a row for each image under `paths`, in a stable order and in bounded memory.

    Parameters
    ----------
    paths : files, or folders to search.
    model : a fitted classifier, or the result of `train`, whose examples keep their labels.
    exhaustive : every image is in a category. Otherwise a model that has seen no collection first
        learns from a sample of this one what is in none.
    min_confidence : rows below this are unsure; by default, the model's own threshold.
    reading : bands and range, if not those of the model.
    extractor : where and how to describe the files.
    """
    with extractor_or_new(extractor) as extractor:
        files = find_files(paths, extractor)
        classifier = classifier_of(model)
        survey = Survey.of(files, classifier, extractor, exhaustive=exhaustive, reading=reading)
        yield from rows_of(survey, model, extractor, min_confidence)


def learn_collection(
    paths: Paths | FileListing,
    model: Training | SceneClassifier,
    *,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> SceneClassifier:
    """Return the model as `classify` would use it on these images, to be saved or used again.

    Once it has seen enough of them, it gives an image the same row whatever else is in a run.
    """
    with extractor_or_new(extractor) as extractor:
        files = find_files(paths, extractor)
        classifier = classifier_of(model)
        survey = Survey.of(files, classifier, extractor, exhaustive=False, reading=reading)
    warn_of_limits(survey.classifier.head_, classifier.measurement_.title)
    return survey.classifier


def rows_of(
    survey: Survey,
    model: Training | SceneClassifier,
    extractor: Extractor,
    min_confidence: float | None = None,
) -> Iterator[Row]:
    """Yield the rows of a surveyed collection. The examples of `model` keep their labels."""
    title = survey.classifier.measurement_.title
    given = GivenLabels(model.examples if isinstance(model, Training) else None)
    if survey.scope is Scope.COLLECTION:
        warn_of_limits(survey.classifier.head_, title)
    for image, verdict in survey.judged(extractor, min_confidence):
        yield make_row(image, verdict, title, given)


def extract(
    paths: Paths | FileListing,
    descriptor: str | Descriptor = DEFAULT,
    *,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Iterator[tuple[str, Floats]]:
    """Yield the path and the features of each image that can be read."""
    descriptor = as_descriptor(descriptor)
    with extractor_or_new(extractor) as extractor:
        batches = describe_files(find_files(paths, extractor), descriptor, reading, extractor)
        for batch in map(Batch.readable, batches):
            yield from zip((image.key for image in batch.images), batch.features, strict=True)


def make_row(image: ImageInfo, verdict: Verdict | None, title: str, given: GivenLabels) -> Row:
    """Return the row for one image, in which a person's label outranks the model's."""
    if verdict is None:
        return Row(image.key, "", "", None, "skipped", "", str(image.problem))
    predicted = str(verdict.label)
    label = "" if verdict.status == "none" else predicted
    row = Row(image.key, label, predicted, verdict.confidence, verdict.status, title, verdict.doubt)
    return row.as_given(given.label_of(image))
