"""The collection behind the page, described in the background while the user works."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.catalogues.dates import date_of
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
from scenesig.labels.identity import content_id
from scenesig.runtime.process_state import one_blas_thread
from scenesig.search.embedding import EMBEDDING_LENGTH, Embedder, fit_embedder
from scenesig.search.themes import looks_of
from scenesig.workflows.locating import picture_ids

_FIRST = 1000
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
        self.size = len(self.paths)
        self.descriptor = descriptor
        self.new_extractor = new_extractor
        self.embeddings = np.zeros((self.size, EMBEDDING_LENGTH), np.float32)
        self.is_ready = np.zeros(self.size, bool)
        self.dates = np.zeros(self.size, "datetime64[s]")
        self.done = 0
        self.problems: dict[str, str] = {}  # why each of these files cannot be read
        self.failure = ""
        self._reading = reading
        self._is_reading_settled = threading.Event()
        self._embedder: Embedder | None = None
        self._looks, self._columns = looks_of(descriptor)
        self._ids = {path: number for number, path in enumerate(self.paths)}
        self._of_others: dict[str, Floats | None] = {}  # embeddings, besides `embeddings`
        self._content_ids: dict[str, str] = {}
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

    def id_of(self, path: str) -> int | None:
        return self._ids.get(path)

    def ids_of(self, paths: Iterable[str]) -> Integers:
        """Return those of the files that are in the collection."""
        return np.array([x for x in map(self._ids.get, paths) if x is not None], int)

    def files_so_far(self) -> Sequence[str]:
        """Return the files that have been described; in the end, the unreadable ones too."""
        if self.is_done:
            return self.paths
        return [self.paths[number] for number in np.flatnonzero(self.is_ready).tolist()]

    def embedded(self, paths: Iterable[str]) -> dict[str, Floats]:
        """Return the embeddings of any files that can be read, also from outside the collection."""
        ids = {path: self._ids.get(path) for path in paths}
        ready = {
            x: self.embeddings[y] for x, y in ids.items() if y is not None and self.is_ready[y]
        }
        if new := [x for x in ids if x not in ready and x not in self._of_others]:
            with self.describing() as describer:
                batch = describer.joined(describer.files(new)).readable()
            keys = (image.key for image in batch.images)
            vectors = self._embed(batch.features) if batch and self._embedder else ()
            self._of_others |= dict.fromkeys(new) | dict(zip(keys, vectors, strict=False))
        return {x: y for x in ids if (y := ready.get(x, self._of_others.get(x))) is not None}

    def content_ids(self, paths: list[str]) -> dict[str, str]:
        if new := [path for path in paths if path not in self._content_ids]:
            with self.describing() as describer:
                self._content_ids |= picture_ids(new, describer)
        return {path: self._content_ids[path] for path in paths if path in self._content_ids}

    def _embed(self, features: Floats) -> Floats:
        """The axes are fitted on the first features that it is given."""
        looks = features[:, self._columns]
        if self._embedder is None:
            self._embedder = fit_embedder(looks, self._looks.blocks())
        with one_blas_thread:
            return self._embedder.embed(looks)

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
        self.problems |= {x.key: str(x.problem) for x in batch.images if x.problem}
        if usable := batch.readable():
            ids = [self._ids[image.key] for image in usable.images]
            self._content_ids |= {x.key: content_id(x.digest, x.fingerprint) for x in usable.images}
            self.embeddings[ids] = self._embed(usable.features)
            self.dates[ids] = [date_of(image.key) for image in usable.images]
            self.is_ready[ids] = True
        self.done = min(self.size - 1, len(extractor.statistics.met))
