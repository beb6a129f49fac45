"""What a decoder hands over: samples as they are stored, and what the file says of them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from scenesig.images.colour import ADOBE_RGB, ColourSpace
from scenesig.images.samples import Samples

_XMP_ORIENTATION = re.compile(rb"""tiff:Orientation\s*(?:=\s*["']|>)\s*([1-8])""")


class Scale(NamedTuple):
    """How small a picture may be made.

    Attributes
    ----------
    side
        It is halved for as long as its shorter side stays at least this long.
    least_preview
        The shortest side of an embedded preview that can stand in for it.
    """

    side: int | None = None
    least_preview: int | None = None

    def factor(self, size: tuple[int, ...]) -> int:
        """Return the power of two by which a picture of this size is reduced."""
        return 1 << max(0, (min(size) // self.side).bit_length() - 1) if self.side else 1

    def accepts(self, preview: tuple[int, ...], size: tuple[int, ...]) -> bool:
        """Tell whether a preview is large enough, and has the shape of its picture.

        A picture that would not be reduced needs none. Another shape means bars or a crop.
        """
        is_in_range = min(preview) >= (self.least_preview or np.inf) and self.factor(size) > 1
        skew = abs(preview[0] * size[1] - preview[1] * size[0])
        return is_in_range and preview[0] < size[0] and skew <= 2 * max(size)


@dataclass
class Decoded:
    """A picture for display as a Pillow image of 8 bits, or else any samples.

    Attributes
    ----------
    size
        Rows and columns as stored, before any reduction.
    orientation
        The EXIF orientation that is still to be applied.
    applied
        One that the decoder has applied already.
    xmp_orientation
        That of the file's own XMP, which a sidecar may merely repeat.
    is_map
        Whether it is georeferenced.
    """

    content: Image.Image | Samples
    size: tuple[int, int]
    space: ColourSpace | None = None
    orientation: Any = None
    applied: Any = None
    xmp_orientation: int | None = None
    software: Any = None
    is_map: bool = False

    def with_metadata_of(self, image: Image.Image) -> "Decoded":
        """Take in what Pillow has read of the file's profile, EXIF and XMP."""
        info = image.info
        self.space = self.space or info.get("icc_profile")
        self.software = info.get("Software")
        self.xmp_orientation = orientation_in(info.get("xmp") or b"")
        with suppress(Exception):  # a damaged tag must not cost the picture
            tags = Image.Image.getexif(image)  # PNG's own would decode the picture
            self.orientation = tags.get(ExifTags.Base.Orientation)
            self.software = self.software or tags.get(ExifTags.Base.Software)
            # A camera that is set to Adobe RGB embeds no profile, and says so only here.
            is_marked = not self.space and b"R03" in info.get("exif", b"")
            if is_marked and tags.get_ifd(ExifTags.IFD.Interop).get(1) == "R03":
                self.space = ADOBE_RGB
        return self


def from_pillow(image: Image.Image, size: tuple[int, int] | None = None) -> Decoded:
    """Load an image that Pillow has opened."""
    image.load()
    content: Image.Image | Samples = image
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)[..., None]
        if image.mode.startswith("I;16") or image.format in ("PNG", "PPM"):
            values = values.astype(np.uint16)
        content = Samples(values, [0])
        if "transparency" in image.info:
            opacity = np.where(values == image.info["transparency"], 0, 65535).astype(np.uint16)
            content = Samples(np.dstack([values, opacity]), [0], alpha=1)
    return Decoded(content, size or (image.height, image.width)).with_metadata_of(image)


def with_alpha_last(values: NDArray[Any], white: float | None = None) -> Image.Image | Samples:
    """Return the content of a format whose bands are grey or RGB, and perhaps alpha."""
    bands = np.atleast_3d(values)
    count = bands.shape[2]
    colours = [0] if count < 3 else [0, 1, 2]
    return plainest(Samples(bands, colours, count - 1 if count in (2, 4) else None, white=white))


def plainest(samples: Samples) -> Image.Image | Samples:
    """Return ordinary 8-bit samples as a Pillow image, which is reduced many times faster."""
    values = samples.values
    layout = [*(samples.colour_bands or []), *([] if samples.alpha is None else [samples.alpha])]
    is_in_order = samples.colour_bands and layout == list(range(values.shape[2]))
    has_odd_alpha = samples.alpha is not None and (
        samples.georeferenced or samples.is_premultiplied
    )
    if samples.is_bytes() and is_in_order and not (has_odd_alpha or samples.may_have_holes()):
        return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)
    return samples


def orientation_in(xmp: bytes | str) -> int | None:
    """Return the orientation that an XMP packet states."""
    match = _XMP_ORIENTATION.search(xmp.encode(errors="replace") if isinstance(xmp, str) else xmp)
    return int(match[1]) if match else None
