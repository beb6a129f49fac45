"""A first look at a collection, from which a model learns what is in no category."""

import hashlib
import heapq
import os
from collections.abc import Iterator
from dataclasses import dataclass

from scenesig.collection import Extractor
from scenesig.collection.extraction import describe_files
from scenesig.collection.scoring import Judged, judge_batches
from scenesig.descriptors.batch import Batch
from scenesig.images.options import Reading
from scenesig.learning.background import SAMPLE_SIZE
from scenesig.learning.verdicts import Scope
from scenesig.model.classifier import SceneClassifier


@dataclass
class Survey:
    """A collection's files, and the classifier that is to judge them."""

    files: list[str]
    classifier: SceneClassifier
    scope: Scope
    reading: Reading
    sampled: list[str]
    sample: Batch  # kept, so that those files are not described twice

    @classmethod
    def of(
        cls,
        files: list[str],
        classifier: SceneClassifier,
        extractor: Extractor,
        *,
        exhaustive: bool,
        reading: Reading | None = None,
    ) -> "Survey":
        """Learn from a sample, unless that is needless or the model has seen a collection."""
        measurement = classifier.measurement_
        descriptor = measurement.image_descriptor()
        reading = reading or measurement.reading
        must_learn = not exhaustive and classifier.head_.background is None
        sampled = sample_of(files) if must_learn else []
        batches = describe_files(sampled, descriptor, reading, extractor, "Sampling")
        sample = Batch.joined(batches, classifier.head_.width)
        if must_learn:
            classifier = classifier.having_seen(sample)
        scope = Scope.EXHAUSTIVE if exhaustive else Scope.COLLECTION
        return cls(files, classifier, scope, reading, sampled, sample)

    def judged(self, extractor: Extractor, min_confidence: float | None = None) -> Judged:
        """Yield each file's verdict, in their order."""
        head = self.classifier.head_
        descriptor = self.classifier.measurement_.image_descriptor()
        sampled = set(self.sampled)
        others = [path for path in self.files if path not in sampled]
        described = describe_files(others, descriptor, self.reading, extractor, "Classifying")
        streams: list[Iterator[Batch]] = [iter([self.sample]), described]
        places = {path: place for place, path in enumerate(self.files)}
        return heapq.merge(
            *(judge_batches(batches, head, self.scope, min_confidence) for batches in streams),
            key=lambda pair: places[pair[0].key],
        )


def sample_of(files: list[str]) -> list[str]:
    """Return at most `SAMPLE_SIZE` files in their order, drawn by a hash of their names.

    So the draw stays when the collection is moved, and changes little when it grows.
    """
    if len(files) <= SAMPLE_SIZE:
        return files

    def lot(path: str) -> bytes:
        folder, name = os.path.split(path)
        return hashlib.sha256(os.fsencode(f"{os.path.basename(folder)}/{name}")).digest()

    drawn = set(heapq.nsmallest(SAMPLE_SIZE, files, key=lot))
    return [path for path in files if path in drawn]
