"""How large a raster's pixels are on the ground."""

import importlib.util
import logging
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from scenesig.arrays import Doubles
from scenesig.errors import InputError
from scenesig.images.gdal import open_raster

log = logging.getLogger(__name__)

Resolution: TypeAlias = tuple[float, float]  # metres from one row to the next, and from one column

_MOST_MEASURED = 64
_EARTH_CENTRED = "EPSG:4978"


def ground_resolution(paths: Sequence[str]) -> Resolution | None:
    """Return the usual resolution of the georeferenced files among these, if there are any."""
    tiles = [path for path in paths if path.lower().endswith((".tif", ".tiff", ".jp2"))]
    if not tiles or not importlib.util.find_spec("rasterio"):
        return None
    found: list[Resolution] = []
    for path in tiles[:: len(tiles) // _MOST_MEASURED + 1]:
        with suppress(InputError), open_raster(path) as dataset:
            found += filter(None, [resolution_of(dataset)])
    if not found:
        return None
    if (np.max(found, axis=0) > 1.5 * np.min(found, axis=0)).any():
        log.warning("The examples' pixels span %.3g to %.3g m", np.min(found), np.max(found))
    down, along = np.median(found, axis=0).tolist()
    return down, along


def resolution_of(dataset: Any) -> Resolution | None:
    """Measure the middle pixel on the ground: degrees and Web Mercator units are not metres."""
    return _sides(dataset.crs, dataset.transform, dataset.height // 2, dataset.width // 2)


def cell_areas(crs: Any, transform: Any, shape: tuple[int, int]) -> Doubles | None:
    """Return the square metres of a cell in each row."""
    rows = np.linspace(0, shape[0] - 1, 17)
    sides = [_sides(crs, transform, row, shape[1] / 2) for row in rows.tolist()]
    if None in sides:
        return None
    areas = np.interp(np.arange(shape[0]), rows, np.prod(np.array(sides), axis=1))
    if crs.is_projected:  # where the projection is nearly true, a GIS goes by its units
        nominal = abs(transform.determinant) * crs.linear_units_factor[1] ** 2
        if np.allclose(areas, nominal, rtol=0.01):
            return np.full(shape[0], nominal)
    return np.asarray(areas)


def _sides(crs: Any, transform: Any, row: float, column: float) -> Resolution | None:
    from rasterio.warp import transform as reproject

    if not crs or transform.is_identity:
        return None
    corners = [
        transform @ (column + x, row + y) for x, y in [(0.5, 0), (0.5, 1), (0, 0.5), (1, 0.5)]
    ]
    try:
        points = np.transpose(reproject(crs, _EARTH_CENTRED, *np.transpose(corners), [0] * 4))
    except Exception:  # GDAL's own classes; the CRS is a local one, or that of another planet
        return None
    down, along = np.linalg.norm(points[1::2] - points[::2], axis=1).tolist()
    return (down, along) if 0 < down * along < np.inf else None
