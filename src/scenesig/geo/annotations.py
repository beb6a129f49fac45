"""Examples as GeoJSON points and polygons on a raster."""

import json
import logging
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from scenesig.errors import InputError, import_extra
from scenesig.geo.raster import Raster, Window
from scenesig.labels.names import label_key, tidy_label
from scenesig.labels.table import read_bytes
from scenesig.paths import StrPath

log = logging.getLogger(__name__)

ENDINGS = (".geojson", ".json")
MOST_WINDOWS_PER_POLYGON = 32

_LABEL_PROPERTIES = ("label", "class", "category")
_LEAST_INSIDE = 0.8
_MOST_TRIED_ALONG = 48


class Annotation(NamedTuple):
    """One feature's label and windows. They overlap, so they are always held out together."""

    label: str
    windows: list[Window]


def read_annotations(
    sources: Iterable[StrPath], raster: Raster, size: tuple[int, int]
) -> list[Annotation]:
    """Place the features of GeoJSON files on a raster, as windows of this size."""
    shapely = import_extra("shapely", "geo", "GeoJSON examples")
    annotations = list[Annotation]()
    spellings = dict[str, str]()
    for source in sources:
        features, crs = _read_features(source)
        before = len(annotations)
        for number, feature in enumerate(features, 1):
            try:
                label = _label(feature)
                shape = _in_pixels(feature["geometry"], crs, raster)
            except Exception as error:  # GDAL, Shapely and plain JSON each have their own
                raise InputError(f"{source}, feature {number}: {error}") from error
            shape = shapely.make_valid(shape) & shapely.box(0, 0, *raster.shape[::-1])
            if shape.is_empty:
                log.warning("%s, feature %d (%s) lies outside the raster", source, number, label)
                continue
            label = spellings.setdefault(label_key(label), label)
            if shape.area:
                annotations.append(Annotation(label, _windows_inside(shape, raster, size)))
            else:
                points = shapely.get_coordinates(shape)
                annotations += [
                    Annotation(label, [raster.window_around(y, x, size)]) for x, y in points
                ]
        if len(annotations) == before:
            raise InputError(f"no feature of {source} lies on the raster; check its CRS")
    return annotations


def _read_features(source: StrPath) -> tuple[list[Any], str | None]:
    content = read_bytes(source)
    try:
        data = json.loads(content)
        features = [data] if data["type"] == "Feature" else list(data["features"])
        return features, data["crs"]["properties"]["name"] if data.get("crs") else None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} is not a GeoJSON collection of features ({error!r})") from error


def _label(feature: Any) -> str:
    properties = {label_key(key): value for key, value in (feature.get("properties") or {}).items()}
    for name in _LABEL_PROPERTIES:
        if properties.get(name) is not None and (label := tidy_label(str(properties[name]))):
            return label
    raise ValueError(f"it has no property called {' or '.join(_LABEL_PROPERTIES)}")


def _in_pixels(geometry: Any, crs: str | None, raster: Raster) -> Any:
    from rasterio.warp import transform_geom
    from shapely.affinity import affine_transform
    from shapely.geometry import shape

    if not geometry or not geometry["type"].endswith(("Point", "Polygon")):
        raise ValueError("it is not a point or a polygon")
    # GeoJSON that names no CRS is in degrees; numbers that cannot be are the raster's own.
    if crs is None and (np.abs(shape(geometry).bounds) <= [360, 90, 360, 90]).all():
        crs = "OGC:CRS84"
    if crs and raster.crs:
        geometry = transform_geom(crs, raster.crs, geometry)
    return affine_transform(shape(geometry), (~raster.transform).to_shapely())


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
