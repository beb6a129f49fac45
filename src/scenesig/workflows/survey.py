"""A model applied to a collection: fitted on a sample of it first, and then judging every file."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import starmap

from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.scoring import Judge, Judged
from scenesig.descriptors.batch import Batch
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource, ImageInfo
from scenesig.labels.decisions import Decisions
from scenesig.labels.identity import content_id
from scenesig.labels.results import Row, with_decisions
from scenesig.learning.verdicts import MAY_BE_NONE, Scope, Verdict
from scenesig.model.classifier import SceneClassifier, with_unlabelled
from scenesig.model.unlabelled import draw_sample, warn_of_limits


@dataclass
class Survey:
    """A collection's files, and the classifier that is to judge them."""

    files: Sequence[str]
    classifier: SceneClassifier
    scope: Scope
    describer: Describer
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
        """Fit on an unlabelled sample, unless that is needless or the model has been already."""
        measurement = classifier.measurement_
        describer = Describer(
            measurement.image_descriptor(), reading or measurement.reading, extractor
        )
        must_learn = not exhaustive and classifier.head_.open_set is None
        sampled = draw_sample(files) if must_learn else []
        sample = describer.joined(describer.files(sampled, "Sampling"))
        if 0 < len(sampled) < len(files):
            extractor.executor.dismiss_workers()  # idle, they would add to the run's peak memory
        if must_learn:
            classifier = with_unlabelled(classifier, sample)
        scope = Scope.EXHAUSTIVE if exhaustive else Scope.COLLECTION
        return cls(files, classifier, scope, describer, sampled, sample)

    def judged(self, min_confidence: float | None = None) -> Judged:
        """Yield each file's verdict, in their order."""
        judge = Judge(self.classifier.head_, self.scope, min_confidence)
        sampled = set(self.sampled)
        pairs = zip(self.sample.images, judge.verdicts(self.sample), strict=True)
        known = {image.key: (image, verdict) for image, verdict in pairs}
        sources = (FileSource(path) for path in self.files if path not in sampled)
        with closing(
            self.describer.judged(sources, judge, len(self.files) - len(sampled))
        ) as others:
            for path in self.files:
                pair = known.get(path) if path in sampled else next(others)
                if pair and not pair[0].is_own_output:
                    yield pair

    def rows(
        self,
        decisions: Decisions,
        min_confidence: float | None,
        answers: Mapping[str, Verdict] | None = None,
        teacher: str = "",
    ) -> Iterator[Row]:
        """Yield each file's row. A person's label outranks a teacher's, and that the model's."""
        head, measurement = self.classifier.head_, self.classifier.measurement_
        categories = judged = set(map(str, head.categories))
        if self.scope is Scope.COLLECTION:
            warn_of_limits(head, measurement.title)
            judged = categories - set(map(str, head.indistinct())) if head.open_set else set()

        def guess(image: ImageInfo, verdict: Verdict | None) -> Row:
            answer = answers.get(image.key) if answers and verdict and not image.caveat else None
            if answer is None:
                return guessed_row(image, verdict, measurement.title)
            if answer.status == "ok" and answer.confidence < (min_confidence or 0):
                answer = answer._replace(doubt=MAY_BE_NONE)
            return guessed_row(image, answer, teacher)

        guesses = starmap(guess, self.judged(min_confidence))
        return with_decisions(guesses, decisions, categories, judged, measurement.fallback_reason)


def guessed_row(image: ImageInfo, verdict: Verdict | None, title: str) -> Row:
    """Return the row for a model's verdict on one image."""
    if verdict is None:
        return Row(image.key, "", "", None, "skipped", "", str(image.problem))
    predicted, status = str(verdict.label), verdict.status
    label = "" if status == "none" else predicted
    identity = content_id(image.digest, image.fingerprint)
    cells = image.key, label, predicted, verdict.confidence, status, title, verdict.doubt
    return Row(*cells, content_id=identity, label_was=label)
