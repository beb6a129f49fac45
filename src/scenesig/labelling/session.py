"""What the page shows: suggestions, likenesses, the collection by category, and how good it is."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from itertools import compress, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scenesig.arrays import Doubles
from scenesig.descriptors.batch import Batch
from scenesig.errors import InputError, ProtectedFile
from scenesig.geo.resolution import ground_resolution
from scenesig.labelling.indexer import BackgroundIndexer
from scenesig.labelling.store import Labels, LabelStore
from scenesig.learning.active import most_informative, varied_groups
from scenesig.model.examples import Examples
from scenesig.outputs import write_table
from scenesig.search.embedding import nearest
from scenesig.text import readable
from scenesig.workflows import Row, Training, gather_decisions
from scenesig.workflows.classification import rows_of
from scenesig.workflows.survey import Survey

BATCH = 24
PAGE = 120
_MOST_NAMED = 100
_GROUPS = 10
_PER_GROUP = 4
_NEIGHBOURS_OF_SINGLES = 2

Json = dict[str, Any]


class _Learnt(NamedTuple):
    labels: dict[str, str]
    training: Training | None


class LabellingSession:
    """One collection, one label table, and the model that the labels give."""

    def __init__(
        self, indexer: BackgroundIndexer, store: LabelStore, classifier: str = "default"
    ) -> None:
        self.indexer = indexer
        self.store = store
        self._classifier = classifier
        self._lock = threading.RLock()
        self._learnt = _Learnt({}, None)
        self._chances: tuple[Training | None, Doubles] = None, np.empty((0, 0))

    def state(self) -> Json:
        """Return what is known without any training."""
        indexer = self.indexer
        counts = self.store.categories()
        problems = list(indexer.problems.copy().items())
        return {
            "table": str(self.store.path),
            "categories": [{"name": name, "count": count} for name, count in counts.items()],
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

    def quality(self) -> Json:
        """Return two estimates of accuracy, and how many labels look wrong."""
        if not (training := self._learn(self.store.current()).training):
            return {"trained": False}
        confidence = self._pool_chances(training).max(axis=1)
        return {
            "trained": True,
            "expected": float(confidence.mean()) if len(confidence) else None,
            "heldOut": float(
                np.mean(training.held_out.argmax(axis=1) == training.examples.numbers)
            ),
            "suspects": len({x.path for x in training.suspects()} - self.store.vouched()),
        }

    def suggestions(self) -> Json:
        """Return what is most worth labelling, leaving out what the user has passed over."""
        labels = self.store.current()
        indexer = self.indexer
        training = self._learn(labels).training
        pool = np.array(indexer.pool, int)
        rows = np.flatnonzero(self._are_new(pool.tolist(), [*labels.by_path, *self.store.passed()]))
        if len(rows) == 0:
            return {"groups": [], "waiting": indexer.done < indexer.size and not indexer.failure}
        if training is None:
            found = varied_groups(indexer.embeddings[pool[rows]], _GROUPS, _PER_GROUP)
            groups = [
                self._group(f"Alike {n}", pool[rows[x]], labels) for n, x in enumerate(found, 1)
            ]
            return {"groups": groups, "opening": True}

        # A category with one example cannot be learnt yet, so its neighbours are offered.
        guesses: dict[int, tuple[str, float | None]] = {}
        counts = labels.counts()
        for path, label in labels.by_path.items():
            if (
                counts[label] == 1
                and len(guesses) < BATCH // 3
                and self._has_embedding(self._id(path))
            ):
                near, _ = nearest(
                    indexer.embeddings[pool[rows]],
                    indexer.embeddings[self._id(path)],
                    _NEIGHBOURS_OF_SINGLES,
                )
                guesses |= dict.fromkeys(pool[rows[near]].tolist(), (label, None))
        chances = self._pool_chances(training)[rows]
        names = training.examples.categories
        for at in most_informative(chances, indexer.embeddings[pool[rows]], BATCH - len(guesses)):
            guesses.setdefault(
                int(pool[rows[at]]), (names[chances[at].argmax()], float(chances[at].max()))
            )
        ordered = sorted(guesses, key=lambda number: guesses[number][0].casefold())
        return {"groups": [self._group("Worth labelling next", ordered, labels, guesses)]}

    def similar(self, number: int) -> Json:
        """Return the images most like this one."""
        if not self._has_embedding(number):
            raise InputError("this image is not among those described so far")
        ready = np.flatnonzero(self.indexer.is_ready)
        near, _ = nearest(
            self.indexer.embeddings[ready], self.indexer.embeddings[number], 2 * BATCH
        )
        title = f"Like {os.path.basename(self.indexer.paths[number])}"
        return {"groups": [self._group(title, ready[near], self.store.current())]}

    def labelled(self, category: str, passed: Collection[int]) -> Json:
        """Return a page of the user's own examples of a category, the latest first."""
        labels = self.store.current()
        numbers = [self._id(path) for path, x in reversed(labels.by_path.items()) if x == category]
        return self._page(f"Labelled {category}", numbers, passed, labels, {})

    def predicted(self, category: str, passed: Collection[int], doubtful_first: bool) -> Json:
        """Return a page of the unlabelled images that the model puts in a category."""
        labels = self.store.current()
        training = self._require_training(labels)
        with self._lock:
            is_current = self.indexer.judge_all(training.classifier.head_)
        verdicts = self.indexer.verdicts.copy()
        members = sorted(number for number, x in verdicts.items() if x.label == category)
        unlabelled = compress(members, self._are_new(members, labels.by_path))
        guesses = {number: (category, verdicts[number].confidence) for number in unlabelled}
        numbers = sorted(guesses, key=lambda number: guesses[number][1], reverse=not doubtful_first)
        return self._page(f"Predicted {category}", numbers, passed, labels, guesses) | {
            "waiting": not (is_current or self.indexer.failure)
        }

    def suspects(self) -> Json:
        """Return the unchecked labels that the other labels support least, the weakest first."""
        labels = self.store.current()
        training = self._require_training(labels)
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

    def save(self) -> Json:
        """Write the model and every image's result beside the label table."""
        labels = self.store.current()
        if self.store.obstacle:
            raise InputError(f"first close the table in other programs: {self.store.obstacle}")
        table = self.store.path
        training = self._require_training(labels)
        files = self.indexer.paths[: self.indexer.size]
        with self.indexer.new_extractor() as extractor:
            survey = Survey.of(files, training.classifier, extractor, exhaustive=False)
            decisions = gather_decisions(
                table,
                categories=training.examples.categories,
                encoding=self.store.encoding,
                reading=training.examples.reading,
                extractor=extractor,
            )
            rows = list(rows_of(survey, decisions, extractor))
        model = _write_beside(table, ".model", survey.classifier.save)
        results = _write_beside(
            table, "-results.csv", lambda path: write_table(rows, path, Row._fields)
        )
        left_out = sorted(labels.counts().keys() - set(training.examples.categories))
        return {"model": str(model), "results": str(results), "leftOut": left_out}

    def _learn(self, labels: Labels) -> _Learnt:
        with self._lock:
            if labels.by_path != self._learnt.labels:
                batch = self.indexer.described(sorted(labels.by_path))
                self._learnt = _Learnt(labels.by_path, self._train(batch, labels))
            return self._learnt

    def _train(self, batch: Batch, labels: Labels) -> Training | None:
        """Learn the categories that have two images, if there are two such."""
        names = [labels.by_path[image.key] for image in batch.images]
        counts = Counter(names)
        if sum(count > 1 for count in counts.values()) < 2:
            return None
        resolution = ground_resolution([image.key for image in batch.images])
        examples = Examples(
            batch, names, self.indexer.descriptor, self.indexer.reading(), resolution
        )
        return Training.on(examples.where([counts[name] > 1 for name in names]), self._classifier)

    def _require_training(self, labels: Labels) -> Training:
        if training := self._learn(labels).training:
            return training
        raise InputError("first label at least two images in each of two categories")

    def _pool_chances(self, training: Training) -> Doubles:
        with self._lock:
            features = self.indexer.pool_features[: len(self.indexer.pool)]
            if self._chances[0] is not training or len(self._chances[1]) < len(features):
                self._chances = training, training.classifier.head_.probabilities(features)
            return self._chances[1]

    def _are_new(self, numbers: list[int], taken: Iterable[str]) -> list[bool]:
        """Tell which images are neither among these files nor a copy of one, or of each other."""
        digests = self.indexer.digests
        known = {digests.get(number) for number in map(self._id, taken)}
        are_new = []
        for number in numbers:
            are_new.append(digests[number] not in known)
            known.add(digests[number])
        return are_new

    def _id(self, path: str) -> int:
        return self.indexer.id_of(path)

    def _has_embedding(self, number: int) -> bool:
        return number < self.indexer.size and bool(self.indexer.is_ready[number])

    def _page(
        self, title: str, numbers: list[int], passed: Collection[int], labels: Labels, guesses: Any
    ) -> Json:
        """A page goes by the images before it, since labelling shifts every position."""
        before = set(passed)
        rest = [number for number in numbers if number not in before]
        group = self._group(title, rest[:PAGE], labels, guesses)
        return {"groups": [group], "total": len(numbers), "pagesLeft": -(-len(rest) // PAGE)}

    def _group(
        self, title: str, numbers: Iterable[Any], labels: Labels, guesses: Any = None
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


def _write_beside(table: Path, ending: str, write: Callable[[Path], None]) -> Path:
    """Write beside the table; under a numbered name, where the usual one holds someone's work."""
    number = 1
    while True:
        path = table.with_name(f"{table.stem}{f'-{number}' if number > 1 else ''}{ending}")
        if not path.is_dir():
            with suppress(ProtectedFile):
                write(path)
                return path
        number += 1
