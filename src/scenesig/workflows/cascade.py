"""A costly descriptor's accuracy at a fraction of its cost, by uncertainty sampling."""

import math

import numpy as np

from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.errors import UsageError
from scenesig.files.paths import Paths
from scenesig.learning.splits import even_sample
from scenesig.learning.verdicts import UNFAMILIAR, Scope, certainty
from scenesig.model.training import Training
from scenesig.workflows.distillation import Lesson, Refinement, distil, pseudo_label
from scenesig.workflows.survey import Survey
from scenesig.workflows.training import fit_decisions

DEFAULT_BUDGET = 0.33
ROUNDS = 4
SURE_ENOUGH = 0.97
MOST_TAUGHT = 8000
MOST_EACH = 30  # more pseudo-labels would leave only the hard images in the unlabelled sample


def refine(
    paths: Paths,
    training: Training,
    teacher: str | Descriptor = "dinov2",
    *,
    budget: float = DEFAULT_BUDGET,
    exhaustive: bool = False,
    single: bool = False,
    min_confidence: float | None = None,
    extractor: Extractor | None = None,
) -> Refinement:
    """Classify a collection, sending at most the share `budget` of it to a costly descriptor.

    `training` is the result of `train` with the fast descriptor. If `exhaustive`, fewer are sent
    once the fast model is sure of all the rest. With an index, a rerun repeats no describing.
    Unless `exhaustive`, the teacher learns what is in no category from the images that it is sent.
    """
    if not 0 <= budget <= 1:
        raise UsageError(f"`budget=` is a share from 0 to 1, such as 0.33; got {budget}")
    descriptor = as_descriptor(teacher)
    measurement = training.classifier.measurement_
    with extractor_or_new(extractor) as extractor, extractor.indexed() as indexed:
        files = indexed.files_in(paths)
        describer = Describer(measurement.image_descriptor(), measurement.reading, indexed)
        return distil(
            files,
            _Cascade(training, describer.using(descriptor), budget, min_confidence),
            describer,
            training.decisions,
            student=training.classifier,
            learner=training.classifier.head_.learner,
            exhaustive=exhaustive,
            single=single,
            min_confidence=min_confidence,
        )


class _Cascade:
    """A teacher that learns the same examples, and is sent what the student is least sure of."""

    rounds = ROUNDS

    def __init__(
        self, training: Training, describer: Describer, budget: float, min_confidence: float | None
    ) -> None:
        taught = fit_decisions(training.decisions, describer, training.classifier.head_.learner)
        self._model = taught.classifier
        self._given = {image.digest for image in training.examples.batch.images}
        self._budget = budget
        self._min_confidence = min_confidence
        self._asked = set[str]()
        self.title = self._model.measurement_.title
        self.categories = taught.examples.categories
        self.sent = 0

    def teach(self, student: Survey | None, number: int) -> Lesson | None:
        assert student
        if not (questions := self._least_certain(student, number)):
            return None
        self._asked.update(questions)
        self.sent = len(self._asked)
        exhaustive = student.scope is not Scope.COLLECTION
        extractor = student.describer.extractor
        asked = Survey.of(sorted(self._asked), self._model, extractor, exhaustive=exhaustive)
        if student.classifier.head_.open_set and not asked.classifier.head_.open_set:
            return None  # it has not yet seen enough to know better
        answers = {image.key: x for image, x in asked.judged(self._min_confidence) if x}
        if exhaustive:
            sure = [(path, x.label) for path, x in answers.items() if x.doubt != UNFAMILIAR]
        else:
            sure = [(path, label) for path, x in answers.items() for label in x.tags()]
        most = MOST_TAUGHT if exhaustive else MOST_EACH * len(self.categories)
        categories = np.unique([label for _, label in sure], return_inverse=True)[1]
        return Lesson(answers, [pseudo_label(*sure[x]) for x in even_sample(categories, most)])

    def _least_certain(self, student: Survey, number: int) -> list[str]:
        """Nothing is gained by sending an example, a blank picture or an unreadable one."""
        candidates = [
            (certainty(verdict.confidence, verdict.doubt), image.key)
            for image, verdict in student.judged()
            if verdict
            and not (image.key in self._asked or image.caveat or image.digest in self._given)
        ]
        allowed = math.floor(self._budget * (len(candidates) + self.sent) * number / ROUNDS)
        least = sorted(candidates)[: max(0, allowed - self.sent)]
        # Weak features can be sure and wrong about what is in no category.
        enough = math.inf if student.scope is Scope.COLLECTION else SURE_ENOUGH
        return [path for sureness, path in least if sureness < enough]
