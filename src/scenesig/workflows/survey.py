"""A model applied to a collection: fitted on a sample of it first, and then judging every file."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, starmap

from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.scoring import Judge, Judged
from scenesig.descriptors.batch import Batch
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource, ImageInfo
from scenesig.labels.decisions import Decisions
from scenesig.labels.earlier_guesses import EarlierGuesses
from scenesig.labels.overlay import Guess, Overlay
from scenesig.labels.results import Row
from scenesig.learning.verdicts import Scope, Verdict, usual_threshold
from scenesig.model.classifier import SceneClassifier, with_unlabelled
from scenesig.model.unlabelled import PROBE_SIZE, draw_sample, must_learn, warn_of_limits
from scenesig.workflows.raw_pairs import raw_partners, shared_with_raws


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
        may_learn: bool = True,
    ) -> "Survey":
        """Fit on an unlabelled sample, unless that is needless or it has seen one like it."""
        measurement = classifier.measurement_
        describer = Describer(
            measurement.image_descriptor(), reading or measurement.reading, extractor
        )
        head = classifier.head_
        may_learn &= not exhaustive
        sampled = draw_sample(files, PROBE_SIZE if head.open_set else None) if may_learn else []
        sample = describer.joined(describer.files(sampled, "Sampling"))
        if may_learn and must_learn(head, sample):
            if head.open_set:  # it was only probed
                probed = set(sampled)
                sampled = draw_sample(files)
                others = describer.files([x for x in sampled if x not in probed], "Sampling")
                sample = describer.joined(chain([sample], others))
            if len(sampled) < len(files):
                extractor.executor.dismiss_workers()  # idle, they would add to the peak memory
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
        single: bool,
        *,
        answers: Mapping[str, Verdict] | None = None,
        teacher: str = "",
        of_teacher: Collection[str] = (),
        earlier: EarlierGuesses | None = None,
    ) -> Iterator[Row]:
        """Yield each file's row. A person's answer outranks a teacher's, and that the model's.

        The teacher's `answers` are only about the categories `of_teacher`.
        """
        head, measurement = self.classifier.head_, self.classifier.measurement_
        categories = judged = set(map(str, head.categories))
        if self.scope is Scope.COLLECTION:
            warn_of_limits(head, measurement.title)
            judged = categories - set(map(str, head.indistinct())) if head.open_set else set()

        def guess(image: ImageInfo, verdict: Verdict | None) -> Guess:
            answer = answers.get(image.key) if answers and verdict and not image.caveat else None
            if answer is None or verdict is None:
                return Guess(image, verdict, measurement.title)
            tags = answer.at_least(min_confidence or 0).each()
            tags += [x for x in verdict.each() if x.label not in of_teacher]
            return Guess(image, Verdict.of(tags or [answer], answer.predicted), teacher)

        is_single = single or self.scope is not Scope.COLLECTION
        partners = raw_partners(self.files)
        reason = measurement.fallback_reason
        overlay = Overlay(decisions, categories, judged, reason, is_single, partners)
        guesses: Iterator[Guess] = starmap(guess, self.judged(min_confidence))
        if earlier:
            threshold = usual_threshold(head, self.scope)
            guesses = (earlier.steadied(x, threshold) for x in guesses)
        return overlay.rows(shared_with_raws(guesses, partners))
