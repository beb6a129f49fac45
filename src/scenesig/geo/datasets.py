"""Opening a raster through GDAL."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scenesig.errors import InputError, import_extra
from scenesig.paths import StrPath

_CACHE_BYTES = 96 * 2**20


@contextmanager
def open_raster(path: StrPath) -> Iterator[Any]:
    """Open a local raster, with a bounded block cache."""
    rasterio = import_extra("rasterio", "geo", "map")
    if not os.path.isfile(path):
        raise InputError(f"there is no raster {path}; check the name")
    with rasterio.Env(GDAL_CACHEMAX=_CACHE_BYTES):
        try:
            with warnings.catch_warnings(action="ignore"):  # that it is not georeferenced
                dataset = rasterio.open(os.path.abspath(path))
            with dataset:
                yield dataset
        except rasterio.errors.RasterioIOError as error:
            raise InputError(f"cannot read {path}: {error.__cause__ or error}") from error
