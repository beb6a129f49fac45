"""A label, or the features, for every image of a collection."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from scenesig.batching import batched
from scenesig.collection import Described, Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.images.label_table import USER
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.picture import Floats
from scenesig.images.walk import Found, find_images
from scenesig.learning.classifier import SceneClassifier
from scenesig.learning.model import Model, Verdict
from scenesig.paths import Paths
from scenesig.workflows.examples import DescribedExamples
from scenesig.workflows.training import Training

Judged = Iterator[tuple[Described, Verdict | None]]

_SCORED_TOGETHER = 256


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

    def __init__(self, examples: DescribedExamples | None) -> None:
        self._by_content = defaultdict[bytes, dict[str, str]](dict)
        for image, label in zip(examples.images, examples.labels, strict=True) if examples else ():
            self._by_content[image.digest][os.path.realpath(image.path)] = label

    def label_of(self, image: Described) -> str:
        """Return the image's given label, or nothing."""
        if image.digest not in self._by_content:
            return ""
        copies = self._by_content[image.digest]
        labels = set(copies.values())
        return labels.pop() if len(labels) == 1 else copies.get(os.path.realpath(image.path), "")


def classify(
    paths: Paths | Found,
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
    min_confidence : rows below this are unsure; by default, the model's own line.
    reading : bands and range, if not those of the model.
    extractor : where and how to describe the files.
    """
    fitted, given = unpack(model)
    with extractor_or_new(extractor) as extractor:
        images = extractor.describe(
            find(paths, extractor), fitted.describer(), reading or fitted.reading, "Classifying"
        )
        for image, verdict in judge_images(images, fitted, min_confidence):
            yield make_row(image, verdict, fitted.title, given)


def extract(
    paths: Paths | Found,
    descriptor: str | Descriptor = DEFAULT,
    *,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Iterator[tuple[str, Floats]]:
    """Yield the path and the features of each image that can be read."""
    descriptor = as_descriptor(descriptor)
    specs = descriptor.part_specs()
    with extractor_or_new(extractor) as extractor:
        for image in extractor.describe(find(paths, extractor), descriptor, reading):
            if not image.problem:
                yield image.path, image.features(specs)


def find(paths: Paths | Found, extractor: Extractor) -> list[str]:
    """Return the images under `paths`, and count what was left out."""
    found = paths if isinstance(paths, Found) else find_images(paths)
    extractor.tally.left_out.update(found.left_out)
    return found.paths


def unpack(model: Training | SceneClassifier) -> tuple[Model, GivenLabels]:
    """Return the fitted model, and the labels that it was given if those are known."""
    if isinstance(model, Training):
        return model.classifier.model_, GivenLabels(model.examples)
    return model.fitted_model(), GivenLabels(None)


def judge_images(images: Iterable[Described], model: Model, min_confidence: float | None) -> Judged:
    """Pair each image with the model's verdict; a skipped one has none."""
    specs = model.describer().part_specs()
    for batch in batched(images, _SCORED_TOGETHER):
        usable = [image for image in batch if not image.problem]
        features = np.array([image.features(specs) for image in usable]).reshape(-1, model.width)
        verdicts = iter(model.judge(features, [image.caveat for image in usable], min_confidence))
        for image in batch:
            yield image, None if image.problem else next(verdicts)


def make_row(image: Described, verdict: Verdict | None, title: str, given: GivenLabels) -> Row:
    """Return the row for one image, in which a person's label outranks the model's."""
    if verdict is None:
        return Row(image.path, "", "", None, "skipped", "", str(image.problem))
    predicted = str(verdict.label)
    if label := given.label_of(image):
        return Row(image.path, label, predicted, verdict.confidence, "ok", USER, "")
    status: Literal["ok", "unsure"] = "unsure" if verdict.doubt else "ok"
    return Row(image.path, predicted, predicted, verdict.confidence, status, title, verdict.doubt)
