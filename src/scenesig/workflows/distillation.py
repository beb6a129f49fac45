"""Knowledge distillation with a query budget: a costly teacher labels some images for a fast model.

Each round, the teacher answers for the images that it chooses, and the fast model is refitted on
the person's examples and those pseudo-labels. In the end the teacher's answers overlay the model's.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from scenesig.collection.describer import Describer
from scenesig.labels.decisions import Decision, Decisions, Medium
from scenesig.labels.overlay import Guess, Overlay
from scenesig.labels.results import Row
from scenesig.learning.head import can_be_learnt
from scenesig.learning.verdicts import NO_FIT, Verdict
from scenesig.model.classifier import SceneClassifier
from scenesig.workflows.survey import Survey
from scenesig.workflows.training import fit_decisions

log = logging.getLogger(__name__)


@dataclass
class Refinement:
    """The outcome of `refine` or `classify_by_words`."""

    rows: list[Row]
    classifier: SceneClassifier | None  # the retrained fast model
    sent: int  # how many images the teacher saw, besides the examples


class Lesson(NamedTuple):
    """All of a teacher's answers so far, and those that are sure enough to learn from."""

    answers: dict[str, Verdict]  # by path
    pseudo_labels: list[Decision]


def pseudo_label(path: str, label: str) -> Decision:
    return Decision(path, label, Medium.KEYWORD)


class Teacher(Protocol):
    """A costly model. `sent` counts the images that it has seen."""

    title: str
    categories: list[str]
    rounds: int
    sent: int

    def teach(self, student: Survey | None, number: int) -> Lesson | None:
        """Take the round of this number, from 1. There may be no student yet, and nothing new."""


def distil(
    files: Sequence[str],
    teacher: Teacher,
    describer: Describer,
    decisions: Decisions,
    *,
    student: SceneClassifier | None = None,
    learner: str,
    exhaustive: bool,
    single: bool,
    min_confidence: float | None,
) -> Refinement:
    """Run the rounds. `describer` is the fast model's, and needs an index."""
    extractor = describer.extractor
    survey = Survey.of(files, student, extractor, exhaustive=exhaustive) if student else None
    answers: dict[str, Verdict] = {}
    for number in range(1, teacher.rounds + 1):
        lesson = teacher.teach(survey, number)
        if lesson is None:
            continue
        answers = lesson.answers
        taught = [x.label for x in lesson.pseudo_labels]
        if can_be_learnt([*(label for _, label in decisions.to_learn()), *taught]):
            student = fit_decisions(decisions, describer, learner, lesson.pseudo_labels).classifier
            retrained = Survey.of(files, student, extractor, exhaustive=exhaustive)
            # The pseudo-labels may leave too few images of a small collection to learn from.
            if retrained.classifier.head_.open_set or not (
                survey and survey.classifier.head_.open_set
            ):
                survey = retrained
    log.info("Sent %s images to %s.", f"{teacher.sent:,}", teacher.title)
    if survey:
        rows = survey.rows(
            decisions,
            min_confidence,
            single,
            answers=answers,
            teacher=teacher.title,
            of_teacher=teacher.categories,
        )
        return Refinement(list(rows), survey.classifier, teacher.sent)
    guesses = _teachers_own_guesses(files, teacher, answers, describer)
    reason = describer.descriptor.fallback_reason
    rows = Overlay(decisions, teacher.categories, (), reason, single or exhaustive).rows(guesses)
    return Refinement(list(rows), None, teacher.sent)


def _teachers_own_guesses(
    files: Sequence[str], teacher: Teacher, answers: dict[str, Verdict], describer: Describer
) -> Iterator[Guess]:
    """With too few matches to learn from, an image that it has not seen fits no category."""
    unseen = Verdict(teacher.categories[0], 0.0, NO_FIT)
    for batch in describer.files(files):
        for image in batch.images:
            verdict = None if image.problem else answers.get(image.key, unseen)
            yield Guess(image, verdict, teacher.title)
