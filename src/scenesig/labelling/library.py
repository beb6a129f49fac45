"""The collection behind the page, described in the background while the user works."""

import os
import threading
from collections.abc import Callable, Iterable
from itertools import islice

import numpy as np

from scenesig.batching import batched
from scenesig.collection import Described, Extractor
from scenesig.descriptors import Descriptor
from scenesig.errors import ScenesigError
from scenesig.images.options import Reading
from scenesig.learning.model import Model, Verdict
from scenesig.learning.sketch import SKETCH_LENGTH, fit_sketcher
from scenesig.workflows.classification import judge_images

POOL_SIZE = 5000
"""Suggestions come from a random sample of this size, so their cost does not grow with the rest."""

_FIRST, _NEXT = 600, 256


class Library:
    """Images are known to the page by their position in `paths`, never by a path.

    They are described in a random order, so whatever is ready is a fair sample of the whole.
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
        self.descriptor, self.reading, self.new_extractor = descriptor, reading, new_extractor
        self.sketches = np.zeros((self.size, SKETCH_LENGTH), np.float32)
        self.is_ready = np.zeros(self.size, bool)
        self.pool: list[int] = []
        self.pool_features = np.zeros((min(self.size, POOL_SIZE), descriptor.width()), np.float32)
        self.done, self.skipped, self.failure = 0, 0, ""
        self.verdicts: dict[int, Verdict] = {}  # by the model last asked for, or the one before
        self._ids = {path: number for number, path in enumerate(self.paths)}
        self._numbering = threading.Lock()
        self._examples: dict[str, Described] = {}
        self._wanted: Model | None = None
        self._judged: Model | None = None
        self._wake, self._stopping = threading.Event(), False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping = True
        self._wake.set()
        self._thread.join(timeout=5)

    def id_of(self, path: str) -> int:
        with self._numbering:
            if path not in self._ids:
                self._ids[path] = len(self.paths)
                self.paths.append(path)
            return self._ids[path]

    def examples(self, paths: Iterable[str]) -> list[Described]:
        """Return those of these files that can be read, described."""
        paths = list(paths)
        if new := [path for path in paths if path not in self._examples]:
            with self.new_extractor() as extractor:
                self._examples |= {
                    x.path: x for x in extractor.describe(new, self.descriptor, self.reading)
                }
        found = (self._examples.get(path) for path in paths)
        return [image for image in found if image and not image.problem]

    def judge_all(self, model: Model) -> bool:
        """Have `verdicts` brought up to date with a model, and tell whether they already are."""
        if self.size <= POOL_SIZE and self.done == self.size and self._judged is not model:
            pool = self.pool_features[: len(self.pool)]
            self.verdicts = dict(zip(self.pool, model.judge(pool, [""] * len(pool)), strict=True))
            self._judged = model
        self._wanted = model
        self._wake.set()
        return self._judged is model

    def _work(self) -> None:
        order = [self.paths[at] for at in np.random.default_rng(0).permutation(self.size)]
        try:
            with self.new_extractor() as extractor:
                self._describe_all(order, extractor)
                while not self._stopping:
                    self._wake.wait()
                    self._wake.clear()
                    if (model := self._wanted) and model is not self._judged:
                        self._judge([x for x in order if self._has_content(x)], model, extractor)
        except ScenesigError as error:
            self.failure = str(error)

    def _has_content(self, path: str) -> bool:
        return bool(self.is_ready[self._ids[path]])

    def _describe_all(self, order: list[str], extractor: Extractor) -> None:
        specs, sketcher = self.descriptor.part_specs(), None
        images = (
            x for x in extractor.describe(order, self.descriptor, self.reading) if not x.problem
        )
        while not self._stopping and (batch := list(islice(images, _NEXT if sketcher else _FIRST))):
            features = np.array([image.features(specs) for image in batch])
            sketcher = sketcher or fit_sketcher(features, self.descriptor.blocks())
            ids = [self._ids[image.path] for image in batch]
            self.sketches[ids], self.is_ready[ids] = sketcher.sketch(features), True
            room = len(self.pool_features) - len(self.pool)
            self.pool_features[len(self.pool) :][: len(ids)] = features[:room]
            self.pool = self.pool + ids[:room]
            self.skipped = len(extractor.tally.skipped)
            self.done = min(self.size - 1, len(extractor.tally.read) + self.skipped)
        self.done, self.skipped = self.size, len(extractor.tally.skipped)
        if not self.pool:
            reason = next(iter(extractor.tally.skipped.values()), "they are scenesig's own")
            self.failure = f"None of these images can be used: {reason}"

    def _judge(self, paths: list[str], model: Model, extractor: Extractor) -> None:
        images = extractor.describe(paths, self.descriptor, self.reading)
        for batch in batched(judge_images(images, model, None), _NEXT):
            if self._stopping:
                return
            self.verdicts.update({self._ids[image.path]: x for image, x in batch if x})
        self._judged = model
