"""A land-use map: a window slid over a raster."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from scenesig.batching import batched
from scenesig.collection import Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.collection.stretch import fit_stretch
from scenesig.collection.windows import describe_windows
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import InputError, UnreadableImage, UsageError
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.picture import Floats
from scenesig.images.raster import Raster, Resolution, Window, open_raster
from scenesig.images.samples import NEEDS_RANGE
from scenesig.images.sites import read_sites
from scenesig.learning.classifier import SceneClassifier
from scenesig.learning.model import Model, check_example_count
from scenesig.learning.rule import Integers
from scenesig.paths import Paths, StrPath, path_list
from scenesig.workflows.classification import judge_images, unpack
from scenesig.workflows.examples import DescribedExamples
from scenesig.workflows.training import Training, train_on

log = logging.getLogger(__name__)

NODATA = 0
DEFAULT_TILE = 256
SMALLEST_TILE, LARGEST_TILE = 16, 4096

_SAME_RESOLUTION = 0.05
_MOST_ENLARGEMENT = 2


@dataclass
class LandUseMap:
    """A map that is computed as `rows` is read. Cell (0, 0) starts at the raster's own corner.

    Code 0 is nodata, 1 to n are the categories, and n + 1 is unsure.
    """

    categories: list[str]
    shape: tuple[int, int]
    crs: Any
    transform: Any
    rows: Iterator[tuple[Integers, Floats]]  # each row's codes, and confidence or NaN
    empty: Counter[str] = field(default_factory=Counter)  # why cells are nodata

    @property
    def names(self) -> list[str]:
        """The name of each code."""
        unsure = (
            "unsure (no category)" if "unsure" in map(str.casefold, self.categories) else "unsure"
        )
        return ["nodata", *self.categories, unsure]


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

    Parameters
    ----------
    tile, stride : the window's side and the cells' side, in pixels at the examples' resolution.
        By default both are the examples' size.
    resolution : the examples' metres per pixel, if the model does not know it.
    """
    fitted, _ = unpack(model)
    reading = reading or fitted.reading
    raster = _explained(path, lambda: Raster.open(path, reading).with_stretch(reading))
    shape = (tile, tile) if tile else fitted.example_size or (DEFAULT_TILE, DEFAULT_TILE)
    if not raster.crs:
        log.warning("%s has no CRS, so the map will have none", path)
    zoom = _zoom(raster, fitted, resolution)
    size = _window_size(raster, shape, zoom)
    if stride is not None and stride < 1:
        raise UsageError(f"--stride must be at least 1, got {stride}")
    steps = [max(1, round(stride * factor)) for factor in zoom] if stride else size
    down, along = (
        math.ceil(length / step) for length, step in zip(raster.shape, steps, strict=True)
    )
    codes = {category: code for code, category in enumerate(fitted.categories, 1)}

    def rows() -> Iterator[tuple[Integers, Floats]]:
        cells = (Window(i * steps[0], j * steps[1], *steps) for i, j in np.ndindex(down, along))
        windows = (raster.window_for(cell, size) for cell in cells)
        with extractor_or_new(extractor) as working:
            images = describe_windows(
                raster, windows, down * along, shape, fitted.describer(), working, "Mapping"
            )
            for row in batched(judge_images(images, fitted, min_confidence), along):
                result.empty.update(image.problem.reason for image, _ in row if image.problem)
                found = [
                    (len(codes) + 1 if x.doubt else codes[x.label], x.confidence)
                    if x
                    else (NODATA, np.nan)
                    for _, x in row
                ]
                yield (
                    np.array([code for code, _ in found]),
                    np.array([p for _, p in found], np.float32),
                )

    transform = raster.transform @ raster.transform.scale(steps[1], steps[0])
    result = LandUseMap(list(map(str, codes)), (down, along), raster.crs, transform, rows())
    return result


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
    descriptor, raster = (
        as_descriptor(descriptor),
        _explained(path, lambda: Raster.open(path, reading)),
    )
    size = _window_size(raster, (tile or DEFAULT_TILE,) * 2, (1, 1))
    sites = read_sites(path_list(examples), raster, size)
    windows = [window for site in sites for window in site.windows]
    numbers = [number for number, site in enumerate(sites) for _ in site.windows]
    try:
        raster = raster.with_stretch(reading)
    except UnreadableImage as problem:
        if problem.reason != NEEDS_RANGE:
            raise InputError(f"cannot map {path}: {problem}") from problem
        with open_raster(path) as dataset:
            values = [
                raster.samples(dataset, x, size).valid_values(AS_STORED, 1024) for x in windows
            ]
        reading = fit_stretch(values, reading)
        raster = raster.with_stretch(reading)

    with extractor_or_new(extractor) as extractor:
        title = "Describing examples"
        images = describe_windows(raster, windows, len(windows), size, descriptor, extractor, title)
        usable = [(image, n) for image, n in zip(images, numbers, strict=True) if not image.problem]
    if len(usable) < len(windows):
        log.warning("%d of the examples' windows hold no usable data", len(windows) - len(usable))
    labels = [sites[number].label for _, number in usable]
    if lost := sorted({site.label for site in sites} - set(labels)):
        raise InputError(f"the examples of {', '.join(lost)} lie on nodata; move them")
    if lonely := [label for label, count in Counter(labels).items() if count < 2]:
        raise InputError(
            f"the examples of {', '.join(lonely)} give a single {size[0]}-pixel window; "
            "mark more places, or use a smaller --tile"
        )
    check_example_count(labels)
    described = DescribedExamples(
        [image for image, _ in usable], labels, reading, raster.resolution, [n for _, n in usable]
    )
    return train_on(described, descriptor, classifier)


def _explained(path: StrPath, opening: Callable[[], Raster]) -> Raster:
    try:
        return opening()
    except UnreadableImage as problem:
        raise InputError(f"cannot map {path}: {problem}") from problem


def _zoom(raster: Raster, model: Model, stated: float | None) -> Resolution:
    """Return how many of the raster's pixels make one of the examples', down and along."""
    if stated is not None and not 0 < stated < math.inf:
        raise UsageError(f"--resolution is in metres per pixel, above 0; got {stated}")
    taught = (stated, stated) if stated else model.ground_resolution
    if taught is None:
        if raster.resolution:
            log.warning(
                "The examples' resolution is unknown, and taken to be the raster's %.3g m; "
                "if it is not, give it with --resolution",
                max(raster.resolution),
            )
        return 1, 1
    if raster.resolution is None:
        raise InputError(
            f"the examples' pixels are {max(taught):.3g} m, but {raster.path} does not say "
            "what its own are; give it a CRS and a transform, as with gdal_edit"
        )
    zoom = taught[0] / raster.resolution[0], taught[1] / raster.resolution[1]
    if min(zoom) < (1 - _SAME_RESOLUTION) / _MOST_ENLARGEMENT:
        raise InputError(
            f"the raster's pixels are {max(raster.resolution):.3g} m and the examples' "
            f"{max(taught):.3g} m, so it lacks the detail that the model relies on; "
            "train on examples at its resolution"
        )
    if max(abs(factor - 1) for factor in zoom) <= _SAME_RESOLUTION:
        return 1, 1
    log.info("Resampling from %.3g m to the examples' %.3g m.", max(raster.resolution), max(taught))
    return zoom


def _window_size(raster: Raster, shape: Sequence[int], zoom: Resolution) -> tuple[int, int]:
    if not SMALLEST_TILE <= min(shape) <= max(shape) <= LARGEST_TILE:
        raise UsageError(f"--tile must be from {SMALLEST_TILE} to {LARGEST_TILE}, not {max(shape)}")
    rows, columns = (round(side * factor) for side, factor in zip(shape, zoom, strict=True))
    if rows > raster.shape[0] or columns > raster.shape[1]:
        raise InputError(
            f"{raster.path} is {raster.shape[1]} x {raster.shape[0]} pixels, smaller than one "
            f"{columns} x {rows} window; use a smaller --tile, with examples of that size"
        )
    return rows, columns
