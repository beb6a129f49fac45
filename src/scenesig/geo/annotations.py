"""The windows that a site gives as examples."""

from typing import Any

import numpy as np

from scenesig.geo.raster import Raster, Window
from scenesig.geo.sites import Site

MOST_WINDOWS_PER_POLYGON = 32

_LEAST_INSIDE = 0.8
_MOST_TRIED_ALONG = 48


def windows_of(site: Site, raster: Raster, size: tuple[int, int]) -> list[Window]:
    if site.shape.area:
        return _windows_inside(site.shape, raster, size)
    middle = site.shape.representative_point()
    return [raster.window_around(middle.y, middle.x, size)]


def _windows_inside(polygon: Any, raster: Raster, size: tuple[int, int]) -> list[Window]:
    """Return half-overlapping windows that lie mostly inside; or one, if none does."""
    import shapely

    left, top, right, bottom = polygon.bounds
    rows, columns = (
        np.linspace(
            low + side / 2,
            high - side / 2,
            np.clip(round(2 * (high - low) / side) - 1, 0, _MOST_TRIED_ALONG),
        )
        for low, high, side in [(top, bottom, size[0]), (left, right, size[1])]
    )
    windows = [raster.window_around(row, column, size) for row in rows for column in columns]
    inside = [
        window
        for window in dict.fromkeys(windows)
        if (
            polygon
            & shapely.box(window.left, window.top, window.left + size[1], window.top + size[0])
        ).area
        >= _LEAST_INSIDE * size[0] * size[1]
    ]
    if not inside:
        middle = polygon.representative_point()
        return [raster.window_around(middle.y, middle.x, size)]
    return inside[:: -(-len(inside) // MOST_WINDOWS_PER_POLYGON)]
