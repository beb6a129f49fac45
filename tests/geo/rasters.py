"""Georeferenced rasters, all at one place."""

import shutil

import numpy as np
import pytest
import rasterio
from rasterio.transform import from_origin

NAMES = ["city", "closed", "indoor", "open"]
LEFT = 500_000
TOP = 4_100_000
UTM = "EPSG:32611"
needs_gdal = pytest.mark.skipif(not shutil.which("gdaladdo"), reason="needs GDAL's programs")


def save(path, pixels, metres=0.5, **profile):
    grid = {"crs": UTM, "transform": from_origin(LEFT, TOP, metres, metres)}
    size = dict(zip(["height", "width", "count"], pixels.shape, strict=True))
    with rasterio.open(path, "w", "GTiff", dtype=pixels.dtype, **size, **(grid | profile)) as out:
        out.write(np.moveaxis(pixels, -1, 0))
    return path
