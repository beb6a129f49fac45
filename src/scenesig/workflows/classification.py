"""A label, or the features, for every image of a collection."""

import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Literal, NamedTuple

from scenesig.arrays import Floats
from scenesig.collection import Extractor
from scenesig.collection.extraction import describe_files, find_files
from scenesig.collection.extractor import extractor_or_new
from scenesig.collection.scoring import judge_batches
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.batch import Batch, ImageInfo
from scenesig.descriptors.spec import DEFAULT
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import FileListing
from scenesig.labels.names import USER
from scenesig.learning.head import Verdict
from scenesig.model.classifier import SceneClassifier
from scenesig.model.examples import Examples
from scenesig.model.training import Training, classifier_of
from scenesig.paths import Paths


class Row(NamedTuple):
    """One image's result. `confidence` is the chance that `predicted` is right."""

    path: str
    label: str
    predicted: str
    confidence: float | None
    status: Literal["ok", "unsure", "skipped"]
    decided_by: str
    note: str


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
    min_confidence: float | None = None,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> Iterator[Row]:
    """Yield a row for each image under `paths`, in a stable order and in bounded memory.

    Parameters
    ----------
    paths : files, or folders to search.
    model : a fitted classifier, or the result of `train`, whose examples keep their labels.
    min_confidence : rows below this are unsure; by default, the model's own threshold.
    reading : bands and range, if not those of the model.
    extractor : where and how to describe the files.
    """
    classifier = classifier_of(model)
    measurement = classifier.measurement_
    given = GivenLabels(model.examples if isinstance(model, Training) else None)
    with extractor_or_new(extractor) as extractor:
        batches = describe_files(
            find_files(paths, extractor),
            measurement.image_descriptor(),
            reading or measurement.reading,
            extractor,
            "Classifying",
        )
        for image, verdict in judge_batches(batches, classifier.head_, min_confidence):
            yield make_row(image, verdict, measurement.title, given)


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
    if label := given.label_of(image):
        return Row(image.key, label, predicted, verdict.confidence, "ok", USER, "")
    status: Literal["ok", "unsure"] = "unsure" if verdict.doubt else "ok"
    return Row(image.key, predicted, predicted, verdict.confidence, status, title, verdict.doubt)
