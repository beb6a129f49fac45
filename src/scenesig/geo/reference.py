"""A map's error matrix, against a reference raster or reference sites."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

import numpy as np

from scenesig.arrays import Doubles
from scenesig.errors import InputError
from scenesig.files.paths import StrPath
from scenesig.geo.legend import Legend
from scenesig.geo.sites import ENDINGS, Placed, read_sites
from scenesig.images.gdal import open_raster
from scenesig.labels.names import label_key
from scenesig.runtime.batching import slices

_STRIP_CELLS = 1 << 21
_MOST_PER_SITE = 1000
_MOST_CLASSES = 1000

Tallies = Iterator[tuple[int, str, float]]  # the map's value, the true class, and a weight


@dataclass
class ErrorMatrix:
    """`counts` is [mapped, true]. The names are the map's, then any others of the reference."""

    names: list[str]
    counts: Doubles
    unit: str  # what counts as one sample


def check_reference(
    reference: StrPath, grid: Placed, layer: str | None = None, label_field: str | None = None
) -> None:
    """Find out before the work whether a reference can be read."""
    if _is_vector(reference):
        read_sites(reference, grid, layer, label_field)
        return
    with open_raster(reference) as source:
        if source.count != 1:
            raise InputError(f"{reference} has {source.count} bands; a reference has one, of codes")


def _is_vector(reference: StrPath) -> bool:
    return PurePath(reference).suffix.lower() in ENDINGS


def error_matrix(
    map_path: StrPath,
    legend: Legend,
    reference: StrPath,
    *,
    taught: Any = None,
    layer: str | None = None,
    label_field: str | None = None,
) -> ErrorMatrix:
    """Compare a map with a raster of codes, or with sites.

    `taught` is a Shapely shape in the map's cells. It was learnt from, and so proves nothing.
    """
    is_vector = _is_vector(reference)
    names = legend.names()[1:]
    values = legend.values()[1:].tolist()
    columns = {label_key(name): at for at, name in enumerate(names)}
    columns |= {str(legend.codes[x]): at for at, x in enumerate(names) if x in legend.codes}
    totals = defaultdict[tuple[int, int], float](float)
    with open_raster(map_path) as mapped:
        if is_vector:
            tallies = _at_sites(mapped, reference, taught, layer, label_field)
        else:
            tallies = _in_raster(mapped, reference, taught)
        for value, label, weight in tallies:
            if columns.setdefault(label_key(label), len(names)) == len(names):
                names.append(label)
            if len(names) > _MOST_CLASSES:
                raise InputError(f"{reference} has over {_MOST_CLASSES:,} values, and no classes")
            totals[values.index(value), columns[label_key(label)]] += weight
    if not totals:
        raise InputError(f"none of {reference} lies on the map, apart from the examples")
    if min(true for _, true in totals) >= len(legend.categories):
        raise InputError(
            f"{reference} has the classes {', '.join(names[len(values) :][:12])}, and the map "
            f"{', '.join(legend.categories[:12])}; give the examples a field with the same codes"
        )
    counts = np.zeros((len(names), len(names)))
    counts[*np.transpose(list(totals))] = list(totals.values())
    return ErrorMatrix(names, counts, "site" if is_vector else "cell")


def _at_sites(
    mapped: Any, reference: StrPath, taught: Any, layer: str | None, label_field: str | None
) -> Tallies:
    """A polygon counts once, shared among its cells, since those are not independent."""
    sites = read_sites(reference, mapped, layer, label_field)
    for site in sites.found:
        if taught is not None and taught.intersects(site.shape):
            sites.left_out["on an example"] += 1
            continue
        centres = mapped.transform @ tuple(site.pixels(_MOST_PER_SITE).T[::-1] + 0.5)
        found = np.ravel(list(mapped.sample(np.transpose(centres).tolist(), 1)))
        values, counts = np.unique(found[found != mapped.nodata], return_counts=True)
        sites.left_out["on nodata"] += not len(values)
        for value, count in zip(values.tolist(), counts.tolist(), strict=True):
            yield value, site.label, count / counts.sum()
    sites.warn("reference sites")


def _in_raster(mapped: Any, reference: StrPath, taught: Any) -> Tallies:
    from rasterio import Affine
    from rasterio.features import geometry_mask
    from rasterio.vrt import WarpedVRT

    grid = {"transform": mapped.transform, "height": mapped.height, "width": mapped.width}
    with open_raster(reference) as source:
        tags = source.tags(1)
        stated = source.crs or mapped.crs or "EPSG:3857"  # any will do for two without one
        options = {"src_crs": stated, "crs": mapped.crs or stated, "dtype": "float64"}
        with WarpedVRT(source, nodata=np.nan, **options, **grid) as truth:
            for rows in slices(mapped.height, max(1, _STRIP_CELLS // mapped.width)):
                window = (rows.start, min(rows.stop, mapped.height)), (0, mapped.width)
                found, true = mapped.read(1, window=window), truth.read(1, window=window)
                is_used = (found != mapped.nodata) & np.isfinite(true)
                if taught is not None:
                    strip = Affine.translation(0, rows.start)
                    is_used &= geometry_mask([taught], found.shape, strip, all_touched=True)
                keys = true[is_used].astype(np.int64) << 16 | found[is_used]
                for key, count in np.transpose(np.unique(keys, return_counts=True)).tolist():
                    code = key >> 16
                    yield key & 0xFFFF, tags.get(f"CLASS_{code}", str(code)), count
