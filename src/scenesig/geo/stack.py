"""All bands of some rasters on one grid: a file for each band, adjoining scenes, or both."""

import math
import os
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats
from scenesig.errors import InputError
from scenesig.files.paths import Paths, path_list
from scenesig.geo.bands import band_name, places_in
from scenesig.geo.raster import Window, probes
from scenesig.geo.sites import Placed
from scenesig.images.gdal import check_imagery, gdal_name, open_raster
from scenesig.images.resolution import Resolution, resolution_of
from scenesig.images.samples import holes_in, is_mask
from scenesig.model.measurement import BandLayout

_SAME_PLACE = 0.02  # of a scene's side, by which its bands' edges may differ
_MOST_GAPS = 100  # the whole grid's area over that of its scenes
_PICTURE_ROWS = 256
_ALIGNED = 0.01  # of a pixel


class _File(NamedTuple):
    name: str
    shape: tuple[int, int]
    crs: Any
    transform: Any
    bands: list[int]  # but for alpha that only marks the edge of the data
    names: list[str]
    roles: list[str]
    resolution: Resolution | None


Scene = list[tuple[_File, int]]  # each band's file, and its number there


@dataclass(frozen=True)
class Stack:
    """The grid is that of the first scene's finest band. Where scenes overlap, the first counts."""

    path: str  # for messages
    scenes: list[Scene]
    shape: tuple[int, int]
    crs: Any
    transform: Any
    resolution: Resolution | None

    @classmethod
    def open(cls, paths: Paths) -> "Stack":
        files = [_describe(gdal_name(path)) for path in dict.fromkeys(path_list(paths))]
        groups: list[list[_File]] = []
        for file in files:
            group = next((x for x in groups if _is_same_place(x[0], file)), None)
            if group is None:
                groups.append(group := [])
            group.append(file)
        finest = max(groups[0], key=lambda file: math.prod(file.shape))
        corners = np.array([_box(file, finest.crs, finest.transform) for file in files])
        left, top = np.floor(corners[:, :2].min(axis=0) + _ALIGNED).astype(int).tolist()
        right, bottom = np.ceil(corners[:, 2:].max(axis=0) - _ALIGNED).astype(int).tolist()
        covered = np.prod(corners[:, 2:] - corners[:, :2], axis=1).sum()
        if (right - left) * (bottom - top) > _MOST_GAPS * covered:
            raise InputError("these rasters lie far apart; map each on its own, with a saved model")
        transform = finest.transform @ finest.transform.translation(left, top)
        first, *others = ([(x, band) for x in group for band in x.bands] for group in groups)
        layout = BandLayout(_names(first), ())
        everything = tuple(range(1, len(first) + 1))
        scenes = [first]
        for scene in others:
            places = places_in(layout, _names(scene), scene[0][0].name, everything)
            scenes.append([scene[place - 1] for place in places])
        shape = bottom - top, right - left
        return cls(files[0].name, scenes, shape, finest.crs, transform, finest.resolution)

    @property
    def names(self) -> tuple[str, ...]:
        return _names(self.scenes[0])

    def colours(self) -> tuple[int, ...]:
        """Return the bands to show as red, green and blue. Satellites start at blue."""
        roles = [file.roles[file.bands.index(band)] for file, band in self.scenes[0]]
        for known, wanted in [
            (self.names, ("red", "green", "blue")),
            (self.names, ("B4", "B3", "B2")),
            (roles, ("red", "green", "blue")),
        ]:
            if set(wanted) <= set(known):
                return tuple(known.index(name) + 1 for name in wanted)
        return (1,) if len(roles) < 3 else (1, 2, 3) if len(roles) == 3 else (3, 2, 1)

    def is_local(self) -> bool:
        return os.path.exists(self.path)

    def picture(
        self, grid: Placed, shape: tuple[int, ...], colours: tuple[int, ...] | None = None
    ) -> NDArray[np.uint8]:
        """Return RGBA of the ground that a map covers, at a small size and with a stretch."""
        to_pixels = ~self.transform @ grid.transform
        left, top = to_pixels @ (0, 0)
        right, bottom = to_pixels @ grid.shape[::-1]
        rows, columns = (
            (start + (np.arange(count) + 0.5) * (stop - start) / count).astype(int)
            for start, stop, count in [(top, bottom, shape[0]), (left, right, shape[1])]
        )
        shown = self.with_bands(list(colours or self.colours()))
        strips = []
        for part in np.split(rows, np.flatnonzero(np.diff(rows // _PICTURE_ROWS)) + 1):
            corner = int(part[0]), int(columns[0])
            size = int(part[-1] - part[0] + 1), int(columns[-1] - columns[0] + 1)
            values, is_valid = shown.read(Window(*corner, *size))
            down, along = np.ix_(part - part[0], columns - columns[0])
            strips.append(np.where(is_valid[down, along], values[:, down, along], np.nan))
        planes = np.concatenate(strips, axis=1)
        is_valid = np.isfinite(planes[0])
        known = planes[:, is_valid] if is_valid.any() else np.zeros((1, 1))
        low, high = np.percentile(known, [1, 99], axis=1)[..., None, None]
        rgb = np.nan_to_num((planes - low) / (high - low + 1e-12)).clip(0, 1)
        rgba = np.dstack([*np.broadcast_to(rgb, (3, *is_valid.shape)), is_valid])
        return np.asarray(np.rint(255 * rgba), np.uint8)

    def with_bands(self, bands: list[int]) -> "Stack":
        """Return the stack of these bands, counted from 1."""
        return replace(self, scenes=[[scene[x - 1] for x in bands] for scene in self.scenes])

    def read(self, window: Window) -> tuple[Floats, NDArray[np.bool_]]:
        """Return (bands, rows, columns), and which pixels have data in all of them.

        The window may cross the edge. Scale and offset are applied, and a hole's values are 0.
        """
        values = np.zeros((len(self.scenes[0]), window.rows, window.columns), np.float32)
        is_valid = np.zeros(values.shape[1:], bool)
        grid = self.transform @ self.transform.translation(window.left, window.top)
        for scene in self.scenes:
            left, top, right, bottom = _box(scene[0][0], self.crs, grid)
            if right <= 0 or bottom <= 0 or left >= window.columns or top >= window.rows:
                continue
            part = np.empty_like(values) if is_valid.any() else values
            is_new = ~is_valid
            for file in {file.name: file for file, _ in scene}.values():
                planes = {band: part[at] for at, (x, band) in enumerate(scene) if x is file}
                is_new &= _read_into(planes, file, self.crs, grid)
            if part is not values:
                np.copyto(values, part, where=is_new)
            is_valid |= is_new
        np.copyto(values, 0, where=~is_valid)
        return values, is_valid


def _names(scene: Scene) -> tuple[str, ...]:
    return tuple(file.names[file.bands.index(band)] for file, band in scene)


def _describe(name: str) -> _File:
    with open_raster(name) as dataset:
        check_imagery(dataset, name)
        roles = dict(enumerate((role.name for role in dataset.colorinterp), 1))
        bands = list(roles)
        for band in (band for band, role in roles.items() if role == "alpha"):
            values = np.hstack([dataset.read(band, window=x.area()) for x in probes(dataset.shape)])
            if is_mask(values):
                bands.remove(band)
        stem = PurePath(name).stem if len(bands) == 1 else ""
        return _File(
            name,
            dataset.shape,
            dataset.crs,
            dataset.transform,
            bands,
            [band_name(dataset.descriptions[band - 1], stem) for band in bands],
            [roles[band] for band in bands],
            resolution_of(dataset),
        )


def _box(file: _File, crs: Any, transform: Any) -> tuple[float, float, float, float]:
    """Return a file's left, top, right and bottom, in the pixels of a grid."""
    from rasterio.warp import transform as reproject

    along, down = np.meshgrid(*(np.linspace(0, side, 5) for side in file.shape[::-1]))
    points = file.transform @ (along.ravel(), down.ravel())
    if file.crs != crs:
        if not (file.crs and crs):
            raise InputError(f"{file.name} and the other rasters do not all have a CRS")
        points = tuple(map(np.array, reproject(file.crs, crs, *points)))
    columns, rows = ~transform @ points
    return columns.min(), rows.min(), columns.max(), rows.max()


def _is_same_place(first: _File, second: _File) -> bool:
    sides = np.array(first.shape[::-1] * 2)
    gaps = abs(_box(second, first.crs, first.transform) - sides * [0, 0, 1, 1])
    coarser = max(first.shape[0] / second.shape[0], 1)
    return bool((gaps <= np.maximum(_SAME_PLACE * sides, coarser)).all())


def _read_into(planes: dict[int, Floats], file: _File, crs: Any, grid: Any) -> NDArray[np.bool_]:
    """Fill each band's plane on a grid, and return where all of them have data."""
    from rasterio.enums import MaskFlags

    shape = next(iter(planes.values())).shape
    is_valid = np.zeros(shape, bool)
    with ExitStack() as stack:
        dataset = stack.enter_context(open_raster(file.name))
        shift = ~dataset.transform @ grid
        left, top = round(shift.c), round(shift.f)
        corners = np.array([shift @ x for x in [(0, 0), shape[::-1]]]) - [left, top]
        is_aligned = file.crs == crs and np.allclose(corners, [(0, 0), shape[::-1]], 0, _ALIGNED)
        source = dataset
        if not is_aligned:
            source = stack.enter_context(_warped(dataset, crs, grid, shape))
            left = top = 0
        rows = max(0, top), min(source.height, top + shape[0])
        columns = max(0, left), min(source.width, left + shape[1])
        if rows[0] >= rows[1] or columns[0] >= columns[1]:
            return is_valid
        inside = np.s_[rows[0] - top : rows[1] - top, columns[0] - left : columns[1] - left]
        # A file's bands are read together where their types allow, since they share its blocks.
        groups = [list(planes)] if len(set(source.dtypes)) == 1 else [[band] for band in planes]
        is_valid[inside] = True
        for bands in groups:
            stored = source.read(bands, window=(rows, columns))
            is_valid[inside] &= ~holes_in(stored, [source.nodatavals[x - 1] for x in bands])
            for band, values in zip(bands, stored, strict=True):
                scale, offset = dataset.scales[band - 1], dataset.offsets[band - 1]
                with np.errstate(over="ignore", invalid="ignore"):
                    is_plain = scale == 1 and offset == 0
                    planes[band][inside] = values if is_plain else values * scale + offset
        flags = dataset.mask_flag_enums[0]
        if len(file.bands) < dataset.count and is_aligned:
            (alpha, *_) = set(dataset.indexes) - set(file.bands)
            is_valid[inside] &= dataset.read(alpha, window=(rows, columns)) > 0
        elif MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags and is_aligned:
            is_valid[inside] &= dataset.read_masks(1, window=(rows, columns)) > 0
    return is_valid


def _warped(dataset: Any, crs: Any, grid: Any, shape: tuple[int, ...]) -> Any:
    """Nearest neighbours, as analysts resample bands; what has no data becomes NaN."""
    from rasterio.vrt import WarpedVRT

    unknown = {} if crs else {"src_crs": "EPSG:3857"}  # any CRS will do for two without one
    place = {"crs": crs or "EPSG:3857", "transform": grid, "height": shape[0], "width": shape[1]}
    return WarpedVRT(dataset, dtype="float32", nodata=np.nan, tolerance=1e-6, **place, **unknown)
