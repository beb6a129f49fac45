"""The collection behind the page, described in the background while the user works."""

import os
import threading
from collections.abc import Callable, Iterable

import numpy as np

from scenesig.batching import batched
from scenesig.collection import Extractor
from scenesig.collection.executors import one_blas_thread
from scenesig.collection.extraction import describe_files
from scenesig.collection.scoring import judge_batches
from scenesig.collection.value_range import describe_fitting_range
from scenesig.descriptors import Descriptor
from scenesig.descriptors.batch import Batch, regrouped
from scenesig.errors import ScenesigError
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource
from scenesig.learning.head import Head
from scenesig.learning.verdicts import Scope, Verdict, judge
from scenesig.search.embedding import EMBEDDING_LENGTH, Embedder, fit_embedder
from scenesig.workflows.locating import picture_ids

POOL_SIZE = 5000
"""Suggestions come from a random sample of this size, so their cost does not grow with the rest."""

_FIRST = 600
_NEXT = 256


class BackgroundIndexer:
    """Images are known to the page by their position in `paths`, never by a path.

    They are described in a random order, so whatever is ready is a fair sample of the whole.
    Where they need a value range, it is fitted on the first of them.
    """

    def __init__(
        self,
        paths: list[str],
        descriptor: Descriptor,
        reading: Reading,
        new_extractor: Callable[[], Extractor],
    ) -> None:
        self.paths = list(dict.fromkeys(map(os.path.realpath, paths)))
        self.size = len(self.paths)  # labelled files from elsewhere are added after these
        self.descriptor = descriptor
        self.new_extractor = new_extractor
        self.embeddings = np.zeros((self.size, EMBEDDING_LENGTH), np.float32)
        self.is_ready = np.zeros(self.size, bool)
        self.pool: list[int] = []
        self.pool_features = np.zeros((min(self.size, POOL_SIZE), descriptor.width()), np.float32)
        self.done = 0
        self.digests: dict[int, bytes] = {}
        self.problems: dict[str, str] = {}  # why each of these files cannot be read
        self.failure = ""
        self.verdicts: dict[int, Verdict] = {}  # by the head last asked for, or the one before
        self._reading = reading
        self._is_reading_settled = threading.Event()
        self._embedder: Embedder | None = None
        self._ids = {path: number for number, path in enumerate(self.paths)}
        self._numbering = threading.Lock()
        self._examples = Batch.blank([], descriptor.width())
        self._example_rows: dict[str, int] = {}
        self._wanted: Head | None = None
        self._judged: Head | None = None
        self._wake = threading.Event()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._is_stopping = True
        self._wake.set()
        self._thread.join(timeout=5)

    def reading(self) -> Reading:
        """Return how files are read, once the first images have settled the range."""
        self._is_reading_settled.wait()
        return self._reading

    def id_of(self, path: str) -> int:
        with self._numbering:
            if path not in self._ids:
                self._ids[path] = len(self.paths)
                self.paths.append(path)
            return self._ids[path]

    def described(self, paths: Iterable[str]) -> Batch:
        """Return those of these files that can be read. Their features are kept for next time."""
        paths = list(paths)
        if new := [path for path in paths if path not in self._example_rows]:
            with self.new_extractor() as extractor:
                batches = describe_files(new, self.descriptor, self.reading(), extractor)
                added = Batch.joined(batches, self.descriptor.width())
            self._note(added)
            self._examples = Batch.joined([self._examples, added], self.descriptor.width())
            self._example_rows = {x.key: row for row, x in enumerate(self._examples.images)}
        rows = [self._example_rows[path] for path in paths if path in self._example_rows]
        return self._examples.take(rows).readable()

    def content_ids(self, paths: list[str]) -> dict[str, str]:
        if not paths:
            return {}
        with self.new_extractor() as extractor:
            return picture_ids(paths, self.descriptor, self.reading(), extractor)

    def judge_all(self, head: Head) -> bool:
        """Have `verdicts` brought up to date with a head, and tell whether they already are."""
        if self.size <= POOL_SIZE and self.done == self.size and self._judged is not head:
            verdicts = judge(head, self.pool_features[: len(self.pool)], Scope.CLASSES)
            self.verdicts = dict(zip(self.pool, verdicts, strict=True))
            self._judged = head
        self._wanted = head
        self._wake.set()
        return self._judged is head

    def _work(self) -> None:
        order = [self.paths[at] for at in np.random.default_rng(0).permutation(self.size)]
        try:
            with self.new_extractor() as extractor:
                self._describe_all(order, extractor)
                readable = [path for path in order if self.is_ready[self._ids[path]]]
                while not self._is_stopping:
                    self._wake.wait()
                    self._wake.clear()
                    if (head := self._wanted) and head is not self._judged:
                        self._judge(readable, head, extractor)
        except ScenesigError as error:
            self.failure = str(error)
        except Exception as error:  # such as a plug-in's; the page must not wait for ever
            self.failure = repr(error)
            raise
        finally:
            self._is_reading_settled.set()

    def _describe_all(self, order: list[str], extractor: Extractor) -> None:
        sources = [FileSource(path) for path in order[:_FIRST]]
        first, self._reading = describe_fitting_range(
            sources, self.descriptor, self._reading, extractor, "Describing"
        )
        self._is_reading_settled.set()
        self._add(first.without_own_outputs(), extractor)
        rest = describe_files(order[_FIRST:], self.descriptor, self._reading, extractor)
        for batch in regrouped(rest, _NEXT):
            if self._is_stopping:
                return
            self._add(batch, extractor)
        if not self.pool:
            reason = next(iter(extractor.statistics.skipped.values()), "they are scenesig's own")
            self.failure = f"None of these images can be used: {reason}"
        self.done = self.size

    def _add(self, batch: Batch, extractor: Extractor) -> None:
        self._note(batch)
        if usable := batch.readable():
            ids = [self._ids[image.key] for image in usable.images]
            with one_blas_thread:
                if self._embedder is None:
                    self._embedder = fit_embedder(usable.features, self.descriptor.blocks())
                self.embeddings[ids] = self._embedder.embed(usable.features)
            self.is_ready[ids] = True
            room = len(self.pool_features) - len(self.pool)
            self.pool_features[len(self.pool) :][: len(ids)] = usable.features[:room]
            self.pool = self.pool + ids[:room]
        statistics = extractor.statistics
        self.done = min(self.size - 1, len(statistics.read) + len(statistics.skipped))

    def _note(self, batch: Batch) -> None:
        for image in batch.images:
            if image.problem:
                self.problems[image.key] = str(image.problem)
            else:
                self.digests[self.id_of(image.key)] = image.digest

    def _judge(self, paths: list[str], head: Head, extractor: Extractor) -> None:
        batches = describe_files(paths, self.descriptor, self._reading, extractor)
        for judged in batched(judge_batches(batches, head, Scope.CLASSES), _NEXT):
            if self._is_stopping:
                return
            self.verdicts.update({self._ids[image.key]: x for image, x in judged if x})
        self._judged = head
