"""Categories in words: SigLIP looks at some images, and its answers teach the fast model."""

import logging
from collections.abc import Collection as Names
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from scenesig.arrays import Doubles
from scenesig.collection import Extractor
from scenesig.collection.extraction import describe_files, find_files
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, Siglip, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import UsageError
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import FileListing
from scenesig.labels.decisions import Decisions
from scenesig.labels.names import label_key, tidy_label
from scenesig.labels.results import Row, with_decisions
from scenesig.learning.confidence import sigmoid
from scenesig.learning.head import NONE, check_learner, is_none
from scenesig.learning.verdicts import CLOSE_CALL, NO_FIT, Verdict
from scenesig.model.training import Training
from scenesig.paths import Paths
from scenesig.search.vectors import embed_files
from scenesig.search.words import MATCH, ask_about, parse_words
from scenesig.workflows.cascade import Refinement, answered_rows, with_an_index
from scenesig.workflows.classification import guessed_row
from scenesig.workflows.survey import Survey
from scenesig.workflows.training import check_none_forgotten, describe_decisions

log = logging.getLogger(__name__)

_LEAST_SEEN, _MOST_SEEN, _SHARE_SEEN = 600, 1500, 0.1
_MISS = -11.0  # between this logit and a match, the teacher does not say
_CLEAR_MATCH = -5.0  # a search for anything turns up a few weak matches
_CLEAR_LEAD = 1.0
_MOST_EACH = 150
_MOST_OF_NONE = 300


class _Answers(NamedTuple):
    verdicts: dict[str, Verdict]  # by path
    taught: dict[str, str]


def classify_by_words(
    paths: Paths | FileListing,
    words: Sequence[str],
    descriptor: str | Descriptor = DEFAULT,
    *,
    decisions: Decisions | None = None,
    classifier: str = "default",
    dropped: Names[str] = (),
    exhaustive: bool = False,
    min_confidence: float | None = None,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Refinement:
    """Classify a collection by categories such as ``"beach"`` or ``"pets=a dog or a cat"``.

    SigLIP sees a tenth of the images, but from 600 to 1,500. Its answers are guesses, which the
    `decisions` from `gather_decisions` outrank. If nothing matches, there is no classifier.
    """
    decisions = decisions or Decisions()
    decisions = replace(decisions, dropped={*decisions.dropped, *dropped})
    given = decisions.to_learn()
    spellings = {label_key(name): name for name in given.values()}
    pairs = parse_words(words)
    names = [spellings.setdefault(label_key(name), tidy_label(name)) for name, _ in pairs]
    if all(map(is_none, names)):
        raise UsageError("give the words of at least one category")
    check_learner(classifier)
    check_none_forgotten(decisions, names)
    descriptor = as_descriptor(descriptor)
    Siglip().find_weights()
    with extractor_or_new(extractor) as extractor, with_an_index(extractor):
        files = find_files(paths, extractor)
        embedded = embed_files(files, descriptor, reading, extractor)
        # Copies have equal embeddings, and one of them is enough.
        distinct = np.sort(np.unique(embedded.vectors, axis=0, return_index=True)[1])
        asked = [embedded.paths[row] for row in distinct]
        budget = int(np.clip(_SHARE_SEEN * len(asked), _LEAST_SEEN, _MOST_SEEN))
        phrases = [phrase for _, phrase in pairs]
        vectors = embedded.vectors[distinct]
        logits = ask_about(
            phrases, asked, vectors, budget, reading=reading, extractor=extractor, recall=False
        )
        knows_all = set(names) >= {name for name in given.values() if not is_none(name)}
        answers = _answers(asked, names, logits, knows_all and not exhaustive)
        sent = int(np.isfinite(logits[:, 0]).sum())

        if not _can_be_learnt([*answers.taught.values(), *given.values()]):
            unlearnt = _rows_without_a_model(
                files, names[0], answers, descriptor, reading=reading, extractor=extractor
            )
            rows = list(with_decisions(unlearnt, decisions, names, (), descriptor.fallback_reason))
            return Refinement(rows, None, sent)
        examples = describe_decisions(decisions, descriptor, reading, extractor, answers.taught)
        fast = Training.on(examples, classifier, decisions).classifier
        survey = Survey.of(files, fast, extractor, exhaustive=exhaustive)
        guesses = answered_rows(survey, answers.verdicts, Siglip.name, extractor, min_confidence)
        rows = list(survey.with_decisions(guesses, decisions))
    return Refinement(rows, survey.classifier, sent)


def _answers(paths: list[str], names: list[str], logits: Doubles, may_reject: bool) -> _Answers:
    """Read the logits. Only a teacher that knows every category may say that none fits."""
    seen = np.flatnonzero(np.isfinite(logits[:, 0]))
    categories = list(dict.fromkeys(names))
    columns = [logits[seen][:, np.equal(names, name)].max(axis=1) for name in categories]
    scores = np.column_stack(columns)
    for column, name in enumerate(categories):
        if scores[:, column].max(initial=-np.inf) < _CLEAR_MATCH:
            log.warning("Nothing clearly matches the words for %s, so they tag nothing", name)
            scores[:, column] = scores[:, column].clip(max=_MISS - 1)
    verdicts = {}
    members: dict[str, list[str]] = {name: [] for name in [*categories, NONE]}
    for at in np.random.default_rng(0).permutation(len(seen)):
        path = paths[seen[at]]
        best, *rivals = np.argsort(-scores[at])
        name, score = categories[best], scores[at, best]
        confidence = float(sigmoid((score - (MATCH + _MISS) / 2) / 1.5))
        if score < _MISS or (is_none(name) and score >= MATCH):
            if may_reject or score >= MATCH:
                closest = next(categories[x] for x in [best, *rivals] if not is_none(categories[x]))
                verdicts[path] = Verdict(closest, 0.0 if is_none(name) else confidence, NO_FIT)
                members[NONE].append(path)
        elif score >= MATCH and rivals and score - scores[at, rivals[0]] < _CLEAR_LEAD:
            verdicts[path] = Verdict(
                name, confidence / 2, f"{CLOSE_CALL} with {categories[rivals[0]]}"
            )
        elif score >= MATCH:
            verdicts[path] = Verdict(name, confidence, "")
            members[name].append(path)
    taught = {
        path: name
        for name, own in members.items()
        for path in own[: _MOST_OF_NONE if is_none(name) else _MOST_EACH]
    }
    return _Answers(verdicts, taught)


def _can_be_learnt(labels: list[str]) -> bool:
    return any(labels.count(name) > 1 for name in set(labels) if not is_none(name))


def _rows_without_a_model(
    files: Sequence[str],
    name: str,
    answers: _Answers,
    descriptor: Descriptor,
    *,
    reading: Reading,
    extractor: Extractor,
) -> Iterator[Row]:
    for batch in describe_files(files, descriptor, reading, extractor):
        for image in batch.images:
            verdict = answers.verdicts.get(image.key, Verdict(name, 0.0, NO_FIT))
            yield guessed_row(image, None if image.problem else verdict, Siglip.name)
