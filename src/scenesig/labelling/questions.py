"""The page's one question, "which of these have this tag?", and the photos that it is asked of."""

import hashlib
import random
from functools import lru_cache
from itertools import islice

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.labelling.cards import Json, card_of, stacked
from scenesig.labelling.journal import CHECKED, SKIPPED, TALLY
from scenesig.labelling.knowledge import Knowledge
from scenesig.labelling.learner import Flags, Learner
from scenesig.labelling.store import Values
from scenesig.learning.active import EDGE, RoughModel
from scenesig.learning.intervals import Tally, estimate_exactly
from scenesig.runtime.process_state import one_blas_thread

BATCH = 24
SETTLED_SHARE = 0.1
"""A tag is good enough when a batch of answers changes less than this share of its photos."""

_SAMPLE = 3000
_SHORTLIST = 400
_MOST_DRAWN = 10 * BATCH


class Questions:
    """Chooses the photos for one tag: the least sure, a random sample, or answers to check."""

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._indexer = learner.indexer
        self._order = np.random.default_rng(0).permutation(self._indexer.size)
        self._samples: dict[str, tuple[str, list[str], int]] = {}  # an id, the drawn, how many of
        self._fit = lru_cache(maxsize=128)(self._fit_anew)

    def unsure(self, knowledge: Knowledge, tag: str) -> list[Json]:
        """Return the photos nearest to its edge."""
        rows = np.flatnonzero(self.is_open(knowledge, tag))
        if not (model := self._model(knowledge, tag)):
            return []
        gaps = abs(model[0].scores(self._indexer.embeddings)[rows] - EDGE)
        shortlist = rows[np.argsort(gaps, kind="stable")[:_SHORTLIST]]
        return stacked(self._indexer, shortlist, BATCH).cards

    def to_check(self, knowledge: Knowledge, tag: str) -> list[Json]:
        """Return the answers that have not been checked, those with the least support first."""
        answers, checked = knowledge.answers[tag], knowledge.noted(CHECKED, tag)
        paths = [x for x in answers if x not in checked and self._indexer.id_of(x) is not None]
        rows = self._indexer.ids_of(paths)
        scores = np.zeros(len(paths))
        if model := self._model(knowledge, tag):
            fitted = model[0].scores(self._indexer.embeddings[rows])
            scores = np.array([model[1].get(x, y) for x, y in zip(paths, fitted, strict=True)])
        support = np.where([answers[path] for path in paths], scores - EDGE, EDGE - scores)
        chosen = np.argsort(support, kind="stable")[:BATCH].tolist()
        return [card_of(self._indexer, int(rows[x])) | {"isYes": answers[paths[x]]} for x in chosen]

    def to_measure(self, knowledge: Knowledge, tag: str) -> list[Json] | None:
        """Return the next of a random sample of its guesses; nothing while those are out of date.

        The sample lasts while the tag has no other new answers, so it is all of one model.
        """
        name, drawn, _ = self._samples.get(tag, ("", [], 0))
        if name != _sample_id(knowledge, tag, drawn):
            if not self._learner.is_current(knowledge):
                return None
            rows = np.flatnonzero(self._learner.guesses.sure[tag] & self.is_open(knowledge, tag))
            lots = random.Random(knowledge.digest).sample(
                rows.tolist(), min(len(rows), _MOST_DRAWN)
            )
            drawn = [self._indexer.paths[row] for row in lots]
            self._samples[tag] = _sample_id(knowledge, tag, drawn), drawn, len(rows)
        is_open = self.is_open(knowledge, tag)
        rows_left = (row for row in self._indexer.ids_of(drawn).tolist() if is_open[row])
        return [card_of(self._indexer, row) | {"isYes": True} for row in islice(rows_left, BATCH)]

    def tally_with(self, knowledge: Knowledge, tag: str, answers: dict[str, bool]) -> Values:
        """Return the note of a tag's measurement, with these answers to its sample."""
        name, drawn, population = self._samples.get(tag, ("", [], 0))
        given = [
            x for path, x in answers.items() if path in drawn and path not in knowledge.answers[tag]
        ]
        if not given:
            return {}
        earlier = knowledge.notes.get((TALLY, tag, ""), {})
        _, asked, right = earlier["counts"] if earlier.get("sample") == name else (0, 0, 0)
        counts = [population, asked + len(given), right + sum(given)]
        return {(TALLY, tag, ""): {"sample": name, "counts": counts}}

    def progress(self, knowledge: Knowledge, tag: str) -> Json:
        """Return a tag's measured precision, and whether its last answers changed it little."""
        note = knowledge.notes.get((TALLY, tag, ""))
        changed = self._share_changed(knowledge, tag)
        return {
            "precision": note and _estimate(Tally(*note["counts"])),
            "isSettled": changed is not None and changed < SETTLED_SHARE,
        }

    def is_open(self, knowledge: Knowledge, tag: str) -> Flags:
        """Tell which photos can be asked about."""
        passed = [
            *knowledge.answers.get(tag, ()),
            *knowledge.closed,
            *knowledge.noted(SKIPPED, tag),
        ]
        is_open = self._indexer.is_ready.copy()
        is_open[self._indexer.ids_of(passed)] = False
        return is_open

    def _share_changed(self, knowledge: Knowledge, tag: str) -> float | None:
        taught = self._taught(knowledge, tag)
        if len(taught) < 2 * BATCH:
            return None
        models = [self._fit(x, self._sample_size()) for x in (taught, taught[:-BATCH])]
        vectors = self._indexer.embeddings[self._sample()]
        if not (models[0] and models[1]):
            return None
        now, before = (model[0].scores(vectors) > EDGE for model in filter(None, models))
        return float((now ^ before).sum() / max(1, (now | before).sum()))

    def _model(self, knowledge: Knowledge, tag: str) -> tuple[RoughModel, dict[str, float]] | None:
        """A tag that is taught by words or by a model starts from its guesses."""
        taught = self._taught(knowledge, tag)
        if sum(is_yes for _, is_yes in taught) < 2:
            guessed = np.flatnonzero(self._learner.guesses.sure[tag])[:BATCH].tolist()
            taught = (*dict([*((self._indexer.paths[x], True) for x in guessed), *taught]).items(),)
        return self._fit(taught, self._sample_size())

    def _taught(self, knowledge: Knowledge, tag: str) -> tuple[tuple[str, bool], ...]:
        return tuple(x for x in knowledge.answers[tag].items() if x[0] not in knowledge.unlearnt)

    def _sample(self) -> Integers:
        rows: Integers = self._order[self._indexer.is_ready[self._order]][:_SAMPLE]
        return rows

    def _sample_size(self) -> int:
        return min(_SAMPLE, int(self._indexer.is_ready.sum()))

    @one_blas_thread
    def _fit_anew(
        self, taught: tuple[tuple[str, bool], ...], sample_size: int
    ) -> tuple[RoughModel, dict[str, float]] | None:
        """Return a model, and the held-out score of each file that it learnt from."""
        answers = dict(taught)
        embedded = self._indexer.embedded(answers) if sample_size else {}
        is_yes = np.array([answers[path] for path in embedded], bool)
        if not is_yes.any():
            return None
        others = np.setdiff1d(self._sample(), self._indexer.ids_of(answers))
        vectors: Floats = np.array(list(embedded.values()))
        model = RoughModel(vectors, is_yes, self._indexer.embeddings[others])
        return model, dict(zip(embedded, model.held_out.tolist(), strict=True))


@lru_cache(maxsize=256)
def _estimate(tally: Tally) -> Json:
    return estimate_exactly(tally)._asdict()


def _sample_id(knowledge: Knowledge, tag: str, drawn: list[str]) -> str:
    own = set(drawn)
    others = sorted(x for x in knowledge.answers[tag].items() if x[0] not in own)
    return hashlib.sha256(ascii([others, drawn]).encode()).hexdigest()[:16] if drawn else "none"
