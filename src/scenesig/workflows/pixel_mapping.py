"""A map at a raster's own resolution."""

import math
from collections import Counter
from functools import partial

import numpy as np

from scenesig.batching import batched
from scenesig.collection import Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.errors import InputError
from scenesig.geo.land_use import LandUseMap, Rows
from scenesig.geo.legend import Legend
from scenesig.geo.raster import Window
from scenesig.geo.sites import read_area
from scenesig.geo.stack import Stack
from scenesig.model.pixel_model import PixelModel
from scenesig.paths import Paths, StrPath
from scenesig.workflows.pixel_training import on_tiles

_TILE = 256, 512
_SAME_RESOLUTION = 1.25
_PROBES_ALONG = 5


def map_pixels(
    rasters: Paths,
    model: PixelModel,
    *,
    aoi: StrPath | None = None,
    resolution: float | None = None,
    extractor: Extractor | None = None,
) -> LandUseMap:
    """Classify every pixel, or those in the polygons of `aoi`, in bounded memory."""
    stack = Stack.open(rasters)
    everything = tuple(range(1, len(model.layout.names) + 1))
    stack = stack.with_bands(model.layout.places_in(stack.names, stack.path, everything))
    _check_resolution(stack, model, resolution)
    _check_units(stack, model)
    left, top, right, bottom = read_area(aoi, stack).bounds if aoi else (0, 0, *stack.shape[::-1])
    left, top, right, bottom = int(left), int(top), math.ceil(right), math.ceil(bottom)
    lefts = range(left, right, _TILE[1])
    tiles = [
        Window(row, column, min(_TILE[0], bottom - row), min(lefts.step, right - column))
        for row in range(top, bottom, _TILE[0])
        for column in lefts
    ]
    empty = Counter[str]()

    def rows() -> Rows:
        with extractor_or_new(extractor) as working:
            results = on_tiles(partial(model.classify, stack), tiles, stack, working, "Mapping")
            for strip in batched(results, len(lefts)):
                numbers, confidence = (np.hstack(pieces) for pieces in zip(*strip, strict=True))
                strip.clear()
                empty["no data"] += numbers.size - int(np.count_nonzero(numbers))
                yield from zip(numbers, confidence, strict=True)

    transform = stack.transform @ stack.transform.translation(left, top)
    legend = Legend(model.categories, model.codes)
    return LandUseMap(
        legend, (bottom - top, right - left), stack.crs, transform, rows(), empty=empty
    )


def _check_resolution(stack: Stack, model: PixelModel, stated: float | None) -> None:
    taught = stated or (model.resolution and math.sqrt(math.prod(model.resolution)))
    if not (taught or stack.resolution):
        return
    if not taught:
        raise InputError(
            "the model does not know the size of its pixels; give it with --resolution"
        )
    if not stack.resolution:
        raise InputError(
            f"the model is for {taught:.3g} m, but {stack.path} has no CRS to tell its own"
        )
    own = math.sqrt(math.prod(stack.resolution))
    if not 1 / _SAME_RESOLUTION <= own / taught <= _SAME_RESOLUTION:
        raise InputError(
            f"the raster's pixels are {own:.3g} m and the model's {taught:.3g} m; "
            "resample it with gdalwarp, or train on it"
        )


def _check_units(stack: Stack, model: PixelModel) -> None:
    """Refuse counts for a model of reflectance, or the reverse."""
    tops, lefts = (np.linspace(0, x - 1, _PROBES_ALONG + 2, dtype=int)[1:-1] for x in stack.shape)
    patches = (
        stack.read(Window(top, left, 8, 8)) for top in tops.tolist() for left in lefts.tolist()
    )
    values = np.hstack([values[:, is_valid] for values, is_valid in patches])
    spectrum = model.spectrum
    usual = float(np.mean(abs(spectrum.band_centre) + spectrum.band_spread))
    if values.size and not usual / 50 < (found := float(abs(values).mean())) < 20 * usual:
        raise InputError(
            f"the values of {stack.path} are about {found:.3g}, and the model's about {usual:.3g}; "
            "give it the scale and offset that lead to the model's units, as with gdal_edit"
        )
