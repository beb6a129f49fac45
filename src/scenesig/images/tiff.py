"""TIFF beyond plain 8-bit pictures, which Pillow would refuse or silently misread."""

import re
from typing import IO, Any, NamedTuple

import numpy as np
import tifffile
from PIL import Image
from tifffile import EXTRASAMPLE, PHOTOMETRIC

from scenesig.errors import UnreadableImage
from scenesig.images.formats import camera_raw, check_size, open_lazily, truncated
from scenesig.images.samples import Samples, bands_by_role

_MAX_SAMPLE_VALUE = 281
_ORIENTATION = 274
_NODATA = 42113
_GDAL_METADATA = 42112
_GEO_TAGS = (33550, 33922, 34264, 34735)
_MEASURED = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.RGB)
_PILLOW_PIXELS = 80_000_000  # past this its TIFF decoder applies its own pixel guard


class TiffSamples(NamedTuple):
    samples: Samples
    orientation: Any
    profile: bytes | None
    software: str


def read_tiff(stream: IO[bytes]) -> Image.Image | TiffSamples:
    """Return the primary image: opened by Pillow if it is an ordinary picture, else as samples."""
    with tifffile.TiffFile(stream, name="image.tif") as tiff:
        position, page = _primary_page(tiff)
        ends = [sum(piece) for piece in zip(page.dataoffsets, page.databytecounts, strict=False)]
        if max(ends, default=0) > tiff.filehandle.size:
            raise truncated()
        if not _is_ordinary(page):
            tags = page.tags
            return TiffSamples(
                _samples(page), tags.valueof(_ORIENTATION), page.iccprofile, page.software
            )
    stream.seek(0)
    image = open_lazily(stream, "TIFF")
    image.seek(position)
    return image


def _primary_page(tiff: tifffile.TiffFile) -> tuple[int, tifffile.TiffPage]:
    first = tiff.pages.first
    if first.is_dng or first.photometric in (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW):
        raise camera_raw()
    if not first.is_reduced:
        return 0, first
    if first.subifds:  # a preview, with the sensor's data behind it
        raise camera_raw()
    pages = enumerate(page.aspage() for page in tiff.pages)
    return next(((at, page) for at, page in pages if not page.is_reduced), (0, first))


def _is_ordinary(page: tifffile.TiffPage) -> bool:
    decodes_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == 7
    if page.bitspersample == 1 or not (page.photometric in _MEASURED or decodes_to_rgb):
        return True
    return (
        page.dtype == np.uint8
        and page.samplesperpixel == (3 if page.photometric > PHOTOMETRIC.MINISBLACK else 1)
        and _NODATA not in page.tags
        and page.imagelength * page.imagewidth <= _PILLOW_PIXELS
    )


def _samples(page: tifffile.TiffPage) -> Samples:
    if page.dtype is None or page.dtype.kind not in "uif":
        raise UnreadableImage("unsupported format", f"TIFF samples of type {page.dtype}")
    count = page.samplesperpixel
    check_size(page.imagelength * page.imagedepth, page.imagewidth, count * page.dtype.itemsize)
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]
    values = np.moveaxis(planes, 0, -1).reshape(page.imagelength, page.imagewidth, count)
    white = _tagged_white(page)
    if page.photometric == PHOTOMETRIC.MINISWHITE and page.dtype.kind == "u":
        values = page.dtype.type(white or np.iinfo(page.dtype).max) - values

    colours, alpha = bands_by_role(_roles(page))
    nodata = page.tags.valueof(_NODATA)
    return Samples(
        values,
        colours,
        alpha,
        is_premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        white=white,
        nodata=None if nodata is None else float(nodata),
        georeferenced=any(tag in page.tags for tag in _GEO_TAGS),
    )


def _roles(page: tifffile.TiffPage) -> list[str]:
    """Return what each band is: by GDAL's metadata where it says, and else by the TIFF tags."""
    roles = ["undefined"] * page.samplesperpixel
    if page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        roles[:3] = "red", "green", "blue"
    for band, kind in enumerate(page.extrasamples, len(roles) - len(page.extrasamples)):
        roles[band] = "undefined" if kind == EXTRASAMPLE.UNSPECIFIED else "alpha"
    stated = r'name="COLORINTERP" sample="(\d+)"[^>]*>(\w+)<'
    for number, role in re.findall(stated, page.tags.valueof(_GDAL_METADATA, "")):
        roles[int(number)] = role.lower()
    return roles


def _tagged_white(page: tifffile.TiffPage) -> float | None:
    """Return the largest sample value, if a tag says that it is below that of the type."""
    if page.dtype is None or page.dtype.kind != "u":
        return None
    bits = re.search(r'name="NBITS"[^>]*>(\d\d?)<', page.tags.valueof(_GDAL_METADATA, ""))
    white = 2 ** (int(bits[1]) if bits else int(np.max(page.bitspersample))) - 1
    declared = int(np.max(page.tags.valueof(_MAX_SAMPLE_VALUE, white)))
    # Some writers put the brightest pixel there; only 2^n - 1 states a depth.
    if declared > 255 and declared & (declared + 1) == 0:
        white = min(white, declared)
    return float(white) if white < np.iinfo(page.dtype).max else None
