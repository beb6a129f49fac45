"""What kind of file this is, by its first bytes, and opening it within our own limits."""

import importlib
import os
import re
from typing import IO, Any

from PIL import Image

from scenesig.errors import ScenesigError, UnreadableImage, import_extra
from scenesig.images.picture import WORKING_SIDE

MAX_PIXELS = 250_000_000
MAX_ELONGATION = 256
HEAD_BYTES = 64

# Only these decoders ever see a file. Pillow has more, some of which start other programs.
_SIGNATURES = {
    "JPEG": rb"\xff\xd8\xff",
    "PNG": rb"\x89PNG\r\n\x1a\n",
    "RAW": rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|....ftypcrx |II\x1a\0\0\0HEAP|FOVb",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "WEBP": rb"RIFF....WEBP",
    "AVIF": rb"....ftyp(....){0,8}avi[fs]",
    "HEIC": rb"....ftyp(hei[cxms]|hev[cxms]|m[is]f1)",
    "GIF": rb"GIF8[79]a",
    "BMP": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "JPEG2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "PPM": rb"P[1-6]\s+[#\d]",
    "PSD": rb"8BPS\0\x01",
}
# Pillow's class for a format is `NameImageFile`, in the module `NameImagePlugin`.
_PLUGINS = {"JPEG2000": "Jpeg2K", "WEBP": "WebP"}

IMAGE_ENDINGS = frozenset(
    """.jpg .jpeg .jpe .jfif .mpo .png .tif .tiff .webp .avif .heic .heif .hif .gif .bmp .jp2 .j2k
    .ppm .pgm .pbm .pnm .psd .jxl .tga .pcx .exr""".split()
)
RAW_ENDINGS = frozenset(
    """.3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf
    .raw .rw2 .rwl .sr2 .srf .srw .x3f""".split()
)


def is_named_raw(path: str) -> bool:
    """Tell camera RAW by its ending, as many makers' files start like any TIFF."""
    return os.path.splitext(path)[1].lower() in RAW_ENDINGS


def camera_raw() -> UnreadableImage:
    """Return the refusal for undeveloped sensor data, whose preview is not the picture."""
    return UnreadableImage("camera RAW", "export it as JPEG or TIFF first")


def out_of_memory() -> UnreadableImage:
    return UnreadableImage("too large", "there is not enough memory for it")


def truncated() -> UnreadableImage:
    return UnreadableImage("truncated file", "the picture's data ends early")


def format_of(head: bytes) -> str | None:
    """Name the format of a file that starts with these bytes."""
    return next((name for name, magic in _SIGNATURES.items() if re.match(magic, head, re.S)), None)


def open_lazily(stream: IO[bytes], name: str) -> Image.Image:
    """Read the header only.

    `Image.open` would apply Pillow's process-wide pixel guard, which refuses panoramas that can
    be decoded at an eighth of their size; `check_size` is the guard here.
    """
    image: Image.Image = _image_class(name)(stream)
    return image


def _image_class(name: str) -> Any:
    if name == "HEIC":
        try:
            return import_extra("pillow_heif", "heic", "HEIC").HeifImageFile
        except ScenesigError as error:
            raise UnreadableImage("missing codec", str(error)) from error
    stem = _PLUGINS.get(name, name.title())
    return getattr(importlib.import_module(f"PIL.{stem}ImagePlugin"), f"{stem}ImageFile")


def check_size(rows: int, columns: int, bytes_per_pixel: int = 4) -> None:
    """Refuse, before decoding, what would need more memory than `MAX_PIXELS` colour pixels."""
    allowed = MAX_PIXELS * 4 // max(4, bytes_per_pixel)
    if rows * columns > allowed:
        raise UnreadableImage(
            "too large", f"{columns:,} x {rows:,} pixels; the limit is {allowed:,} once decoded"
        )
    if rows * columns == 0:
        raise UnreadableImage("damaged file", "it has no pixels")
    # A picture is reduced only as far as its shorter side allows, so a strip would stay huge.
    longest = MAX_ELONGATION * max(min(rows, columns), WORKING_SIDE)
    if max(rows, columns) > longest:
        raise UnreadableImage(
            "too long and thin", f"{columns:,} x {rows:,} pixels; the limit is {longest:,} long"
        )
