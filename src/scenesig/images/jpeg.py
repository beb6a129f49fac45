"""JPEG at a reduced scale, and the kinds of truncation that libjpeg would fill in silently."""

import io
from typing import IO

import numpy as np
from PIL import Image

from scenesig.errors import UnreadableImage
from scenesig.images.formats import check_size, open_lazily

_END_OF_IMAGE = b"\xff\xd9"
_LOOKAHEAD = bytes(8)  # the entropy decoder reads this far past the last block


def load_jpeg(image: Image.Image, stream: IO[bytes], factor: int) -> Image.Image:
    """Decode an opened JPEG, reduced by `factor` as far as its DCT allows."""
    if image.info.get("progressive"):  # all of its coefficients are held, whatever the scale
        check_size(image.height, image.width)
    resume = stream.tell()
    stream.seek(-len(_LOOKAHEAD), io.SEEK_END)
    if stream.read() == _LOOKAHEAD:  # as in a download that was given its full size, then broke off
        stream.seek(0)
        return _decode(_reopen(stream.read().rstrip(b"\0")), factor)
    stream.seek(resume)
    _decode(image, factor)
    # Data that ends early but is closed properly, as recovery tools leave it, decodes as grey.
    corner = np.array(image.getpixel((image.width - 1, image.height - 1)))
    if np.all(np.isin(corner, (127, 128))) and not image.info.get("progressive"):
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
            raise UnreadableImage("truncated file", "the picture's data ends early") from error
        raise
    return image
