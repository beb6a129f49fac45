"""Which of a TIFF's pages is the picture, its mask, and an overview that can stand in for it."""

import math
from itertools import islice
from typing import Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from scenesig.images.decoded import Scale
from scenesig.images.formats import check_size, truncated, unsupported

_MOST_PAGES = 64  # a stack of scans may have thousands, of which only the first is read
_LEAST_SEGMENTS = 16
_COMPARED_SEGMENTS = 5
_LEAST_COMPARED_ROWS = 3  # of the overview
_NOISE = 0.04  # of the values' spread, for lossy compression


def is_camera_raw(tiff: TiffFile) -> bool:
    first = tiff.pages.first
    is_sensor_data = first.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
    return bool(first.is_dng or is_sensor_data or (first.is_reduced and first.subifds))


def primary(tiff: TiffFile) -> TiffPage:
    pages = (page.aspage() for page in islice(tiff.pages, _MOST_PAGES))
    return next((page for page in pages if not page.is_reduced), tiff.pages.first)


def read(page: TiffPage) -> NDArray[Any]:
    """Return (rows, columns, bands)."""
    _prepare(page)
    assert page.dtype is not None
    count = page.samplesperpixel
    check_size(page.imagelength * page.imagedepth, page.imagewidth, count * page.dtype.itemsize)
    try:
        planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    except NotImplementedError as error:
        raise unsupported(f"this kind of TIFF ({error})") from error
    return np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, count)


def mask_of(tiff: TiffFile, page: TiffPage) -> NDArray[Any] | None:
    """Return GDAL's mask, which is 0 where there is no data."""
    masks = (x for x in _others(tiff, page) if x.is_mask and not x.is_reduced)
    return next((read(mask)[..., 0] for mask in masks), None)


def overview_of(tiff: TiffFile, page: TiffPage, scale: Scale) -> NDArray[Any] | None:
    """Return the smallest overview that is large enough, if it is an average of the picture."""
    size = page.imagelength, page.imagewidth
    if len(page.dataoffsets) < _LEAST_SEGMENTS or page.photometric == PHOTOMETRIC.PALETTE:
        return None
    fit = [
        other
        for other in _others(tiff, page)
        if other.is_reduced
        and not other.is_mask
        and (other.dtype, other.samplesperpixel) == (page.dtype, page.samplesperpixel)
        and scale.accepts((other.imagelength, other.imagewidth), size)
    ]
    if not fit:
        return None
    _prepare(page)
    values = read(min(fit, key=lambda other: other.imagewidth))
    return values if _is_average(values[..., 0].astype(np.float32), page) else None


def _prepare(page: TiffPage) -> None:
    if page.dtype is None or page.dtype.kind not in "buif":
        raise unsupported(f"TIFF samples of type {page.dtype}")
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise unsupported(f"TIFF compression {getattr(page.compression, 'name', page.compression)}")
    if page.planarconfig == 2 and page.compression == COMPRESSION.JPEG:
        # Each plane is a grey JPEG, which tifffile would ask libjpeg to read as RGB.
        page.photometric = PHOTOMETRIC.MINISBLACK
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    if max(ends, default=0) > page.parent.filehandle.size:
        raise truncated()


def _others(tiff: TiffFile, page: TiffPage) -> list[TiffPage]:
    """Return the masks and overviews that go with a page."""
    others = [x.aspage() for x in islice(page.pages or (), _MOST_PAGES)]
    for other in (x.aspage() for x in islice(tiff.pages, _MOST_PAGES)):
        if other.is_reduced or other.is_mask:
            others.append(other)
        elif other.offset != page.offset:
            break
    return others


def _is_average(overview: NDArray[np.float32], page: TiffPage) -> bool:
    """Compare a few pieces. A stale overview differs; one of nearest neighbours is aliased."""
    down, along = np.divide((page.imagelength, page.imagewidth), overview.shape).tolist()
    means, picks, stated = [], [], []
    for top, left, piece in _pieces(page, _LEAST_COMPARED_ROWS * down):
        rows = range(math.ceil(top / down), int((top + piece.shape[0]) / down))
        columns = range(math.ceil(left / along), int((left + piece.shape[1]) / along))
        if rows and columns:
            corners = np.array([columns.start, rows.start, columns.stop, rows.stop])
            box = (corners * [along, down, along, down] - [left, top, left, top]).clip(
                0, piece.shape[::-1] * 2
            )
            image = Image.fromarray(piece)
            size = len(columns), len(rows)
            means += [np.asarray(image.resize(size, Image.Resampling.BOX, tuple(box))).ravel()]
            picks += [np.asarray(image.resize(size, Image.Resampling.NEAREST, tuple(box))).ravel()]
            stated += [overview[np.ix_(rows, columns)].ravel()]
    if not means:
        return False
    mean, pick, given = map(np.concatenate, (means, picks, stated))
    error, aliasing = (np.nanmean(abs(x - mean)) for x in (given, pick))
    return bool(error <= max(aliasing / 2, _NOISE * np.nanstd(mean)))


def _pieces(page: TiffPage, least_rows: float) -> list[tuple[int, int, NDArray[np.float32]]]:
    """Return the top, left and first band of some tiles, or of some runs of strips."""
    count = len(page.dataoffsets) // (page.samplesperpixel if page.planarconfig == 2 else 1)
    run = 1 if page.is_tiled else math.ceil(least_rows / page.rowsperstrip)
    file = page.parent.filehandle
    pieces = []
    for first in np.random.default_rng(0).integers(max(1, count - run), size=_COMPARED_SEGMENTS):
        segments = []
        for index in range(first, min(count, first + run)):
            file.seek(page.dataoffsets[index])
            data = file.read(page.databytecounts[index]) or None
            segments.append(page.decode(data, index, jpegtables=page.jpegtables))
        if all(values is not None for values, *_ in segments):
            top, left = segments[0][1][2:4]
            piece = np.vstack([np.asarray(values)[0, ..., 0] for values, *_ in segments])
            inside = piece[: page.imagelength - top, : page.imagewidth - left]
            pieces.append((top, left, inside.astype(np.float32)))
    return pieces
