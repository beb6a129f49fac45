"""A map at a raster's own resolution."""

import math
from collections import Counter
from functools import partial

import numpy as np

from scenesig.collection import Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.errors import InputError
from scenesig.files.paths import StrPath
from scenesig.geo.bands import places_in
from scenesig.geo.land_use import LandUseMap, Rows
from scenesig.geo.legend import Legend
from scenesig.geo.pixel_model import classify_tile
from scenesig.geo.pixel_training import on_tiles
from scenesig.geo.raster import Window
from scenesig.geo.sites import read_area
from scenesig.geo.stack import Stack
from scenesig.images.resolution import Resolution
from scenesig.learning.spectrum import Spectrum
from scenesig.model.model_file import StoredModel
from scenesig.runtime.batching import batched

_TILE = 256, 512
_SAME_RESOLUTION = 1.25
_PROBES_ALONG = 5


def map_pixels(
    stack: Stack,
    model: StoredModel,
    aoi: StrPath | None,
    resolution: float | None,
    extractor: Extractor | None,
) -> LandUseMap:
    """Classify every pixel, or those in the polygons of `aoi`, in bounded memory."""
    measurement, head = model.measurement, model.pixel_head
    layout = measurement.band_layout
    assert head
    assert layout
    everything = tuple(range(1, len(layout.names) + 1))
    stack = stack.with_bands(places_in(layout, stack.names, stack.path, everything))
    _check_resolution(stack, measurement.ground_resolution, resolution)
    _check_units(stack, head.spectrum)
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
            results = on_tiles(
                partial(classify_tile, model, stack), tiles, stack, working, "Mapping"
            )
            for strip in batched(results, len(lefts)):
                numbers, confidence = (np.hstack(pieces) for pieces in zip(*strip, strict=True))
                strip.clear()
                empty["no data"] += numbers.size - int(np.count_nonzero(numbers))
                yield from zip(numbers, confidence, strict=True)

    transform = stack.transform @ stack.transform.translation(left, top)
    legend = Legend(head.categories, measurement.codes)
    return LandUseMap(
        legend, (bottom - top, right - left), stack.crs, transform, rows(), empty=empty
    )


def _check_resolution(stack: Stack, known: Resolution | None, stated: float | None) -> None:
    taught = stated or (known and math.sqrt(math.prod(known)))
    if not (taught or stack.resolution):
        return
    if not taught:
        raise InputError(
            "the model does not know the size of its pixels; give it with `resolution=`"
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


def _check_units(stack: Stack, spectrum: Spectrum) -> None:
    """Refuse counts for a model of reflectance, or the reverse."""
    tops, lefts = (np.linspace(0, x - 1, _PROBES_ALONG + 2, dtype=int)[1:-1] for x in stack.shape)
    patches = (
        stack.read(Window(top, left, 8, 8)) for top in tops.tolist() for left in lefts.tolist()
    )
    values = np.hstack([values[:, is_valid] for values, is_valid in patches])
    usual = float(np.mean(abs(spectrum.band_centre) + spectrum.band_spread))
    if values.size and not usual / 50 < (found := float(abs(values).mean())) < 20 * usual:
        raise InputError(
            f"the values of {stack.path} are about {found:.3g}, and the model's about {usual:.3g}; "
            "give it the scale and offset that lead to the model's units, as with gdal_edit"
        )
