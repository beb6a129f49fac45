"""What GDAL writes into a TIFF's tags, read as GDAL reads it."""

import math
import re
from contextlib import suppress

import numpy as np
import tifffile

from scenesig.arrays import Doubles

_METADATA, _NODATA = 42112, 42113


def by_band(page: tifffile.TiffPage, name: str) -> dict[int, str]:
    """Return an item of the metadata for each band that has it, counted from 0."""
    items = re.findall(f'<Item name="{name}"([^>]*)>([^<]+)<', page.tags.valueof(_METADATA, ""))
    bands = (re.search(r'sample="(\d+)"', attributes) for attributes, _ in items)
    return {int(x[1]) if x else 0: text for x, (_, text) in zip(bands, items, strict=True)}


def nodata(page: tifffile.TiffPage) -> float | None:
    """Some writers follow their locale, and Microsoft's C library has its own infinity."""
    text = str(page.tags.valueof(_NODATA)).replace(",", ".")
    with suppress(ValueError):
        return math.nan if "#" in text else float(text)
    return None


def calibration(page: tifffile.TiffPage) -> Doubles | None:
    """Return each band's scale and offset, unless they change nothing."""
    usual = np.repeat([[1.0], [0.0]], page.samplesperpixel, axis=1)
    stated = usual.copy()
    for row, name in enumerate(["SCALE", "OFFSET"]):
        for band, text in by_band(page, name).items():
            stated[row, band] = float(text)
    return None if np.array_equal(stated, usual) else stated
