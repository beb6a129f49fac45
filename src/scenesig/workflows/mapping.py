"""A land-use map of a raster, and a model from places that are marked on one."""

import logging
import os
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from scenesig.arrays import Integers
from scenesig.collection import Extractor
from scenesig.collection.extraction import judge_sources
from scenesig.collection.extractor import extractor_or_new
from scenesig.collection.scoring import Judge, Judged
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import InputError, UnreadableImage, UsageError
from scenesig.geo.annotations import windows_of
from scenesig.geo.bands import BandLayout, band_name
from scenesig.geo.datasets import open_raster
from scenesig.geo.grid import DEFAULT_TILE, Grid, window_size, zoom_between
from scenesig.geo.land_use import LandUseMap
from scenesig.geo.legend import Legend
from scenesig.geo.raster import Raster, Window
from scenesig.geo.sites import read_area, read_sites
from scenesig.geo.windows import WindowSource
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.samples import NEEDS_RANGE
from scenesig.learning.head import check_choice, check_example_count, fit_head
from scenesig.learning.places import PlaceAccuracy, buffered_splits
from scenesig.learning.verdicts import Scope
from scenesig.model.classifier import SceneClassifier
from scenesig.model.examples import describe_examples
from scenesig.model.pixel_model import PixelModel
from scenesig.model.training import Training, classifier_of
from scenesig.paths import Paths, StrPath, path_list
from scenesig.workflows.pixel_mapping import map_pixels

log = logging.getLogger(__name__)

_FOLDS = 24


@dataclass
class RasterTraining(Training):
    """A classifier of windows, and where on the raster its examples lie."""

    windows: list[Window]
    places: Integers

    def accuracy_by_place(self) -> PlaceAccuracy | None:
        """Refit without each place, and without all windows that overlap its own."""
        examples = self.examples.training_set()
        corners = np.array([window[:2] for window in self.windows])
        predicted = np.full(len(corners), -1)
        side = self.windows[0].rows
        learner = self.classifier.head_.learner
        for train, test in buffered_splits(corners, self.places, examples.categories, side, _FOLDS):
            present, numbers = np.unique(examples.categories[train], return_inverse=True)
            part = examples.subset(train)._replace(categories=numbers)
            head, _ = fit_head(part, present.tolist(), self.examples.blocks(), learner)
            predicted[test] = present[head.probabilities(examples.features[test]).argmax(axis=1)]
        names = self.examples.categories
        return PlaceAccuracy.of(predicted, examples.categories, self.places, names)


def map_raster(
    path: Paths,
    model: PixelModel | Training | SceneClassifier,
    *,
    tile: int | None = None,
    stride: int | None = None,
    aoi: StrPath | None = None,
    resolution: float | None = None,
    min_confidence: float | None = None,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> LandUseMap:
    """Classify each pixel of a raster, or the window around each cell of a grid.

    It takes bounded memory. `scenesig.geo.map_files.write_map` writes the result.

    Parameters
    ----------
    path
        A raster; for a pixel model, also a file for each band, or adjoining scenes.
    tile, stride
        The window's side and the cells' side, in pixels at the examples' resolution. By default
        both are the examples' size.
    aoi
        A vector file, outside whose polygons the map has no data.
    resolution
        The examples' metres per pixel, if the model does not know it.
    min_confidence
        Cells below this are unsure; by default, each has its best guess.
    reading
        Bands and range for windows, if not those of the model.
    """
    if min_confidence is not None and not 0 <= min_confidence <= 1:
        raise UsageError(f"the least confidence must be from 0 to 1, got {min_confidence}")
    if not isinstance(model, PixelModel):
        classifier = classifier_of(model)
        land_use = _map_windows(
            path,
            classifier,
            tile=tile,
            stride=stride,
            resolution=resolution,
            reading=reading,
            extractor=extractor,
        )
    elif tile or stride:
        raise UsageError("this model maps each pixel, so it takes no --tile or --stride")
    else:
        land_use = map_pixels(path, model, aoi=aoi, resolution=resolution, extractor=extractor)
    if not land_use.crs:
        log.warning("The raster has no CRS, so the map will have none")
    if aoi:
        land_use = land_use.within(read_area(aoi, land_use))
    return land_use.with_unsure(min_confidence)


def train_on_raster(
    path: Paths,
    examples: Paths,
    descriptor: str | Descriptor = DEFAULT,
    *,
    tile: int | None = None,
    classifier: str = "default",
    layer: str | None = None,
    label_field: str | None = None,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> RasterTraining:
    """Learn from the windows at labelled points and polygons. See also `train_on_pixels`."""
    descriptor = as_descriptor(descriptor)
    raster = _open(_single(path), reading, may_lack_range=True)
    side = tile or DEFAULT_TILE
    size = window_size(raster, (side, side))
    sites = read_sites(examples, raster, layer, label_field)
    windows = [windows_of(site, raster, size) for site in sites.found]
    sources = [WindowSource(raster, window, size) for own in windows for window in own]
    places = np.repeat(np.arange(len(windows)), list(map(len, windows)))
    labels = [sites.found[place].label for place in places]
    with extractor_or_new(extractor) as extractor:
        described = describe_examples(sources, labels, descriptor, reading, extractor)
    described = replace(described, resolution=raster.resolution, given_groups=list(places))

    has_data = np.array([not image.problem for image in described.batch.images])
    counts = Counter(compress(labels, has_data))
    is_usable = has_data & [counts[label] > 1 for label in labels]
    sites.left_out["on nodata"] += len(windows) - len(set(places[has_data]))
    sites.left_out[f"their class's only {side}-pixel window"] += int(sum(has_data & ~is_usable))
    sites.warn()
    usable = described.where(is_usable.tolist())
    check_example_count(usable.labels)
    training = Training.on(usable, classifier)
    measurement = training.classifier.measurement_
    measurement.band_layout = BandLayout(_band_names(raster.path), raster.bands)
    measurement.codes = {name: sites.codes[name] for name in usable.categories if sites.codes}
    kept = [source.window for source in compress(sources, is_usable)]
    return RasterTraining(**vars(training), windows=kept, places=places[is_usable])


def tiles_reading(rasters: Paths, tiles: list[str], reading: Reading) -> Reading:
    """Return how to read example tiles. A choice of bands is theirs if they have the raster's."""
    if reading.bands and tiles and tiles[0].lower().endswith((".tif", ".tiff", ".jp2")):
        with suppress(InputError):
            if len(_band_names(tiles[0])) == len(_band_names(_single(rasters))):
                return reading
    return Reading(None, reading.value_range)


def remember_raster(
    classifier: SceneClassifier, rasters: Paths, reading: Reading, resolution: float | None
) -> None:
    """Note in a model of windows what it was told of a raster, for the next one."""
    measurement = classifier.measurement_
    if resolution:
        measurement.ground_resolution = resolution, resolution
    if reading.bands:
        measurement.band_layout = BandLayout(_band_names(_single(rasters)), reading.bands)


def _map_windows(
    rasters: Paths,
    classifier: SceneClassifier,
    *,
    tile: int | None,
    stride: int | None,
    resolution: float | None,
    reading: Reading | None,
    extractor: Extractor | None,
) -> LandUseMap:
    check_choice(classifier.head_.categories, "a map")
    path = _single(rasters)
    measurement = classifier.measurement_
    descriptor = measurement.image_descriptor()
    chosen = reading or AS_STORED
    if (layout := measurement.band_layout) and not chosen.bands:
        bands = layout.places_in(_band_names(path), os.fspath(path), layout.colours)
        chosen = chosen.over(Reading(tuple(bands)))
    chosen = chosen.over(measurement.reading)
    raster = _open(path, chosen, may_lack_range=False)
    shape = (tile, tile) if tile else measurement.example_size or (DEFAULT_TILE, DEFAULT_TILE)
    zoom = zoom_between(raster, measurement.ground_resolution, resolution)
    grid = Grid.over(raster, shape, zoom, stride)

    def judged() -> Judged:
        with extractor_or_new(extractor) as working:
            judge = Judge(classifier.head_, Scope.CLASSES)
            yield from judge_sources(
                grid.sources(), descriptor, chosen, working, judge, count=len(grid), title="Mapping"
            )

    legend = Legend(list(map(str, classifier.head_.categories)), measurement.codes)
    return LandUseMap.of(grid, legend, judged())


def _single(rasters: Paths) -> StrPath:
    first, *others = path_list(rasters)
    if others:
        raise UsageError("a map of windows takes one raster; join the files with gdalbuildvrt")
    return first


def _band_names(path: StrPath) -> tuple[str, ...]:
    with open_raster(path) as dataset:
        return tuple(map(band_name, dataset.descriptions))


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
