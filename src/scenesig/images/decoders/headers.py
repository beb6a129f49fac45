"""Opening a file with Pillow's class for its format.

`Image.open` would try decoders that we do not want, and apply Pillow's process-wide pixel guard,
which refuses panoramas that can be decoded at an eighth of their size.
"""

import importlib
from contextlib import nullcontext
from typing import IO, Any

from scenesig.images.formats import codec_from_extra
from scenesig.images.pillow_state import without_pixel_guard


def open_header(stream: IO[bytes], name: str) -> Any:
    """Return an image of which no pixel has been decoded yet."""
    if name == "HEIC":
        return codec_from_extra("pillow_heif", "heic", "HEIC").HeifImageFile(stream)
    stem = "WebP" if name == "WEBP" else name.title()
    opener = getattr(importlib.import_module(f"PIL.{stem}ImagePlugin"), f"{stem}ImageFile")
    # Since Pillow 13 their headers apply that guard too. Our own limit is checked before decoding.
    with without_pixel_guard if name in ("JPEG", "WEBP") else nullcontext():
        return opener(stream)
