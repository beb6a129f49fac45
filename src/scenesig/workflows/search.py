"""Search by example in a collection that stays open."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from typing import NamedTuple, Self

import numpy as np

from scenesig.batching import batched
from scenesig.collection import Described, Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.collection.index import reading_key
from scenesig.collection.sketch_store import SketchStore
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import InputError, UsageError
from scenesig.images.inputs import ImageLike, as_picture
from scenesig.images.label_table import label_key
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.picture import Floats
from scenesig.images.walk import Found
from scenesig.learning.classifier import SceneClassifier
from scenesig.learning.model import Model
from scenesig.learning.sketch import (
    SAMPLE_SIZE,
    SKETCH_LENGTH,
    SKETCH_VERSION,
    Sketcher,
    fit_sketcher,
    nearest,
)
from scenesig.paths import Paths
from scenesig.workflows.classification import find, judge_images

_TOGETHER = 512


class Match(NamedTuple):
    """One of the images nearest to a query; `distance` runs from 0 to 2."""

    query: str
    rank: int
    path: str
    distance: float


class Collection:
    """The images under some folders, ready for exact nearest-neighbour queries.

    It holds 256 bytes and a path for each image. Use it in a ``with`` block.

    Parameters
    ----------
    paths : files, or folders to search.
    descriptor : what likeness means; by default the model's descriptor, or else ``scene``.
    model : with one, a search keeps to one category.
    reading : bands and range, if not those of the model.
    extractor : give it an index, and opening the collection again takes seconds.

    Attributes
    ----------
    paths, vectors : the images that could be read, and the sketch of each.
    """

    def __init__(
        self,
        paths: Paths | Found,
        descriptor: str | Descriptor | None = None,
        *,
        model: SceneClassifier | None = None,
        reading: Reading | None = None,
        extractor: Extractor | None = None,
    ) -> None:
        self.model = None if model is None else model.fitted_model()
        usual = self.model.describer() if self.model else DEFAULT
        self.descriptor = as_descriptor(descriptor or usual)
        self.reading = reading or (self.model.reading if self.model else AS_STORED)
        self._categories: dict[str, str] = {}
        with ExitStack() as stack:
            self._extractor = stack.enter_context(extractor_or_new(extractor))
            self._open(find(paths, self._extractor))
            self.close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def search(
        self, query: ImageLike, top: int = 10, *, category: str | None = None
    ) -> list[Match]:
        """Return the `top` images nearest to a path, Pillow image or array, nearest first.

        With a model, only those that it puts in `category`, which is by default the query's own.
        """
        category = check_category(category, self.model)
        picture = as_picture(query, self.reading)
        if self.model and category is None:
            features = self.model.describer().describe_pictures([picture])
            category = str(self.model.judge(features, [""])[0].label)
        name = os.path.abspath(query) if isinstance(query, str | os.PathLike) else ""
        return self._matches(name, self.descriptor.describe_pictures([picture])[0], top, category)

    def search_files(
        self, queries: Paths | Found, top: int = 10, *, category: str | None = None
    ) -> Iterator[Match]:
        """Yield the matches of every image under `queries`; one that cannot be read is skipped."""
        category = check_category(category, self.model)
        for batch in batched(find(queries, self._extractor), _TOGETHER):
            for image in list(self._readable(batch, "Describing queries")):
                wanted = category
                if self.model and wanted is None:
                    wanted = self._categories_of([image.path], self.model)[0]
                features = image.features(self.descriptor.part_specs())
                yield from self._matches(image.path, features, top, wanted)

    def _matches(self, name: str, features: Floats, top: int, category: str | None) -> list[Match]:
        if top < 1:
            raise UsageError(f"top must be at least 1, got {top}")
        vector, reach = self._sketcher.sketch(features[None])[0], top
        while True:  # only as many images are classified as it takes to find enough
            rows, distances = nearest(self.vectors, vector, reach)
            found = list(zip((self.paths[row] for row in rows), distances.tolist(), strict=True))
            if self.model:
                categories = self._categories_of([path for path, _ in found], self.model)
                found = [x for x, its in zip(found, categories, strict=True) if its == category]
            if len(found) >= top or reach >= len(self.paths):
                return [Match(name, rank, *pair) for rank, pair in enumerate(found[:top], 1)]
            reach *= 4

    def _categories_of(self, paths: list[str], model: Model) -> list[str | None]:
        if new := [path for path in paths if path not in self._categories]:
            images = self._extractor.describe(new, model.describer(), self.reading, "Classifying")
            judged = judge_images(images, model, None)
            self._categories |= {image.path: str(x.label) for image, x in judged if x}
        return [self._categories.get(path) for path in paths]

    def _readable(self, paths: Sequence[str], title: str) -> Iterator[Described]:
        images = self._extractor.describe(paths, self.descriptor, self.reading, title)
        return (image for image in images if not image.problem)

    def _open(self, paths: list[str]) -> None:
        digests = [x.digest for batch in self._extractor.identify(paths) for x in batch]
        store, sample = self._choose_basis(paths, digests)
        self.vectors = np.zeros((len(paths), SKETCH_LENGTH), np.float32)
        rows = {digest: row for row, digest in enumerate(digests) if digest}
        done, memory = np.zeros(len(paths), bool), self.vectors.data.cast("B")

        def fill(vectors: Iterable[tuple[bytes, bytes]]) -> None:
            for digest, data in vectors:
                if (row := rows.get(digest)) is not None:
                    memory[row * len(data) : (row + 1) * len(data)], done[row] = data, True

        def sketch(images: Iterable[Described]) -> None:
            specs = self.descriptor.part_specs()
            for batch in batched(images, _TOGETHER):
                vectors = self._sketcher.sketch(
                    np.array([image.features(specs) for image in batch])
                )
                pairs = [(x.digest, row.tobytes()) for x, row in zip(batch, vectors, strict=True)]
                store.add(pairs)
                fill(pairs)

        fill(store.vectors())
        sketch(image for image in sample if image.digest in rows and not done[rows[image.digest]])
        sources = np.array([rows.get(digest, row) for row, digest in enumerate(digests)])
        sketch(self._readable([paths[row] for row in np.flatnonzero(~done[sources])], "Describing"))
        kept = np.flatnonzero(done[sources])
        self.paths = [paths[row] for row in kept]
        if not np.array_equal(sources[kept], np.arange(len(paths))):
            self.vectors = self.vectors[sources[kept]]  # copies share one vector, so they tie
        self._extractor.tally.read.update(self.paths)

    def _choose_basis(
        self, paths: list[str], digests: list[bytes]
    ) -> tuple[SketchStore, list[Described]]:
        """Fit on the images with the lowest digests: a fair sample, which renaming leaves alone."""
        by_digest = {digest: path for digest, path in zip(digests, paths, strict=True) if digest}
        candidates, sample = (by_digest[digest] for digest in sorted(by_digest)), list[Described]()
        while batch := list(islice(candidates, SAMPLE_SIZE - len(sample))):
            sample += self._readable(batch, "Describing a sample")
        if not sample:
            first = next(self._extractor.describe(paths[:1], self.descriptor, self.reading), None)
            example = f", such as {first.path}: {first.problem}" if first else ""
            raise InputError(f"none of the collection's images can be read{example}")

        recipe = f"{SKETCH_VERSION} {self.descriptor.spec()} {reading_key(self.reading)}".encode()
        basis = hashlib.sha256(b"".join([recipe, *(image.digest for image in sample)])).digest()[
            :12
        ]
        scope = recipe + os.fsencode(_common_folder(paths))
        store = SketchStore(self._extractor.index, scope, basis)
        if stored := store.sketcher():
            self._sketcher = Sketcher.from_bytes(stored)
        else:
            specs = self.descriptor.part_specs()
            features = np.array([image.features(specs) for image in sample])
            self._sketcher = fit_sketcher(features, self.descriptor.blocks())
            store.start(self._sketcher.to_bytes())
        return store, sample


def _common_folder(paths: list[str]) -> str:
    try:
        return os.path.commonpath([min(paths), max(paths)])
    except ValueError:  # they are on different drives
        return ""


def check_category(category: str | None, model: Model | None) -> str | None:
    """Return the model's own spelling of a category, or refuse one that it does not have."""
    if category is None:
        return None
    if model is None:
        raise UsageError("--category needs a --model, which says what is in it")
    names = {label_key(str(name)): str(name) for name in model.categories}
    if label_key(category) not in names:
        raise UsageError(
            f"the model has no category {category}; it has {', '.join(names.values())}"
        )
    return names[label_key(category)]
