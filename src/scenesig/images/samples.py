"""Sensor data rather than display values: band selection, contrast stretch and nodata."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles, Floats
from scenesig.errors import UnreadableImage
from scenesig.images.colour import BACKGROUND
from scenesig.images.holes import filled
from scenesig.images.options import Reading

NEEDS_RANGE = "needs a value range"
MOSTLY_EMPTY = "mostly empty"
_STRIP_PIXELS = 1 << 22


@dataclass
class Samples:
    """A file's (rows, columns, bands) values, and what its tags say about them."""

    values: NDArray[Any]
    colour_bands: list[int] | None  # grey, or red, green and blue; None if the file does not say
    alpha: int | None = None  # the band that holds opacity
    is_premultiplied: bool = False
    white: float | None = None  # by a bit-depth tag
    nodata: float | None = None
    georeferenced: bool = False
    mask: NDArray[np.bool_] | None = None  # true where there is data
    calibration: Doubles | None = None  # each band's scale, and each band's offset
    is_photo: bool = False  # a colour space says that white is the top of its type

    def is_bytes(self) -> bool:
        return self.values.dtype == np.uint8 and self.white is None

    def takes_range(self) -> bool:
        return not (self.values.dtype == np.uint8 or self.is_photo)

    def may_have_holes(self) -> bool:
        return self.nodata is not None or self.mask is not None

    def with_mask(self, mask: NDArray[Any]) -> "Samples":
        """Return these samples with a mask of any resolution, which is 0 where there is no data."""
        rows, columns = (
            ((np.arange(count) + 0.5) * length / count).astype(int)
            for count, length in zip(self.values.shape[:2], mask.shape, strict=True)
        )
        return replace(self, mask=mask[np.ix_(rows, columns)] > 0)

    def chosen_bands(self, reading: Reading) -> list[int]:
        """Return the positions of the one or three bands to show."""
        count = self.values.shape[2]
        if reading.bands is None:
            if self.colour_bands is None:
                raise UnreadableImage(
                    "needs a band choice", f"it has {count} bands; name one or three with `bands=`"
                )
            return self.colour_bands
        if max(reading.bands) > count:
            raise UnreadableImage("no such band", f"it has {count}, and no {max(reading.bands)}")
        return [band - 1 for band in reading.bands]

    def take(self, reading: Reading, where: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """Return the chosen bands' values in part of the picture, and which pixels hold data."""
        bands = self.chosen_bands(reading)
        values = self.values[where][..., bands]
        present = ~holes_in(np.moveaxis(values, -1, 0), [self.nodata] * len(bands))
        if self.mask is not None:
            present &= self.mask[where]
        if self.georeferenced and self.alpha is not None and reading.bands is None:
            present &= self.values[where][..., self.alpha] > 0
        if self.calibration is not None and self.takes_range():
            scale, offset = self.calibration[:, bands]
            values = values * scale + offset
            # A range that is far above the measurements is meant in the stored units.
            if reading.value_range and reading.value_range[1] > 20 and 0 < scale.max() < 0.01:
                values /= scale.max()
        return values, present

    def valid_values(self, reading: Reading, most: int) -> Doubles:
        """Return about `most` evenly spread pixels' values, without the missing ones."""
        step = max(1, int(np.sqrt(self.values.shape[0] * self.values.shape[1] / most)))
        values, present = self.take(reading, np.s_[::step, ::step])
        return np.asarray(values[present], np.float64).ravel()


def holes_in(planes: NDArray[Any], nodata: Sequence[float | None]) -> NDArray[np.bool_]:
    """Tell which pixels of (bands, rows, columns) lack data, given each band's nodata value."""
    holes = np.zeros(planes.shape[1:], bool)
    if planes.dtype.kind == "f":
        holes |= ~np.isfinite(planes).all(axis=0)
    pairs = zip(planes, nodata, strict=True)
    if matches := [_is_nodata(plane, value) for plane, value in pairs if value is not None]:
        # One band of an 8-bit pixel meets the nodata value by chance; -9999 does not.
        holes |= np.all(matches, axis=0) if set(nodata) <= {0, 255} else np.any(matches, axis=0)
    return holes


def _is_nodata(values: NDArray[Any], nodata: float) -> NDArray[np.bool_]:
    """Writers round the most negative float to six digits, and so even past the type's end."""
    if values.dtype.kind == "f" and 1e38 < abs(nodata) < 3.5e38:
        return np.asarray(values * math.copysign(1, nodata) >= 0.99999 * min(abs(nodata), 3.4e38))
    return np.asarray(values == nodata)


def bands_by_role(roles: list[str]) -> tuple[list[int] | None, int | None]:
    """Return the colour bands, if they can be told, and the alpha band, from GDAL's role names."""
    alpha = roles.index("alpha") if "alpha" in roles else None
    if {"red", "green", "blue"} <= set(roles):
        return [roles.index(colour) for colour in ("red", "green", "blue")], alpha
    others = [band for band in range(len(roles)) if band != alpha]
    return others if len(others) in (1, 3) else None, alpha


def render(samples: Samples, reading: Reading, factor: int) -> NDArray[Any]:
    """Return grey or RGB pixels, averaged over blocks of `factor` by `factor`."""
    bands = samples.chosen_bands(reading)
    low, high = stretch_of(samples, reading)
    alpha = samples.alpha if reading.bands is None else None
    if alpha is not None and samples.georeferenced and not is_mask(samples.values[..., alpha]):
        raise alpha_is_data()
    if samples.is_bytes() and alpha is None and not samples.may_have_holes() and factor == 1:
        return samples.values[..., bands if len(bands) == 3 else bands[0]]

    rows, columns = samples.values.shape[:2]
    step = factor * max(1, _STRIP_PIXELS // (columns * factor))
    sums = []
    for top in range(0, rows, step):
        strip = samples.values[top : top + step]
        values, present = samples.take(reading, slice(top, top + step))
        with np.errstate(over="ignore"):
            shown = (np.where(present[..., None], values, low) - low) / (high - low)
        shown = np.clip(shown, 0, 1).astype(np.float32)
        if alpha is not None and not samples.georeferenced:
            opacity = strip[..., [alpha]] / np.float32(samples.white or _full(strip.dtype))
            shown = shown if samples.is_premultiplied else shown * opacity
            shown = np.clip(shown + (1 - opacity) * (BACKGROUND / 255), 0, 1)
        layers = np.dstack([shown * present[..., None], present, np.ones_like(present)])
        sums.append(_block_sums(layers.astype(np.float32, copy=False), factor))

    total = np.concatenate(sums)
    share = total[..., -2].sum(dtype=float) / total[..., -1].sum(dtype=float)
    if share < 0.5:
        raise UnreadableImage(MOSTLY_EMPTY, f"{1 - share:.0%} of it is nodata")
    means = np.clip(total[..., :-2] / np.maximum(total[..., -2:-1], 1), 0, 1)
    pixels = filled(means.astype(np.float32, copy=False), total[..., -2] == 0)
    return pixels[..., 0] if len(bands) == 1 else pixels


def stretch_of(samples: Samples, reading: Reading) -> tuple[float, float]:
    """Return the values for black and white. They never come from this file's own content."""
    dtype = samples.values.dtype
    if not samples.takes_range():
        return 0.0, samples.white or _full(dtype)
    is_calibrated = samples.calibration is not None
    if reading.value_range is None and samples.white is not None and not is_calibrated:
        return 0.0, samples.white
    values = samples.valid_values(reading, 1 << 16)
    low, high = reading.value_range or (0.0, _full(dtype))
    if values.size == 0:
        return low, high
    least = np.min(values)
    middle = np.median(values)
    most = np.max(values)
    span = f"its values run from {least:.6g} to {most:.6g}"
    if reading.value_range is not None:
        is_fraction = dtype.kind == "f" and 0 < most <= 1.05 and high > 20  # already stretched
        if is_fraction or not low - (high - low) <= middle <= high + 3 * (high - low):
            raise UnreadableImage("outside the value range", f"{span}, not {low:g} to {high:g}")
        return low, high
    # Sensors put 10 to 14 bits into 16, which would be read as nearly black.
    fills_type = dtype.kind == "u" and (most >= high / 4 or most == 0)
    is_fraction = dtype.kind == "f" and least >= -0.05 and most <= 1.05
    if (fills_type or is_fraction) and not is_calibrated:
        return low, high
    raise UnreadableImage(
        NEEDS_RANGE, f"{span}; say what is black and white with `value_range=(LOW, HIGH)`"
    )


def _full(dtype: np.dtype[Any]) -> float:
    return float(np.iinfo(dtype).max) if dtype.kind in "ui" else 1.0


def is_mask(alpha: NDArray[Any]) -> bool:
    """In a map, true alpha only marks the edge of the data; anything else is a measured band."""
    sample = alpha[:: max(1, len(alpha) // 256)]
    return bool(np.mean((sample != 0) & (sample != sample.max())) <= 0.1)


def alpha_is_data() -> UnreadableImage:
    return UnreadableImage(
        "needs a band choice",
        "a band is marked as alpha but looks like data; choose with `bands=(1, 2, 3)` or the like",
    )


def _block_sums(layers: Floats, factor: int) -> Floats:
    if factor > 1:
        for axis in (0, 1):
            layers = np.add.reduceat(layers, np.arange(0, layers.shape[axis], factor), axis=axis)
    return layers
