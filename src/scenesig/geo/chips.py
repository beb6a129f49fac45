"""Grouping georeferenced examples that overlap, so that none leaks into its own test."""

import importlib.util
import logging
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from scenesig.errors import InputError
from scenesig.images.gdal import open_raster

log = logging.getLogger(__name__)

_LEAST_OVERLAP = 0.02  # of a side; neighbours may share a row of pixels


def overlap_groups(paths: Sequence[str], labels: Sequence[str]) -> list[int] | None:
    """Return equal numbers for chips that overlap, or nothing if none do."""
    rows = [row for row, x in enumerate(paths) if x.lower().endswith((".tif", ".tiff", ".jp2"))]
    if not rows or not importlib.util.find_spec("rasterio"):
        return None
    import shapely
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    by_crs = defaultdict[str, dict[int, Any]](dict)
    for row in rows:
        with suppress(InputError), open_raster(paths[row]) as chip:
            if not chip.transform.is_identity:
                corners = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
                inner = abs(corners - _LEAST_OVERLAP) * chip.shape[::-1]
                by_crs[str(chip.crs)][row] = shapely.Polygon(
                    [chip.transform @ tuple(x) for x in inner]
                )
    pairs = [np.zeros((2, 0), int)]
    for shapes in by_crs.values():
        outlines = list(shapes.values())
        pairs.append(
            np.array(list(shapes))[shapely.STRtree(outlines).query(outlines, "intersects")]
        )
    ends = np.hstack(pairs)
    links = coo_array((np.ones(ends.shape[1]), tuple(ends)), (len(paths), len(paths)))
    count, groups = connected_components(links, directed=False)
    if count == len(paths):
        return None
    if any(len(set(groups[np.equal(labels, label)])) < 2 for label in set(labels)):
        log.warning(
            "The examples overlap on the ground, and cannot be split so that they don't. "
            "The accuracy will be too high; cut chips from places that lie apart"
        )
        return None
    log.info("Overlapping examples are held out together, as %s places.", f"{count:,}")
    numbers: list[int] = groups.tolist()
    return numbers
