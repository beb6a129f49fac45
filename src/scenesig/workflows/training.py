"""A model from folders of examples, or from label tables."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.extractor import extractor_or_new
from scenesig.collection.identification import file_digests
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import InputError
from scenesig.files.paths import Paths
from scenesig.images.options import AS_STORED, Reading
from scenesig.labels.decisions import Decision, Decisions, Medium
from scenesig.labels.identity import content_id
from scenesig.labels.names import label_key
from scenesig.learning.head import NONE, check_learner
from scenesig.model.examples import Examples, describe_example_files
from scenesig.model.hints import with_rejections, with_sideways
from scenesig.model.training import Training, fit_training
from scenesig.workflows.gathering import gather_decisions

log = logging.getLogger(__name__)


def train(
    examples: Paths | Decisions,
    descriptor: str | Descriptor = DEFAULT,
    *,
    classifier: str = "default",
    dropped: Collection[str] = (),
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Training:
    """Learn from folders with a folder per category, label tables, or `gather_decisions`.

    Of a results table, only the rows that a person decided count. So it is refused if some of its
    categories would have no examples, unless they are named in `dropped`, whose tags and links then
    go too. An example that cannot be read is skipped, and noted in the extractor's statistics.

    Examples
    --------
    >>> from scenesig.workflows import train
    >>> training = train("examples", "scene")
    >>> training.classifier.classes_.tolist()
    ['city', 'closed', 'indoor', 'open']
    """
    descriptor = as_descriptor(descriptor)
    check_learner(classifier)
    with extractor_or_new(extractor) as extractor:
        decisions = as_decisions(examples, reading, extractor)
        decisions = decisions.dropping(dropped)
        check_none_forgotten(decisions)
        training = fit_decisions(decisions, Describer(descriptor, reading, extractor), classifier)
    log.info("Learnt %s.", training)
    return training


def as_decisions(examples: Paths | Decisions, reading: Reading, extractor: Extractor) -> Decisions:
    if isinstance(examples, Decisions):
        return examples
    return gather_decisions(examples, reading=reading, extractor=extractor)


def describe_decisions(
    decisions: Decisions, describer: Describer, guessed: Sequence[Decision] = ()
) -> Examples:
    """Describe what can be learnt. Only a category that has a folder must be large enough.

    `guessed` are a teacher's pseudo-labels.
    """
    given = decisions.to_learn()
    labelled = given + [(x.path, x.label) for x in guessed]
    in_folders = {x.label for x in decisions.found if x.medium is Medium.FOLDER}
    optional = {label for _, label in labelled} - in_folders
    examples = describe_example_files(labelled, describer, optional)
    own = set(given)
    for copies in examples.conflicts():
        if own.issuperset(copies):
            places = "; ".join(f"{path} ({label})" for path, label in copies)
            log.warning("The same picture is in a category and in none: %s", places)
    return replace(examples, corrected={x.path for x in decisions.found if x.is_correction})


def fit_decisions(
    decisions: Decisions, describer: Describer, learner: str, guessed: Sequence[Decision] = ()
) -> Training:
    """Learn from a person's yes and no; and from a teacher's yes, where they said nothing."""
    extractor = describer.extractor
    digests = file_digests(list({x.path: None for x in guessed}), extractor) if guessed else {}
    answered = {(x.picture(), label_key(x.label)) for x in decisions.found}

    def is_open(guess: Decision) -> bool:
        picture = content_id(digests[guess.path])
        return answered.isdisjoint([(picture, label_key(guess.label)), (picture, NONE)])

    guessed = [x for x in guessed if x.path in digests and is_open(x)]
    rejected = defaultdict(list)
    for decision in decisions.found:
        if decision.teaches and not decision.is_yes:
            rejected[decision.path].append(decision.label)
    examples = describe_decisions(decisions, describer, guessed)
    examples = with_sideways(with_rejections(examples, extractor, rejected), extractor)
    return fit_training(examples, learner, decisions)


def check_none_forgotten(decisions: Decisions, in_words: Collection[str] = ()) -> None:
    """Refuse to go on without a category that a results table shows."""
    away = [
        decision.label
        for decision in decisions.missing
        if decision.is_correction and decision.is_yes
    ]
    counts = Counter(map(label_key, [*(label for _, label in decisions.to_learn()), *away]))
    excused = {NONE, *map(label_key, [*decisions.dropped, *in_words])}
    for table, categories in decisions.shown.items():
        forgotten = [
            x for x in categories if counts[label_key(x)] < 2 and label_key(x) not in excused
        ]
        if forgotten:
            raise InputError(
                f"this run would forget {', '.join(sorted(forgotten))}: {table} holds only your "
                "corrections, so give the examples or the model of the run that wrote it as well. "
                "If you mean to drop or rename a category, name it in `dropped=`"
            )
