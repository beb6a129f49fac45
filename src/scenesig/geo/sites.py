"""Labelled points and polygons, from any vector file that GDAL reads, in a raster's pixels."""

import json
import logging
import os
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Integers
from scenesig.errors import InputError, import_extra
from scenesig.files.paths import Paths, StrPath, path_list
from scenesig.images.gdal import gdal_name
from scenesig.labels.names import label_key, tidy_label
from scenesig.labels.table import read_bytes
from scenesig.model.measurement import LARGEST_CODE

log = logging.getLogger(__name__)

ENDINGS = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".kml", ".gml", ".fgb", ".gdb", ".sqlite")

_LABEL_FIELDS = ("label", "class", "category")
_TRIED_PIXELS = 20_000


class Placed(Protocol):
    """A grid on the ground."""

    @property
    def shape(self) -> tuple[int, int]: ...
    @property
    def crs(self) -> Any: ...
    @property
    def transform(self) -> Any: ...


class Site(NamedTuple):
    """A point or an area, as a Shapely shape whose x is the column and whose y is the row."""

    label: str
    shape: Any

    def pixels(self, most: int) -> Integers:
        """Return the row and column of at most so many of its pixels, drawn evenly."""
        import shapely

        left, top, right, bottom = self.shape.bounds
        step = max(1, int(np.sqrt((right - left) * (bottom - top) / max(most, _TRIED_PIXELS))))
        grid = np.mgrid[int(top) : int(bottom) + 1 : step, int(left) : int(right) + 1 : step]
        pixels = grid.reshape(2, -1).T
        pixels = pixels[shapely.contains_xy(self.shape, *(pixels.T[::-1] + 0.5))]
        if not len(pixels):
            middle = self.shape.representative_point()
            return np.array([[int(middle.y), int(middle.x)]])
        drawn: Integers = np.random.default_rng(0).permutation(pixels)[:most]
        return drawn


@dataclass
class Sites:
    """The features of some files that can be used.

    Attributes
    ----------
    codes
        The user's whole number for each label, if they have given every label one.
    left_out
        How many features cannot be used, by reason.
    """

    found: list[Site] = field(default_factory=list)
    codes: dict[str, int] = field(default_factory=dict)
    left_out: Counter[str] = field(default_factory=Counter)

    def warn(self, kind: str = "sites") -> None:
        if reasons := ", ".join(f"{x}: {count:,}" for x, count in self.left_out.items() if count):
            log.warning("Left out %s of the %s (%s)", f"{self.left_out.total():,}", kind, reasons)


def read_sites(
    sources: Paths, grid: Placed, layer: str | None = None, label_field: str | None = None
) -> Sites:
    """Read the features that lie on a grid."""
    sites = Sites()
    spellings = dict[str, str]()
    for source in path_list(sources):
        shapes, columns = read_shapes(source, grid, layer)
        labels, codes = _labels(source, columns, label_field)
        before = len(sites.found)
        for label, shape in zip(labels, shapes, strict=True):
            if not label or shape is None or shape.is_empty:
                reason = "without a shape" if shape is None else "outside the raster"
                sites.left_out[reason if label else "without a label"] += 1
                continue
            name = spellings.setdefault(label_key(label), label)
            sites.codes |= {name: codes[label]} if codes else {}
            sites.found += [Site(name, part) for part in _places(shape)]
        if len(sites.found) == before:
            raise InputError(f"no labelled feature of {source} lies on the raster; check its CRS")
    if len(set(sites.codes.values())) < len(spellings):
        sites.codes = {}
    return sites


def read_area(source: StrPath, grid: Placed) -> Any:
    """Return the polygons of a file as one shape."""
    import shapely

    area = shapely.union_all([x for x in read_shapes(source, grid)[0] if x is not None and x.area])
    if area.is_empty:
        raise InputError(f"no polygon of {source} lies on the raster; check its CRS")
    return area


def taught_area(examples: Paths, grid: Placed, layer: str | None) -> Any:
    """Return all that the examples cover, with the pixel around each point; or nothing."""
    import shapely

    shapes = [x for source in path_list(examples) for x in read_shapes(source, grid, layer)[0]]
    area = shapely.union_all([x if x.area else x.buffer(0.5) for x in shapes if x is not None])
    shapely.prepare(area)
    return None if area.is_empty else area


def read_shapes(
    source: StrPath, grid: Placed, layer: str | None = None
) -> tuple[list[Any], dict[str, NDArray[Any]]]:
    """Return each feature's shape within the grid, or `None` if it has none; and its fields."""
    pyogrio = import_extra("pyogrio", "geo", "map")
    shapely = import_extra("shapely", "geo", "map")
    name = gdal_name(source)
    content = _as_geojson(name) if name.lower().endswith("json") and os.path.isfile(name) else name
    try:
        with warnings.catch_warnings(action="ignore"):  # of what is counted as without a shape
            layers = [title for title, kind in pyogrio.list_layers(content) if kind]
            if len(layers) != 1 and layer not in layers:
                raise InputError(
                    f"{source} has the layers {', '.join(layers)}; choose with `layer=`"
                )
            chosen = layer if layer in layers else layers[0]
            about, _, geometries, values = pyogrio.raw.read(content, layer=chosen, force_2d=True)
            shapes = shapely.from_wkb(geometries, on_invalid="fix")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"cannot read {source} as points or polygons: {error}") from error
    columns = dict(zip(about["fields"], values, strict=True))
    return [_in_pixels(shape, about["crs"], grid) for shape in shapes], columns


def _as_geojson(path: str) -> bytes:
    """Scripts and people leave out the types of members, and GDAL would drop those silently."""
    try:
        data = json.loads(read_bytes(path))
        features = [{"type": "Feature"} | x for x in data.get("features", [data])]
        crs = {"crs": {"type": "name"} | data["crs"]} if data.get("crs") else {}
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a GeoJSON collection of features ({error})") from error
    collection = {"type": "FeatureCollection", "name": "sites", **crs, "features": features}
    return json.dumps(collection).encode()


def _in_pixels(shape: Any, crs: str | None, grid: Placed) -> Any:
    import shapely
    from rasterio.warp import transform

    points = shapely.get_coordinates(shape)
    if not len(points) or not np.isfinite(points).all():
        return None
    # GeoJSON that names no CRS is in degrees; numbers that cannot be are the raster's own.
    is_misnamed = crs in ("EPSG:4326", "EPSG:4979") and (abs(points) > [360, 90]).any()
    is_on_earth = grid.crs and (grid.crs.is_geographic or grid.crs.is_projected)
    if crs and is_on_earth and not is_misnamed:
        try:
            points = np.transpose(transform(crs, grid.crs, *points.T))
        except Exception:  # GDAL's own classes; it is beyond the reach of the raster's projection
            return shapely.Point()
    if not np.isfinite(points).all():
        return shapely.Point()
    pixels = np.transpose(~grid.transform @ tuple(points.T))
    placed = shapely.make_valid(shapely.set_coordinates(shape, pixels))
    if placed.length and not placed.area:
        placed = placed.buffer(0.5)  # a road or a river
    return placed & shapely.box(0, 0, grid.shape[1] - 1e-6, grid.shape[0] - 1e-6)


def _places(shape: Any) -> Iterator[Any]:
    """A class's polygons or points are often joined into one feature."""
    if parts := getattr(shape, "geoms", None):
        for part in parts:
            yield from _places(part)
    else:
        yield shape


def _labels(
    source: StrPath, columns: dict[str, NDArray[Any]], wanted: str | None
) -> tuple[list[str], dict[str, int]]:
    """Return each feature's label, and each label's code if there are such.

    A field of names and one of numbers that go together give both, whichever is chosen.
    """
    texts = {name: list(map(_as_text, values.tolist())) for name, values in columns.items()}
    chosen = texts[_label_field(source, texts, wanted)]
    has_repeats = len(set(chosen)) < len(chosen)  # or any running number would go with it
    twins = [chosen, *(x for x in texts.values() if has_repeats and _go_together(chosen, x))]
    names = next((x for x in twins if not _are_codes(x)), chosen)
    codes = next(filter(_are_codes, twins), None)
    pairs = zip(names, codes, strict=True) if codes else ()
    return names, {name: int(code) for name, code in pairs if code}


def _label_field(source: StrPath, texts: dict[str, list[str]], wanted: str | None) -> str:
    by_key = {label_key(name): name for name in texts}
    for key in [label_key(wanted)] if wanted else _LABEL_FIELDS:
        if key in by_key:
            return by_key[key]
    filled = [name for name, values in texts.items() if any(values)]
    if filled and not wanted:
        first = texts[filled[0]]
        is_label = len(set(first)) < len(first) or not _are_codes(first)
        if is_label and all(_go_together(first, texts[name]) for name in filled):
            return filled[0]
    offer = (
        f"choose with `label_field=` from {', '.join(texts)}" if texts else "add one called label"
    )
    raise InputError(
        f"{source} has no field called {wanted or ' or '.join(_LABEL_FIELDS)}; {offer}"
    )


def _as_text(value: Any) -> str:
    if isinstance(value, float):  # whole numbers come as floats where some are missing
        return "" if np.isnan(value) else f"{value:.15g}"
    return "" if value is None else tidy_label(str(value))


def _are_codes(texts: list[str]) -> bool:
    return all(text.isdecimal() and int(text) <= LARGEST_CODE for text in texts if text)


def _go_together(first: list[str], second: list[str]) -> bool:
    pairs = set(zip(first, second, strict=True))
    is_one_to_one = len(pairs) == len(set(first)) == len(set(second))
    return is_one_to_one and all(bool(x) == bool(y) for x, y in pairs)
