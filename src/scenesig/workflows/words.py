"""Categories in words: SigLIP's zero-shot answers on some images are distilled into the model."""

import logging
from collections.abc import Collection as Names
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenesig.arrays import Doubles, Floats
from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, Siglip, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import UsageError
from scenesig.files.paths import Paths
from scenesig.images.options import AS_STORED, Reading
from scenesig.labels.decisions import Decisions
from scenesig.labels.names import label_key, tidy_label
from scenesig.learning.components import unit_length
from scenesig.learning.confidence import sigmoid
from scenesig.learning.head import NONE, check_learner, is_none
from scenesig.learning.verdicts import NO_FIT, Verdict
from scenesig.search.embedding import Embedder
from scenesig.search.vectors import embed_files
from scenesig.search.words import MATCH, TEACHER, ask_about, parse_words
from scenesig.workflows.distillation import Lesson, Refinement, distil, pseudo_label
from scenesig.workflows.survey import Survey
from scenesig.workflows.training import check_none_forgotten

log = logging.getLogger(__name__)

_LEAST_SEEN, _MOST_SEEN, _SHARE_SEEN = 600, 1500, 0.1
# SigLIP's logits. Between a miss and a match, it does not say.
_MISS = -11.0
_SURE_MATCH = -6.5
_CLEAR_MATCH = -5.0  # a search for anything turns up a few weak matches
_SECOND_MATCH = -3.0  # a look-alike of the best match scores high too
_LIKENESS_BONUS = 3.0  # for a copy of one of the person's examples
_MOST_EACH = 12  # each pseudo-label is one member less in the unlabelled sample
_MOST_OF_NONE = 40


def classify_by_words(
    paths: Paths,
    words: Sequence[str],
    descriptor: str | Descriptor = DEFAULT,
    *,
    decisions: Decisions | None = None,
    classifier: str = "default",
    dropped: Names[str] = (),
    exhaustive: bool = False,
    single: bool = False,
    min_confidence: float | None = None,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Refinement:
    """Classify a collection by categories such as ``"beach"`` or ``"pets=a dog or a cat"``.

    SigLIP sees a tenth of the images, but from 600 to 1,500. Its answers are guesses, which the
    `decisions` from `gather_decisions` outrank. If nothing matches, there is no classifier.
    """
    decisions = (decisions or Decisions()).dropping(dropped)
    given = {label for _, label in decisions.to_learn()}
    spellings = {label_key(name): name for name in given}
    pairs = parse_words(words)
    names = [spellings.setdefault(label_key(name), tidy_label(name)) for name, _ in pairs]
    if all(map(is_none, names)):
        raise UsageError("give the words of at least one category")
    check_learner(classifier)
    check_none_forgotten(decisions, names)
    descriptor = as_descriptor(descriptor)
    as_descriptor(TEACHER).find_weights()
    # Only a teacher that knows every category may say that none fits.
    may_reject = not exhaustive and all(name in names or is_none(name) for name in given)
    phrases = [phrase for _, phrase in pairs]
    with extractor_or_new(extractor) as extractor, extractor.indexed() as indexed:
        files = indexed.files_in(paths)
        describer = Describer(descriptor, reading, indexed)
        return distil(
            files,
            _ZeroShot(files, describer, names, phrases, decisions.to_learn(), may_reject),
            describer,
            decisions,
            learner=classifier,
            exhaustive=exhaustive,
            single=single,
            min_confidence=min_confidence,
        )


@dataclass
class _ZeroShot:
    """A teacher that needs no student: it finds the likeliest matches by the search embeddings."""

    files: Sequence[str]
    describer: Describer
    categories: list[str]  # one for each phrase
    phrases: list[str]
    examples: list[tuple[str, str]]  # a person's, as paths and labels
    may_reject: bool
    title: str = Siglip.name
    rounds: int = 1
    sent: int = 0

    def teach(self, student: Survey | None, number: int) -> Lesson:
        embedded = embed_files(self.files, self.describer)
        # Copies have equal embeddings, and one of them is enough.
        distinct = np.sort(np.unique(embedded.vectors, axis=0, return_index=True)[1])
        paths = [embedded.paths[row] for row in distinct]
        budget = int(np.clip(_SHARE_SEEN * len(paths), _LEAST_SEEN, _MOST_SEEN))
        vectors = embedded.vectors[distinct]
        logits = ask_about(self.phrases, paths, vectors, budget, self.describer, recall=False)
        self.sent = int(np.isfinite(logits[:, 0]).sum())
        logits += _LIKENESS_BONUS * self._likeness(vectors, embedded.embedder)
        return _lesson(paths, self.categories, logits, self.may_reject)

    def _likeness(self, vectors: Floats, embedder: Embedder) -> Floats:
        """Return each image's cosine to the mean of each phrase's examples, if it is positive."""
        means = np.zeros((len(self.phrases), vectors.shape[1]), np.float32)
        for at, name in enumerate(self.categories):
            own = [path for path, label in self.examples if label == name][:_MOST_EACH]
            batch = self.describer.joined(self.describer.files(own, "Describing examples"))
            means[at] = embedder.embed(batch.readable().features).sum(axis=0)
        return np.asarray(vectors @ unit_length(means).T).clip(0)


def _lesson(paths: list[str], names: list[str], logits: Doubles, may_reject: bool) -> Lesson:
    """Threshold the logits, with a band between a match and a miss in which it abstains."""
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
        if verdict := _verdict(dict(zip(categories, scores[at], strict=True)), may_reject):
            verdicts[path] = verdict
            for name in [NONE] if verdict.status == "none" else verdict.tags():
                members[name].append(path)
    taught = [
        pseudo_label(path, name)
        for name, own in members.items()
        for path in own[: _MOST_OF_NONE if is_none(name) else _MOST_EACH]
    ]
    return Lesson(verdicts, taught)


def _verdict(logits: dict[str, float], may_reject: bool) -> Verdict | None:
    """The best match is a tag, and so is any very clear one. A phrase for none can outbid them."""
    ranked = sorted((name for name in logits if not is_none(name)), key=lambda x: -logits[x])
    chances = {x: float(sigmoid(np.array(logits[x] - (MATCH + _MISS) / 2) / 1.5)) for x in ranked}
    best = ranked[0]
    unwanted = max((logit for name, logit in logits.items() if is_none(name)), default=-np.inf)
    if unwanted >= max(MATCH, logits[best]):
        return Verdict(best, 0.0, NO_FIT)
    if logits[best] < _SURE_MATCH:
        is_missed = may_reject and logits[best] < _MISS
        return Verdict(best, chances[best], NO_FIT) if is_missed else None
    tags = [name for name in ranked if name == best or logits[name] >= _SECOND_MATCH]
    return Verdict.of([Verdict(name, chances[name], "") for name in tags], best)
