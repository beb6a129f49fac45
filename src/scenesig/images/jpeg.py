"""JPEG at a reduced scale, and the kinds of truncation that libjpeg would fill in silently."""

import io
import re
from typing import IO

import numpy as np
from PIL import Image

from scenesig.images.formats import check_size, open_lazily, truncated

_END_OF_IMAGE = b"\xff\xd9"
# The header of the scan that completes a progressive picture's first component: one component,
# numbered 0 or 1 or lettered, up to coefficient 63, down to the last bit.
_LAST_PASS = re.compile(rb"\xff\xda\x00\x08\x01[\x00\x01RCY]..\x3f[\x00\x10]", re.DOTALL)
_LOOKAHEAD = bytes(8)  # the entropy decoder reads this far past the last block


def load_jpeg(image: Image.Image, stream: IO[bytes], factor: int) -> Image.Image:
    """Decode an opened JPEG, reduced by `factor` as far as its DCT allows."""
    resume = stream.tell()
    if image.info.get("progressive"):
        check_size(image.height, image.width)  # all its coefficients are held, whatever the scale
        stream.seek(0)
        if not _LAST_PASS.search(stream.read(), max(0, resume - 16)):
            raise truncated()
    stream.seek(-len(_LOOKAHEAD), io.SEEK_END)
    if stream.read() == _LOOKAHEAD:  # as in a download that was given its full size, then broke off
        stream.seek(0)
        return _decode(_reopen(stream.read().rstrip(b"\0")), factor)
    stream.seek(resume)
    _decode(image, factor)
    # Data that ends early but is closed properly, as recovery tools leave it, decodes as grey.
    corner = np.ravel(image.getpixel((image.width - 1, image.height - 1)) or 0)
    if set(corner.tolist()) <= {127, 128} and not image.info.get("progressive"):
        stream.seek(0)
        _decode(_reopen(stream.read().removesuffix(_END_OF_IMAGE)), 8)
    return image


def _reopen(data: bytes) -> Image.Image:
    return open_lazily(io.BytesIO(data + _LOOKAHEAD), "JPEG")


def _decode(image: Image.Image, factor: int) -> Image.Image:
    image.draft(None, (max(1, image.width // factor), max(1, image.height // factor)))
    check_size(image.height, image.width)
    try:
        image.load()
    except OSError as error:
        if "truncated" in str(error):
            raise truncated() from error
        raise
    return image
