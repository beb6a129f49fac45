"""Search by example in a collection that stays open."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from typing import NamedTuple, Self

from scenesig.arrays import Floats
from scenesig.collection import Extractor
from scenesig.collection.describer import Describer, describe_inline
from scenesig.collection.extractor import extractor_or_new
from scenesig.collection.scoring import Judge
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import UsageError
from scenesig.files.paths import Paths
from scenesig.images.inputs import ImageLike
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.sources import FileSource, as_sources
from scenesig.labels.names import label_key
from scenesig.learning.confidence import sigmoid
from scenesig.learning.verdicts import Scope, judge
from scenesig.model.classifier import SceneClassifier
from scenesig.runtime.batching import batched
from scenesig.search.embedding import nearest
from scenesig.search.vectors import embed_files
from scenesig.search.words import MATCH, SEARCH_BUDGET, ask_about, best_rows

_QUERIES_TOGETHER = 512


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
    paths
        Files, or folders to search.
    descriptor
        What likeness means; by default the model's descriptor, or else the default.
    model
        With one, a search keeps to one category.
    reading
        Bands and range, if not those of the model.
    extractor
        Give it an index, and opening the collection again takes seconds.

    Attributes
    ----------
    paths, vectors
        The images that could be read, and the embedding of each.

    Examples
    --------
    >>> from scenesig.workflows import Collection
    >>> matches = Collection("photos", "scene").search("photos/open-10.jpg", top=3)
    >>> [match.rank for match in matches], matches[0].path.endswith("open-10.jpg")
    ([1, 2, 3], True)
    """

    def __init__(
        self,
        paths: Paths,
        descriptor: str | Descriptor | None = None,
        *,
        model: SceneClassifier | None = None,
        reading: Reading | None = None,
        extractor: Extractor | None = None,
    ) -> None:
        self.model = model
        measurement = model.check_fitted().measurement_ if model else None
        usual = measurement.image_descriptor() if measurement else DEFAULT
        self.descriptor = as_descriptor(descriptor or usual)
        self.reading = reading or (measurement.reading if measurement else AS_STORED)
        self.reading = self.reading.over(self.descriptor.reading())
        self._categories: dict[str, str] = {}
        with ExitStack() as stack:
            extractor = stack.enter_context(extractor_or_new(extractor))
            self._describer = Describer(self.descriptor, self.reading, extractor)
            embedded = embed_files(extractor.files_in(paths), self._describer)
            self.paths, self.vectors, self._embedder = embedded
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
        if self.model and category is None:
            features = self._describe_one(query, self.model.measurement_.image_descriptor())
            category = str(judge(self.model.head_, features, Scope.CLASSES)[0].label)
        name = os.path.abspath(query) if isinstance(query, str | os.PathLike) else ""
        return self._matches(name, self._describe_one(query, self.descriptor)[0], top, category)

    def search_text(self, phrase: str, top: int = 10) -> list[Match]:
        """Return the images that SigLIP finds most like a phrase, of at most 400 more that it sees.

        A distance is 1 at the weakest match, and less for better.
        """
        if top < 1 or not phrase.strip():
            raise UsageError("give a phrase to look for, and a top of at least 1")
        logits = ask_about([phrase], self.paths, self.vectors, SEARCH_BUDGET, self._describer)[:, 0]
        distances = 2 * sigmoid((MATCH - logits) / 4)
        ranked = enumerate(best_rows(logits, top).tolist(), 1)
        return [Match(phrase, rank, self.paths[row], float(distances[row])) for rank, row in ranked]

    def search_files(
        self, queries: Paths, top: int = 10, *, category: str | None = None
    ) -> Iterator[Match]:
        """Yield the matches of every image under `queries`; one that cannot be read is skipped."""
        category = check_category(category, self.model)
        for paths in batched(self._describer.extractor.files_in(queries), _QUERIES_TOGETHER):
            batches = self._describer.files(paths, "Describing queries")
            for batch in [described.readable() for described in batches]:
                for image, features in zip(batch.images, batch.features, strict=True):
                    wanted = category
                    if self.model and wanted is None:
                        (wanted,) = self._categories_of([image.key], self.model)
                    yield from self._matches(image.key, features, top, wanted)

    def _describe_one(self, image: ImageLike, descriptor: Descriptor) -> Floats:
        return describe_inline(as_sources([image]), descriptor, self.reading).features

    def _matches(self, name: str, features: Floats, top: int, category: str | None) -> list[Match]:
        if top < 1:
            raise UsageError(f"top must be at least 1, got {top}")
        vector = self._embedder.embed(features[None])[0]
        reach = top
        while True:  # only as many images are classified as it takes to find enough
            rows, distances = nearest(self.vectors, vector, reach)
            found = list(zip((self.paths[row] for row in rows), distances.tolist(), strict=True))
            if self.model:
                categories = self._categories_of([path for path, _ in found], self.model)
                found = [x for x, its in zip(found, categories, strict=True) if its == category]
            if len(found) >= top or reach >= len(self.paths):
                return [Match(name, rank, *pair) for rank, pair in enumerate(found[:top], 1)]
            reach *= 4

    def _categories_of(self, paths: list[str], model: SceneClassifier) -> list[str | None]:
        if new := [path for path in paths if path not in self._categories]:
            describer = self._describer.using(model.measurement_.image_descriptor())
            judged = describer.judged(
                map(FileSource, new), Judge(model.head_, Scope.CLASSES), len(new)
            )
            self._categories |= {image.key: str(x.label) for image, x in judged if x}
        return [self._categories.get(path) for path in paths]


def check_category(category: str | None, model: SceneClassifier | None) -> str | None:
    """Return the model's own spelling of a category, or refuse one that it does not have."""
    if category is None:
        return None
    if model is None:
        raise UsageError("`category=` needs a `model=`, which says what is in it")
    names = {label_key(str(name)): str(name) for name in model.head_.categories}
    if label_key(category) not in names:
        raise UsageError(
            f"the model has no category {category}; it has {', '.join(names.values())}"
        )
    return names[label_key(category)]
