"""Measurements rather than display values: bands, a stretch, and holes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats
from scenesig.errors import UnreadableImage
from scenesig.images.colour import BACKGROUND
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

    def chosen_bands(self, reading: Reading) -> list[int]:
        """Return the positions of the one or three bands to show."""
        count = self.values.shape[2]
        if reading.bands is None:
            if self.colour_bands is None:
                raise UnreadableImage(
                    "needs a band choice", f"it has {count} bands; name one or three with --bands"
                )
            return self.colour_bands
        if max(reading.bands) > count:
            raise UnreadableImage("no such band", f"it has {count}, and no {max(reading.bands)}")
        return [band - 1 for band in reading.bands]

    def present(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        """Tell which pixels of some of these values hold data."""
        present: NDArray[np.bool_] = np.isfinite(values).all(axis=-1)
        if self.nodata is not None:
            # One band of an 8-bit pixel meets the nodata value by chance; -9999 does not.
            matches = values == self.nodata
            present &= ~(matches.all(axis=-1) if self.nodata in (0, 255) else matches.any(axis=-1))
        return present

    def valid_values(self, reading: Reading, most: int) -> NDArray[np.float64]:
        """Return about `most` evenly spread pixels' values, without the missing ones."""
        step = max(1, int(np.sqrt(self.values.shape[0] * self.values.shape[1] / most)))
        pixels = self.values[::step, ::step]
        values = pixels[..., self.chosen_bands(reading)]
        present = self.present(values)
        if self.georeferenced and self.alpha is not None and reading.bands is None:
            present &= pixels[..., self.alpha] > 0
        return np.asarray(values[present], np.float64).ravel()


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
    is_plain = alpha is None and samples.nodata is None and samples.white is None
    if samples.values.dtype == np.uint8 and is_plain and factor == 1:
        return samples.values[..., bands if len(bands) == 3 else bands[0]]

    rows, columns = samples.values.shape[:2]
    step = factor * max(1, _STRIP_PIXELS // (columns * factor))
    sums = []
    for top in range(0, rows, step):
        strip = samples.values[top : top + step]
        values = strip[..., bands]
        present = samples.present(values)
        with np.errstate(over="ignore"):
            shown = (np.where(present[..., None], values, low) - low) / (high - low)
        shown = np.clip(shown, 0, 1).astype(np.float32)
        if alpha is not None and samples.georeferenced:
            present &= strip[..., alpha] > 0
        elif alpha is not None:
            opacity = strip[..., [alpha]] / np.float32(samples.white or _full(strip.dtype))
            shown = shown if samples.is_premultiplied else shown * opacity
            shown = np.clip(shown + (1 - opacity) * (BACKGROUND / 255), 0, 1)
        layers = np.dstack([shown * present[..., None], present, np.ones_like(present)])
        sums.append(_block_sums(layers.astype(np.float32, copy=False), factor))

    total = np.concatenate(sums)
    share = total[..., -2].sum(dtype=float) / total[..., -1].sum(dtype=float)
    if share < 0.5:
        raise UnreadableImage(MOSTLY_EMPTY, f"{1 - share:.0%} of it is nodata")
    pixels = np.clip(_fill(total[..., :-2], total[..., -2:-1]), 0, 1)
    return pixels[..., 0] if len(bands) == 1 else pixels


def stretch_of(samples: Samples, reading: Reading) -> tuple[float, float]:
    """Return the values for black and white. They never come from this file's own content."""
    dtype = samples.values.dtype
    if dtype == np.uint8:
        return 0.0, samples.white or 255.0
    if reading.value_range is None and samples.white is not None:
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
    if fills_type or (dtype.kind == "f" and least >= -0.05 and most <= 1.05):
        return low, high
    raise UnreadableImage(NEEDS_RANGE, f"{span}; say what is black and white with --range LOW,HIGH")


def _full(dtype: np.dtype[Any]) -> float:
    return float(np.iinfo(dtype).max) if dtype.kind in "ui" else 1.0


def is_mask(alpha: NDArray[Any]) -> bool:
    """In a map, true alpha only marks the edge of the data; anything else is a measured band."""
    sample = alpha[:: max(1, len(alpha) // 256)]
    return bool(np.mean((sample != 0) & (sample != sample.max())) <= 0.1)


def alpha_is_data() -> UnreadableImage:
    return UnreadableImage(
        "needs a band choice",
        "a band is marked as alpha but looks like data; choose with --bands, such as 1,2,3",
    )


def _block_sums(layers: Floats, factor: int) -> Floats:
    if factor > 1:
        for axis in (0, 1):
            layers = np.add.reduceat(layers, np.arange(0, layers.shape[axis], factor), axis=axis)
    return layers


def _fill(sums: Floats, counts: Floats) -> Floats:
    """Return the means, with holes filled from ever coarser copies so that they leave no edge."""
    means = np.divide(sums, np.maximum(counts, 1), dtype=np.float32)
    if counts.all():
        return means
    from scipy.ndimage import uniform_filter

    coarse = _fill(_block_sums(sums, 2), _block_sums(counts, 2))
    guess = coarse.repeat(2, axis=0).repeat(2, axis=1)[: sums.shape[0], : sums.shape[1]]
    for _ in range(4):
        guess = uniform_filter(np.where(counts > 0, means, guess), (3, 3, 1), mode="nearest")
    return np.where(counts > 0, means, guess)
