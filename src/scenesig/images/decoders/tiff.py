"""TIFF and GeoTIFF, through tifffile. Pillow refuses or misreads many valid files."""

from typing import IO, Any

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from scenesig.images.decoded import Decoded, Scale, orientation_in, plainest
from scenesig.images.decoders import gdal_tags, raw
from scenesig.images.decoders.tiff_pages import is_camera_raw, mask_of, overview_of, primary, read
from scenesig.images.formats import unsupported
from scenesig.images.samples import Samples, bands_by_role

_PHOTOMETRIC, _MAX_SAMPLE_VALUE, _ORIENTATION, _XMP = 262, 281, 274, 700
_GEO_TAGS = (33550, 33922, 34264, 34735)
_GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MASK)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    with tifffile.TiffFile(stream, name="image.tif") as tiff:
        if is_camera_raw(tiff):
            stream.seek(0)
            return raw.decode(stream, scale)
        page = primary(tiff)
        values = overview_of(tiff, page, scale)
        content = _content(page, read(page) if values is None else values, mask_of(tiff, page))
        return Decoded(
            content,
            (page.imagelength, page.imagewidth),
            page.iccprofile,
            page.tags.valueof(_ORIENTATION),
            xmp_orientation=orientation_in(bytes(page.tags.valueof(_XMP, b""))),
            software=page.software,
            is_map=_is_placed(page),
        )


def _is_placed(page: tifffile.TiffPage) -> bool:
    return any(tag in page.tags for tag in _GEO_TAGS)


def _content(
    page: tifffile.TiffPage, values: NDArray[Any], mask: NDArray[Any] | None
) -> Image.Image | Samples:
    model = page.tags.valueof(_PHOTOMETRIC, page.photometric)
    size = values.shape[1], values.shape[0]
    white = _tagged_white(page)
    if values.dtype == bool:
        values, white = values.view(np.uint8), 1.0
    if model == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        return Image.fromarray(palette.astype(np.uint8)[values[..., 0]])
    if model == PHOTOMETRIC.SEPARATED and values.dtype.kind == "u" and values.shape[2] >= 4:
        inks = (values[..., :4] >> 8 * (values.itemsize - 1)).astype(np.uint8)
        return Image.frombytes("CMYK", size, inks.tobytes())
    is_converted = page.compression in _JPEG and page.planarconfig == 1
    modes = {PHOTOMETRIC.CIELAB: "LAB"} | ({} if is_converted else {PHOTOMETRIC.YCBCR: "YCbCr"})
    if model in modes and values.dtype == np.uint8:
        return Image.frombytes(modes[model], size, values[..., :3].tobytes())
    if model in modes or model not in (*_GREY, PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        raise unsupported(f"TIFF in {getattr(model, 'name', model)} at {page.bitspersample} bits")

    if model == PHOTOMETRIC.MINISWHITE:
        values = values.copy()
        top = white or (np.iinfo(values.dtype).max if values.dtype.kind in "ui" else 1)
        values[..., 0] = values.dtype.type(top) - values[..., 0]
    if white == 1 and values.shape[2] == 1:
        values, white = values * np.uint8(255), None
    samples = Samples(
        values,
        *bands_by_role(_roles(page, model)),
        is_premultiplied=EXTRASAMPLE.ASSOCALPHA in page.extrasamples,
        white=white,
        nodata=gdal_tags.nodata(page),
        georeferenced=_is_placed(page),
        calibration=gdal_tags.calibration(page),
    )
    return plainest(samples if mask is None else samples.with_mask(mask))


def _roles(page: tifffile.TiffPage, model: PHOTOMETRIC) -> list[str]:
    """Return what each band is: by GDAL's metadata where it says, and else by the TIFF tags."""
    roles = ["undefined"] * page.samplesperpixel
    if model in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR):
        roles[:3] = "red", "green", "blue"
    for band, kind in enumerate(page.extrasamples, len(roles) - len(page.extrasamples)):
        roles[band] = "undefined" if kind == EXTRASAMPLE.UNSPECIFIED else "alpha"
    for band, role in gdal_tags.by_band(page, "COLORINTERP").items():
        roles[band] = role.lower()
    return roles


def _tagged_white(page: tifffile.TiffPage) -> float | None:
    """Return the largest sample value, if a tag says that it is below that of the type."""
    if page.dtype is None or page.dtype.kind != "u":
        return None
    bits = gdal_tags.by_band(page, "NBITS").get(0, np.max(page.bitspersample))
    white = 2 ** int(bits) - 1
    declared = int(np.max(page.tags.valueof(_MAX_SAMPLE_VALUE, white)))
    # Some writers put the brightest pixel there; only 2^n - 1 states a depth.
    if declared > 255 and declared & (declared + 1) == 0:
        white = min(white, declared)
    return float(white) if white < np.iinfo(page.dtype).max else None
