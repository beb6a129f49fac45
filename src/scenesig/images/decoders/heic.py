"""HEIC. A phone's thumbnail decodes a hundred times faster than its picture."""

from typing import IO

from scenesig.images.colour import Codes
from scenesig.images.decoded import Decoded, Scale, from_pillow
from scenesig.images.decoders.headers import open_header
from scenesig.images.formats import check_size


def decode(stream: IO[bytes], scale: Scale) -> Decoded:
    image = open_header(stream, "HEIC")
    size = image.height, image.width
    if scale.least_preview and scale.factor(size) > 1:
        # This takes only a thumbnail of the same shape, crop, rotation and colour space.
        image.draft(None, (scale.least_preview, scale.least_preview))
    check_size(image.height, image.width)
    decoded = from_pillow(image, size)
    decoded.applied = image.info.get("original_orientation")
    if codes := image.info.get("nclx_profile"):
        decoded.space = Codes.of(codes["color_primaries"], codes["transfer_characteristics"])
    return decoded
