"""Camera RAW, from the JPEG that the camera put in it. So it reads as that camera's JPEGs do."""

import io
from contextlib import suppress
from typing import IO, Any

from PIL import Image

from scenesig.errors import UnreadableImage
from scenesig.images.decoded import Decoded, Scale
from scenesig.images.decoders import jpeg
from scenesig.images.formats import check_size, codec_from_extra, truncated, unsupported

_ORIENTATIONS = 1, 2, 4, 3, 5, 8, 6, 7  # EXIF's, by LibRaw's `flip`
_LEAST_SHARE = 0.9  # of the sensor's side, where the whole picture is asked for


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    rawpy = codec_from_extra("rawpy", "raw", "camera RAW")
    try:
        with rawpy.RawPy() as raw:
            raw.open_buffer(stream)
            sizes = raw.sizes
            least = scale.least_preview or _LEAST_SHARE * min(sizes.height, sizes.width)
            decoded = _preview(rawpy, raw, scale)
            if decoded is None or min(decoded.size) < least:
                decoded = _developed(raw, scale)
    except rawpy.LibRawFileUnsupportedError as error:
        raise unsupported("a RAW file of a kind that LibRaw does not know") from error
    except rawpy.LibRawIOError as error:
        raise truncated() from error
    decoded.orientation = _ORIENTATIONS[sizes.flip]
    return decoded


def _preview(rawpy: Any, raw: Any, scale: Scale) -> Decoded | None:
    # rawpy raises NotImplementedError for a preview in H.265 or JPEG XL.
    unusable = NotImplementedError, UnreadableImage, OSError, SyntaxError
    with suppress(rawpy.LibRawNonFatalError, *unusable):
        preview = raw.extract_thumb()
        if preview.format == rawpy.ThumbFormat.JPEG:
            return jpeg.decode(io.BytesIO(preview.data), scale)
        return Decoded(Image.fromarray(preview.data.squeeze()), preview.data.shape[:2])
    return None


def _developed(raw: Any, scale: Scale) -> Decoded:
    size = raw.sizes.height, raw.sizes.width
    check_size(*size, bytes_per_pixel=8)
    is_halved = scale.factor(size) > 1
    pixels = raw.postprocess(half_size=is_halved, use_camera_wb=True, user_flip=0)
    return Decoded(Image.fromarray(pixels.squeeze()), size)
