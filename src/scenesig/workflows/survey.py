"""A first look at a collection, from which a model learns what is in no category."""

import hashlib
import heapq
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass

from scenesig.collection import Extractor
from scenesig.collection.extraction import describe_files, judge_sources
from scenesig.collection.scoring import Judge, Judged
from scenesig.descriptors.batch import Batch
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource
from scenesig.labels.decisions import Decisions
from scenesig.labels.results import Row, with_decisions
from scenesig.learning.background import SAMPLE_SIZE
from scenesig.learning.verdicts import Scope
from scenesig.model.classifier import SceneClassifier


@dataclass
class Survey:
    """A collection's files, and the classifier that is to judge them."""

    files: Sequence[str]
    classifier: SceneClassifier
    scope: Scope
    reading: Reading
    sampled: list[str]
    sample: Batch  # kept, so that those files are not described twice

    @classmethod
    def of(
        cls,
        files: Sequence[str],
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
        sample = Batch.collected(batches, len(sampled), classifier.head_.width)
        if 0 < len(sampled) < len(files):
            extractor.executor.dismiss_workers()  # idle, they would add to the run's peak memory
        if must_learn:
            classifier = classifier.having_seen(sample)
        scope = Scope.EXHAUSTIVE if exhaustive else Scope.COLLECTION
        return cls(files, classifier, scope, reading, sampled, sample)

    def with_decisions(self, guesses: Iterable[Row], decisions: Decisions) -> Iterator[Row]:
        """Yield the rows of these guesses, which know what this survey could rule out."""
        head = self.classifier.head_
        categories = set(map(str, head.categories))
        if self.scope is not Scope.COLLECTION:
            judged = categories
        else:
            judged = categories - set(map(str, head.indistinct())) if head.background else set()
        fallback_reason = self.classifier.measurement_.fallback_reason
        return with_decisions(guesses, decisions, categories, judged, fallback_reason)

    def judged(self, extractor: Extractor, min_confidence: float | None = None) -> Judged:
        """Yield each file's verdict, in their order."""
        judge = Judge(self.classifier.head_, self.scope, min_confidence)
        descriptor = self.classifier.measurement_.image_descriptor()
        sampled = set(self.sampled)
        pairs = zip(self.sample.images, judge.verdicts(self.sample), strict=True)
        known = {image.key: (image, verdict) for image, verdict in pairs}
        sources = (FileSource(path) for path in self.files if path not in sampled)
        count = len(self.files) - len(sampled)
        others = judge_sources(sources, descriptor, self.reading, extractor, judge, count=count)
        with closing(others):
            for path in self.files:
                pair = known.get(path) if path in sampled else next(others)
                if pair and not pair[0].is_own_output:
                    yield pair


def sample_of(files: Sequence[str]) -> list[str]:
    """Return at most `SAMPLE_SIZE` files in their order, drawn by a hash of their names.

    So the draw stays when the collection is moved, and changes little when it grows.
    """
    if len(files) <= SAMPLE_SIZE:
        return list(files)

    def lot(path: str) -> bytes:
        folder, name = os.path.split(path)
        return hashlib.sha256(os.fsencode(f"{os.path.basename(folder)}/{name}")).digest()

    drawn = set(heapq.nsmallest(SAMPLE_SIZE, files, key=lot))
    return [path for path in files if path in drawn]
