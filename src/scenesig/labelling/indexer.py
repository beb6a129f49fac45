"""The collection behind the page, described in the background while the user works."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.value_range import describe_fitting_range
from scenesig.descriptors import Descriptor
from scenesig.descriptors.batch import Batch, regrouped
from scenesig.errors import ScenesigError
from scenesig.files.paths import real_path_finder
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource
from scenesig.images.walk import FileListing
from scenesig.runtime.process_state import one_blas_thread
from scenesig.search.embedding import EMBEDDING_LENGTH, Embedder, fit_embedder
from scenesig.workflows.locating import picture_ids

_FIRST = 600
_NEXT = 256


class BackgroundIndexer:
    """Images are known to the page by their position in `paths`, never by a path.

    They are described in a random order, so whatever is ready is a fair sample of the whole.
    Where they need a value range, it is fitted on the first of them.
    """

    def __init__(
        self,
        listing: FileListing,
        descriptor: Descriptor,
        reading: Reading,
        new_extractor: Callable[[], Extractor],
    ) -> None:
        self.listing = listing
        self.paths = list(dict.fromkeys(map(real_path_finder(), listing.paths)))
        self.size = len(self.paths)  # labelled files from elsewhere are added after these
        self.descriptor = descriptor
        self.new_extractor = new_extractor
        self.embeddings = np.zeros((self.size, EMBEDDING_LENGTH), np.float32)
        self.is_ready = np.zeros(self.size, bool)
        self.done = 0
        self.problems: dict[str, str] = {}  # why each of these files cannot be read
        self.failure = ""
        self._reading = reading
        self._width = descriptor.width()
        self._is_reading_settled = threading.Event()
        self._embedder: Embedder | None = None
        self._ids = {path: number for number, path in enumerate(self.paths)}
        self._numbering = threading.Lock()
        self._originals: dict[bytes, int] = {}  # the first image with each digest
        self._digests: dict[str, bytes] = {}
        self._is_original = np.zeros(self.size, bool)
        self._kept: dict[str, Batch] = {}
        self._is_stopping = False
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    @property
    def is_done(self) -> bool:
        return self.done == self.size

    def close(self) -> None:
        self._is_stopping = True
        self._thread.join(timeout=5)

    def reading(self) -> Reading:
        """Return how files are read, once the first images have settled the range."""
        self._is_reading_settled.wait()
        return self._reading

    @contextmanager
    def describing(self) -> Iterator[Describer]:
        """Yield a describer with workers of its own, for the calling thread."""
        with self.new_extractor() as extractor:
            yield Describer(self.descriptor, self.reading(), extractor)

    def id_of(self, path: str) -> int:
        with self._numbering:
            if path not in self._ids:
                self._ids[path] = len(self.paths)
                self.paths.append(path)
            return self._ids[path]

    def files_so_far(self) -> list[str]:
        """Return the files that have been described; in the end, the unreadable ones too."""
        if self.is_done:
            return self.paths[: self.size]
        return [self.paths[number] for number in np.flatnonzero(self.is_ready).tolist()]

    def others_than(self, paths: Iterable[str]) -> Integers:
        """Return one copy of each described picture, but for those in these files."""
        is_other = self.is_ready & self._is_original
        digests = (self._digests.get(path, b"") for path in paths)
        is_other[[self._originals[x] for x in digests if x in self._originals]] = False
        return np.flatnonzero(is_other)

    def described(self, paths: Iterable[str]) -> Batch:
        """Return those of these files that can be read. Their features are kept for next time."""
        paths = list(paths)
        if new := [path for path in paths if path not in self._kept]:
            with self.describing() as describer:
                for batch in describer.files(new):
                    self._note(batch)
                    self._kept |= {x.key: batch.take([row]) for row, x in enumerate(batch.images)}
        rows = (self._kept[path] for path in paths if path in self._kept)
        return Batch.joined(rows, self._width).readable()

    def embed(self, features: Floats) -> Floats:
        """Return embeddings, on axes that are fitted on the first features that it is given."""
        if self._embedder is None:
            self._embedder = fit_embedder(features, self.descriptor.blocks())
        return self._embedder.embed(features)

    def content_ids(self, paths: list[str]) -> dict[str, str]:
        if not paths:
            return {}
        with self.describing() as describer:
            return picture_ids(paths, describer)

    def _work(self) -> None:
        order = [self.paths[at] for at in np.random.default_rng(0).permutation(self.size)]
        try:
            with self.new_extractor() as extractor:
                self._describe_all(order, extractor)
        except ScenesigError as error:
            self.failure = str(error)
        except Exception as error:  # such as a plug-in's; the page must not wait for ever
            self.failure = repr(error)
            raise
        finally:
            self._is_reading_settled.set()

    def _describe_all(self, order: list[str], extractor: Extractor) -> None:
        sources = [FileSource(path) for path in order[:_FIRST]]
        describer = Describer(self.descriptor, self._reading, extractor)
        first, self._reading = describe_fitting_range(sources, describer, "Describing")
        self._is_reading_settled.set()
        self._add(first.without_own_outputs(), extractor)
        rest = Describer(self.descriptor, self._reading, extractor).files(order[_FIRST:])
        for batch in regrouped(rest, _NEXT):
            if self._is_stopping:
                return
            self._add(batch, extractor)
        if not self.is_ready.any():
            reason = next(iter(extractor.statistics.skipped.values()), "they are scenesig's own")
            self.failure = f"None of these images can be used: {reason}"
        self.done = self.size

    def _add(self, batch: Batch, extractor: Extractor) -> None:
        self._note(batch)
        if usable := batch.readable():
            ids = [self._ids[image.key] for image in usable.images]
            with one_blas_thread:
                self.embeddings[ids] = self.embed(usable.features)
            self.is_ready[ids] = True
        self.done = min(self.size - 1, len(extractor.statistics.met))

    def _note(self, batch: Batch) -> None:
        for image in batch.images:
            if image.problem:
                self.problems[image.key] = str(image.problem)
                continue
            self._digests[image.key] = image.digest
            if (number := self.id_of(image.key)) < self.size:
                self._is_original[self._originals.setdefault(image.digest, number)] = True
