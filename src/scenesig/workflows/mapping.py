"""A land-use map of a raster, and a model from places that are marked on one."""

import logging
from collections import Counter
from dataclasses import replace

from scenesig.collection import Extractor
from scenesig.collection.extraction import describe
from scenesig.collection.extractor import extractor_or_new
from scenesig.collection.scoring import Judged, judge_batches
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import InputError, UnreadableImage
from scenesig.geo.annotations import read_annotations
from scenesig.geo.grid import DEFAULT_TILE, Grid, window_size, zoom_between
from scenesig.geo.land_use import LandUseMap
from scenesig.geo.raster import Raster
from scenesig.geo.windows import WindowSource
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.samples import NEEDS_RANGE
from scenesig.learning.head import check_choice
from scenesig.learning.verdicts import Scope
from scenesig.model.classifier import SceneClassifier
from scenesig.model.examples import Examples, describe_examples
from scenesig.model.training import Training, classifier_of
from scenesig.paths import Paths, StrPath, path_list

log = logging.getLogger(__name__)


def map_raster(
    path: StrPath,
    model: Training | SceneClassifier,
    *,
    tile: int | None = None,
    stride: int | None = None,
    resolution: float | None = None,
    min_confidence: float | None = None,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> LandUseMap:
    """Classify the window around each cell of a grid over a raster, in bounded memory.

    `scenesig.geo.map_files.write_map` writes the result.

    Parameters
    ----------
    tile, stride : the window's side and the cells' side, in pixels at the examples' resolution.
        By default both are the examples' size.
    resolution : the examples' metres per pixel, if the model does not know it.
    """
    classifier = classifier_of(model)
    check_choice(classifier.head_.categories, "a map")
    measurement = classifier.measurement_
    descriptor = measurement.image_descriptor()
    chosen = reading or measurement.reading
    raster = _open(path, chosen, may_lack_range=False)
    if not raster.crs:
        log.warning("%s has no CRS, so the map will have none", path)
    shape = (tile, tile) if tile else measurement.example_size or (DEFAULT_TILE, DEFAULT_TILE)
    zoom = zoom_between(raster, measurement.ground_resolution, resolution)
    grid = Grid.over(raster, shape, zoom, stride)

    def judged() -> Judged:
        with extractor_or_new(extractor) as working:
            batches = describe(
                grid.sources(), descriptor, chosen, working, count=len(grid), title="Mapping"
            )
            yield from judge_batches(batches, classifier.head_, Scope.CLASSES, min_confidence)

    return LandUseMap.of(grid, classifier.head_.categories, judged())


def train_on_raster(
    path: StrPath,
    examples: Paths,
    descriptor: str | Descriptor = DEFAULT,
    *,
    tile: int | None = None,
    classifier: str = "default",
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Training:
    """Learn from GeoJSON points and polygons on a raster, each with a `label` property."""
    descriptor = as_descriptor(descriptor)
    raster = _open(path, reading, may_lack_range=True)
    side = tile or DEFAULT_TILE
    size = window_size(raster, (side, side))
    annotations = read_annotations(path_list(examples), raster, size)
    sources = [WindowSource(raster, window, size) for x in annotations for window in x.windows]
    numbers = [number for number, x in enumerate(annotations) for _ in x.windows]
    labels = [annotations[number].label for number in numbers]
    with extractor_or_new(extractor) as extractor:
        described = describe_examples(sources, labels, descriptor, reading, extractor)
    described = replace(described, resolution=raster.resolution, given_groups=list(numbers))
    return Training.on(_usable(described, side), classifier)


def _open(path: StrPath, reading: Reading, *, may_lack_range: bool) -> Raster:
    try:
        raster = Raster.open(path, reading)
        try:
            return raster.with_range(reading)
        except UnreadableImage as problem:
            if may_lack_range and problem.reason == NEEDS_RANGE:
                return raster
            raise
    except UnreadableImage as problem:
        raise InputError(f"cannot map {path}: {problem}") from problem


def _usable(examples: Examples, side: int) -> Examples:
    usable = examples.where([not image.problem for image in examples.batch.images])
    if empty := len(examples.labels) - len(usable.labels):
        log.warning("%d of the examples' windows hold no usable data", empty)
    if lost := sorted(set(examples.labels) - set(usable.labels)):
        raise InputError(f"the examples of {', '.join(lost)} lie on nodata; move them")
    if lonely := [label for label, count in Counter(usable.labels).items() if count < 2]:
        raise InputError(
            f"the examples of {', '.join(lonely)} give a single {side}-pixel window; "
            "mark more places, or use a smaller --tile"
        )
    return usable
