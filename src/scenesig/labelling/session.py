"""What the page shows: suggestions, likenesses, the collection by category, and how good it is."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np

from scenesig.arrays import Integers
from scenesig.errors import InputError
from scenesig.files.text import readable
from scenesig.labelling.audit import LAST_LABELS, Audit
from scenesig.labelling.finishing import Finisher, Json
from scenesig.labelling.journalled_table import Labels
from scenesig.labelling.learner import Judgement, Learner
from scenesig.labelling.store import LabelStore
from scenesig.labels.names import is_same_label
from scenesig.learning.active import OUTSIDE, varied_groups, worth_asking
from scenesig.learning.head import NONE, can_be_learnt, is_none
from scenesig.learning.verdicts import UNFAMILIAR, Scope, judge
from scenesig.runtime.process_state import one_blas_thread
from scenesig.search.embedding import nearest
from scenesig.search.words import MATCH, ask_about, best_rows, parse_words

BATCH = 24
PAGE = 120
SETTLED_SHARE = 0.1
"""Labelling no longer helps when the last labels have changed less than this share of the tags."""

_MOST_NAMED = 100
_AUDITS_KEPT = 3
_SEEN_FOR_WORDS = 150  # which takes some seconds
_GROUPS = 10
_PER_GROUP = 4

Guesses = Mapping[int, tuple[str, float | None]]  # a category and its confidence, by image


class LabellingSession:
    """One collection, one label table, and the model that the labels give."""

    def __init__(self, learner: Learner, store: LabelStore) -> None:
        self.indexer = learner.indexer
        self.learner = learner
        self.store = store
        self.finisher = Finisher(learner, store)

    def state(self) -> Json:
        """Return what is known without any training."""
        indexer = self.indexer
        counts = self.store.categories()
        problems = list(indexer.problems.copy().items())
        return {
            "table": readable(str(self.store.path)),
            "usualChoices": self.finisher.usual_choices(),
            "categories": [{"name": name, "count": count} for name, count in counts.items()],
            "canLearn": can_be_learnt(Counter(counts).elements()),
            "measured": self._measured(),
            "restored": self.store.restored,
            "obstacle": self.store.obstacle,
            "images": indexer.size,
            "done": indexer.done,
            "passed": len(self.store.passed()),
            "unreadable": len(problems),
            "problems": [(readable(x), readable(y)) for x, y in problems[:_MOST_NAMED]],
            "failure": indexer.failure,
        }

    def labels_of(self, numbers: Iterable[int]) -> list[tuple[int, str]]:
        """Return the present label of each of these images."""
        labels = self.store.current().by_path
        return [(number, labels.get(self.indexer.paths[number], "")) for number in numbers]

    def suspect_count(self) -> int:
        """Return how many unchecked labels look wrong."""
        training = self.learner.training(self.store.current().to_learn())
        return len({x.path for x in training.suspects()} - self.store.vouched()) if training else 0

    def suggestions(self) -> Json:
        """Return what is most worth labelling, leaving out what the user has passed over."""
        labels = self.store.current()
        indexer = self.indexer
        training = self.learner.quick_training(labels.to_learn())
        unseen = indexer.others_than([*labels.by_path, *self.store.passed()])
        if len(unseen) == 0:
            return {"groups": [], "waiting": not (indexer.is_done or indexer.failure)}
        if training is None:
            found = varied_groups(indexer.embeddings[unseen], _GROUPS, _PER_GROUP)
            groups = [self._group(f"Alike {n}", unseen[x], labels) for n, x in enumerate(found, 1)]
            return {"groups": groups, "opening": True}

        rough = self._roughly_guessed(unseen, labels)
        head = training.classifier.head_
        batch = indexer.described(indexer.paths[number] for number in rough)
        guesses = {}
        verdicts = judge(head, batch.features, Scope.CLASSES)
        for image, verdict in zip(batch.images, verdicts, strict=True):
            guess = rough[self._id(image.key)]
            if guess in head.categories:  # which one with a single example is not
                is_outside = verdict.doubt == UNFAMILIAR and not self.learner.exhaustive
                guess = NONE if is_outside else verdict.label
            guesses[self._id(image.key)] = guess, None
        ordered = sorted(guesses, key=lambda x: (is_none(guesses[x][0]), guesses[x][0].casefold()))
        return {"groups": [self._group("Worth labelling next", ordered, labels, guesses)]}

    def similar(self, number: int) -> Json:
        """Return the images most like this one."""
        if not (number < self.indexer.size and self.indexer.is_ready[number]):
            raise InputError("this image is not among those described so far")
        ready = np.flatnonzero(self.indexer.is_ready)
        near, _ = nearest(
            self.indexer.embeddings[ready], self.indexer.embeddings[number], 2 * BATCH
        )
        title = f"Like {os.path.basename(self.indexer.paths[number])}"
        return {"groups": [self._group(title, ready[near], self.store.current())]}

    def matching(self, text: str) -> Json:
        """Return the unlabelled images that best match ``NAME[=PHRASE]``, to be confirmed."""
        ((name, phrase),) = parse_words([text])
        indexer = self.indexer
        labels = self.store.current()
        name = next((x for x in labels.counts() if is_same_label(x, name)), "")
        unseen = indexer.others_than(labels.by_path)
        paths = [indexer.paths[number] for number in unseen]
        vectors = indexer.embeddings[unseen]
        with indexer.describing() as describer:
            logits = ask_about([phrase], paths, vectors, _SEEN_FOR_WORDS, describer)[:, 0]
        best = best_rows(logits, BATCH)
        guesses = {int(unseen[row]): (name, None) for row in best if logits[row] >= MATCH}
        return {"groups": [self._group(f"Most like “{phrase}”", unseen[best], labels, guesses)]}

    def labelled(self, category: str, passed: Collection[int]) -> Json:
        """Return a page of the user's own examples of a category, the latest first."""
        labels = self.store.current()
        numbers = [self._id(path) for path, x in reversed(labels.by_path.items()) if x == category]
        return self._page(f"Labelled {category}", numbers, passed, labels, {})

    def predicted(
        self, category: str, passed: Collection[int], doubtful_first: bool, is_fresh: bool = True
    ) -> Json:
        """Return a page of the unlabelled images that the model puts in a category.

        Unless `is_fresh`, the last model will do, so that turning a page needs no wait.
        """
        labels = self.store.current()
        judgement = self.learner.last_judgement()
        if is_fresh or not (judgement and category in judgement.labels.values()):
            judgement = self.learner.judgement(labels.to_learn())
        if not judgement.can_be_browsed:
            return _waiting_for(judgement) | {"total": 0, "pagesLeft": 0}
        is_growing = not judgement.is_finished
        judged = len(judgement.verdicts if is_growing else judgement.files) / self.indexer.size
        guesses = {}
        for number in self.indexer.others_than(labels.by_path).tolist():
            if verdict := judgement.verdicts.get(self.indexer.paths[number]):
                if verdict.status == "none" and is_none(category):
                    guesses[number] = category, 1 - verdict.confidence
                elif verdict.status != "none" and verdict.label == category:
                    guesses[number] = category, verdict.confidence
        numbers = sorted(guesses, key=lambda number: guesses[number][1], reverse=not doubtful_first)
        page = self._page(f"Predicted {category}", numbers, passed, labels, guesses)
        for card in page["groups"][0]["images"]:
            card["isSure"] = judgement.verdicts[self.indexer.paths[card["id"]]].status != "unsure"
        return page | {"judged": judged, "isGrowing": is_growing}

    def suspects(self) -> Json:
        """Return the unchecked labels that the other labels support least, the weakest first."""
        labels = self.store.current()
        training = self.learner.required_training(labels.to_learn())
        examples = training.examples
        support = training.support()
        vouched = self.store.vouched()
        ranked = (x for x in np.argsort(support) if examples.batch.images[x].key not in vouched)
        guesses = {}
        for row in islice(ranked, BATCH):
            chances = training.held_out[row]
            guess = examples.categories[chances.argmax()], float(chances.max())
            guesses[self._id(examples.batch.images[row].key)] = guess
        return {"groups": [self._group("Labels to check", guesses, labels, guesses)]}

    def measure(self) -> Json:
        """Return the page of tags to answer for. A model that has learnt more gets a new sample."""
        labels = self.store.current()
        if not (audit := self._current_audit(labels)):
            judgement = self.learner.judgement(labels.to_learn())
            if not judgement.is_finished:
                return _waiting_for(judgement)
            changed = self.learner.share_changed(judgement, LAST_LABELS)
            tagged = self._tagged(judgement, labels)
            audit = Audit.of(tagged, labels.by_path, self.learner.settings(), changed)
            # An undo, or another tab, may go back to an earlier one.
            with self.store.noting() as journal:
                journal.audits = [audit, *journal.audits][:_AUDITS_KEPT]
        number = audit.open_page(labels.by_path)
        page = audit.page(number)
        groups = []
        for name in filter(page.get, self.store.categories()):
            guesses = dict.fromkeys(map(self._id, page[name]), (name, None))
            groups.append(self._group(f"Is this {name}?", guesses, labels, guesses))
        return {"groups": groups, "page": number, "hasMore": audit.has_more()}

    def measure_more(self, page: int) -> None:
        """Add a page to the sample, unless that has been done since this one was shown."""
        labels = self.store.current()
        settings = self.learner.settings()
        with self.store.noting() as journal:
            for audit in journal.audits:
                if audit.is_current(labels.by_path, settings) and audit.has_more():
                    audit.pages = max(audit.pages, page + 1)

    def note_answers(self, paths: list[str]) -> None:
        """Count these files' labels as answers to the samples that showed them."""
        with self.store.noting() as journal:
            for audit in journal.audits:
                audit.note_answers(paths)

    def _current_audit(self, labels: Labels) -> Audit | None:
        audits = (audit for audit in self.store.audits() if audit.drawn)
        return next((x for x in audits if self._is_current(x, labels)), None)

    def _is_current(self, audit: Audit, labels: Labels) -> bool:
        return audit.is_current(labels.by_path, self.learner.settings())

    def _measured(self) -> Json | None:
        labels = self.store.current()
        answered = (x for x in self.store.audits() if x.tallies(labels.by_path))
        if not (audit := self._current_audit(labels) or next(answered, None)):
            return None
        each, overall = audit.precisions(labels.by_path)
        return {
            "each": [{"name": name, **estimate._asdict()} for name, estimate in each.items()],
            "overall": overall and overall._asdict(),
            "untagged": [x for x in self.store.categories() if x not in audit.sizes],
            "tags": sum(audit.sizes.values()),
            "labelled": audit.labelled,
            "isCurrent": self._is_current(audit, labels),
            "changed": audit.changed,
            "isSettled": audit.changed is not None and audit.changed < SETTLED_SHARE,
        }

    def _tagged(self, judgement: Judgement, labels: Labels) -> dict[str, list[str]]:
        tagged = defaultdict(list)
        for number in self.indexer.others_than(labels.by_path).tolist():
            path = self.indexer.paths[number]
            if (verdict := judgement.verdicts.get(path)) and verdict.status == "ok":
                tagged[verdict.label].append(path)
        return dict(tagged)

    def _roughly_guessed(self, unseen: Integers, labels: Labels) -> dict[int, str]:
        """Choose a batch, and give each image the category that its embedding suggests."""
        batch = self.indexer.described(labels.to_learn())
        given = [labels.by_path[image.key] for image in batch.images]
        names = sorted(name for name in set(given) if not is_none(name))
        numbers = np.array([OUTSIDE if is_none(name) else names.index(name) for name in given])
        examples = self.indexer.embed(batch.features)
        with one_blas_thread:
            rows, guesses = worth_asking(self.indexer.embeddings[unseen], examples, numbers, BATCH)
        return {int(unseen[row]): names[guess] for row, guess in zip(rows, guesses, strict=True)}

    def _id(self, path: str) -> int:
        return self.indexer.id_of(path)

    def _page(
        self,
        title: str,
        numbers: list[int],
        passed: Collection[int],
        labels: Labels,
        guesses: Guesses,
    ) -> Json:
        """Paginate by the images already shown, and not by offset, which labelling would shift."""
        before = set(passed)
        rest = [number for number in numbers if number not in before]
        group = self._group(title, rest[:PAGE], labels, guesses)
        return {"groups": [group], "total": len(numbers), "pagesLeft": -(-len(rest) // PAGE)}

    def _group(
        self, title: str, numbers: Iterable[Any], labels: Labels, guesses: Guesses | None = None
    ) -> Json:
        images = []
        for number in map(int, numbers):
            path = self.indexer.paths[number]
            guess, confidence = (guesses or {}).get(number, ("", None))
            label = labels.by_path.get(path, "")
            name = os.path.basename(path)
            images.append(
                {
                    "id": number,
                    "name": name,
                    "label": label,
                    "guess": guess,
                    "confidence": confidence,
                }
            )
        return {"title": title, "images": images}


def _waiting_for(judgement: Judgement) -> Json:
    progress = len(judgement.verdicts) / max(1, len(judgement.files))
    return {"groups": [], "waiting": True, "progress": progress}
