"""Finding a scan's margin, a slide's mount and a video's bars, whose edges outweigh any scene."""

from typing import NamedTuple

import numpy as np

from scenesig.arrays import Floats, Integers
from scenesig.images.picture import WORKING_SIDE, Picture
from scenesig.images.resize import Box

_TOLERANCE = 0.06  # of white, for paper's grain and a JPEG's ringing
_LEAST_EVEN = 0.9  # of an edge's pixels
_DARK, _LIGHT = 0.16, 0.7
_THINNEST = 0.012  # of the picture's extent across the edge
_THICKEST = 0.36
_LINES = 64
_SLOPES = np.linspace(-0.04, 0.04, 17)  # a print may lie two degrees askew
_SURE, _LIKELY = 0.8, 0.4
_MOST_INTRUDING = 0.05
_LEAST_SIDE = 64
_LEAST_CONTRAST = 0.02


class _Margin(NamedTuple):
    """An even strip along one edge.

    Attributes
    ----------
    depth
        How far in the picture starts.
    straightness
        The share of the edge along which it starts on one line. It is low for a sky, but also for a
        true margin where that meets a white sky.
    """

    level: float
    depth: int
    straightness: float


def trimmed(picture: Picture) -> Picture:
    """Return a picture without its frame. In a map, a straight edge is part of the ground."""
    step = max(1, min(picture.pixels.shape[:2]) // WORKING_SIDE)
    if picture.is_map or not _may_have_frame(picture, step):
        return picture
    if not (box := _inside(picture.grey_at(np.s_[::step, ::step]))):
        return picture
    left, top, right, bottom = (step * limit for limit in box)
    pixels = picture.pixels[top:bottom, left:right]
    rows, columns = np.multiply(picture.size, pixels.shape[:2]) // picture.pixels.shape[:2]
    return Picture(pixels, (int(rows), int(columns)))


def _may_have_frame(picture: Picture, step: int) -> bool:
    """A frame has at least two even edges, and most photos are done with after three."""
    bottom, right = ((length - 1) // step * step for length in picture.pixels.shape[:2])
    edges = np.s_[bottom, ::step], np.s_[::step, 0], np.s_[::step, right], np.s_[0, ::step]
    uneven = 0
    for edge in edges:
        uneven += _even_level(picture.grey_at(edge)[None]) is None
        if uneven > 2:
            return False
    return True


def _inside(grey: Floats) -> Box | None:
    """Return the picture within its frame, or within a print's margin on a scanner's lid."""
    box = None
    for _ in range(2):
        left, top, right, bottom = box or (0, 0, grey.shape[1], grey.shape[0])
        if not (depths := _frame(grey[top:bottom, left:right])):
            break
        box = left + depths[2], top + depths[0], right - depths[3], bottom - depths[1]
    if box and grey[box[1] : box[3], box[0] : box[2]].std() < _LEAST_CONTRAST:
        return None  # a plain shape is the picture, and not a picture in a frame
    return box


def _frame(grey: Floats) -> list[int] | None:
    """Return the depths at the top, bottom, left and right. One margin alone may be a horizon."""
    if min(grey.shape) < _LEAST_SIDE:
        return None
    views = grey, grey[::-1], grey.T, grey.T[::-1]
    levels = list(map(_even_level, views))
    if levels.count(None) > 2:
        return None
    margins = [
        None if x is None else _margin(view, x) for view, x in zip(views, levels, strict=True)
    ]
    found = [margin for margin in margins if margin]
    if not found:
        return None
    level = max(found, key=lambda margin: margin.straightness).level
    alike = [x if x and abs(x.level - level) < _TOLERANCE else None for x in margins]
    sure, likely = ([bool(x and x.straightness > y) for x in alike] for y in (_SURE, _LIKELY))
    depths = [x.depth if x and is_likely else 0 for x, is_likely in zip(alike, likely, strict=True)]

    is_even = [x is not None and abs(x - level) < _TOLERANCE for x in levels]
    is_all_round = all(is_even) and (sum(likely) >= 3 or sum(sure) >= 2)
    if not (is_all_round or level < _DARK or level > _LIGHT):
        return None
    has_bars = False
    for first, second in (0, 1), (2, 3), (1, 0), (3, 2):
        # Where one merges with the picture, the other tells how wide it is.
        is_paired = likely[first] and is_even[second] and (sure[first] or likely[second])
        if is_paired or (is_all_round and likely[first]):
            is_mirrored = _is_clear(views[second], level, depths[first])
            if is_mirrored and not likely[second]:
                depths[second] = depths[first]
            has_bars |= is_mirrored and abs(depths[first] - depths[second]) <= 3
    if is_all_round and max(depths[1:]) - min(depths[1:]) <= 3:
        depths[0] = min(depths[0], max(depths[1:]))  # the rest is a white sky over the sea
    return depths if is_all_round or has_bars or sum(sure) >= 2 else None


def _even_level(view: Floats) -> float | None:
    line = np.sort(view[0])
    middle = float(line[len(line) // 2])
    low, high = np.searchsorted(line, [middle - _TOLERANCE, middle + _TOLERANCE])
    return middle if high - low >= _LEAST_EVEN * len(line) else None


def _is_clear(view: Floats, level: float, depth: int) -> bool:
    return bool(np.mean(_starts(view, level)[1] < depth - 3) <= _MOST_INTRUDING)


def _starts(view: Floats, level: float) -> tuple[Integers, Integers]:
    """Return places along the edge, and at each the depth of the first pixel that differs.

    Places within the neighbouring margins are left out.
    """
    places = np.linspace(0, view.shape[1] - 1, _LINES).astype(int)
    differs = abs(view[:, places] - level) > _TOLERANCE
    differs = differs[:-1] & differs[1:]  # a speck of dust is not the picture
    is_within = differs.mean(axis=0) > 0.1
    return places[is_within], differs.argmax(axis=0)[is_within]


def _margin(view: Floats, level: float) -> _Margin | None:
    places, starts = _starts(view, level)
    is_near = starts <= _THICKEST * len(view)
    if len(places) < _LINES // 4 or is_near.mean() < _LIKELY:
        return None
    shifts = _SLOPES[:, None] * (places - places.mean())
    levelled = starts - shifts
    # Where a JPEG rings, the picture seems to start a little early.
    nearest = np.sort(levelled, axis=1)[:, [round(_MOST_INTRUDING * (len(places) - 1))]]
    is_on_line = abs(levelled - nearest - 1) <= 2
    best = np.argmax(is_on_line.mean(axis=1) - abs(_SLOPES))
    on_line = is_on_line[best]
    if not on_line.any():
        return None
    depth = int(np.ceil(np.median(levelled[best, on_line]) + shifts[best].max()))
    if not max(3, _THINNEST * len(view)) <= depth <= _THICKEST * len(view):
        return None
    # A margin ends in a step, and a sky's gradient or a vignette does not.
    rows = starts[on_line]
    beyond = view[np.minimum(rows + 2, len(view) - 1), places[on_line]]
    before = view[np.maximum(rows - 3, 0), places[on_line]]
    is_step = abs(beyond - before) > _TOLERANCE
    return _Margin(level, depth + 1, float(is_step.sum() / len(places)))
