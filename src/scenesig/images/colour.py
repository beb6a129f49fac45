"""From any colour space to sRGB."""

import io
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from scenesig.arrays import Doubles, Floats

BACKGROUND = 255
"""Transparent pixels are shown on white."""

Primaries: TypeAlias = tuple[float, ...]  # x and y of red, green and blue

_SRGB: Primaries = 0.64, 0.33, 0.3, 0.6, 0.15, 0.06
_P3: Primaries = 0.68, 0.32, 0.265, 0.69, 0.15, 0.06
_BT2020: Primaries = 0.708, 0.292, 0.17, 0.797, 0.131, 0.046
_D65 = 0.3127, 0.329
# The code points of ITU-T H.273. Viewers show video's own curves as sRGB.
_PRIMARIES = {9: _BT2020, 11: _P3, 12: _P3}
_CURVES: dict[int, str | float] = {4: 2.2, 5: 2.8, 8: 1.0, 16: "pq", 17: 2.6, 18: "hlg"}
_HDR_WHITE_NITS = 203  # ITU-R BT.2408
_PROBE_LEVELS = np.arange(0, 256, 51, dtype=np.uint8)


class Codes(NamedTuple):
    """A colour space that a file names, rather than embeds. A number for the curve is a gamma."""

    primaries: Primaries = _SRGB
    curve: str | float = "srgb"

    @classmethod
    def of(cls, primaries: int, transfer: int) -> "Codes":
        """Look up the code points that HEIC, AVIF, PNG and JPEG XL use."""
        return cls(_PRIMARIES.get(primaries, _SRGB), _CURVES.get(transfer, "srgb"))


ColourSpace: TypeAlias = bytes | Codes  # bytes are an ICC profile

ADOBE_RGB = Codes((0.64, 0.33, 0.21, 0.71, 0.15, 0.06), 563 / 256)


def flatten(image: Image.Image) -> Image.Image:
    """Expand palettes and single bits, and composite transparency, so that averaging is valid."""
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        layer = image.convert("LA" if grey else "RGBA")
        flat = Image.new("L" if grey else "RGB", image.size, (BACKGROUND,) * (1 if grey else 3))
        flat.paste(layer, mask=layer)
        return flat
    if image.mode in ("L", "RGB", "CMYK"):
        return image
    return image.convert("L" if grey else "RGB")


def image_to_srgb(image: Image.Image, space: ColourSpace | None) -> NDArray[Any]:
    """Return the pixels of a flattened image. A profile that cannot be used is ignored."""
    if isinstance(space, bytes) and (transform := _transform(space, image.mode)):
        return np.asarray(transform.apply(image))
    pixels = np.asarray(image.convert("RGB") if image.mode == "CMYK" else image)
    if isinstance(space, Codes) and space != Codes():
        return _from_codes(pixels / np.float32(255), space)
    return pixels


def floats_to_srgb(pixels: Floats, space: ColourSpace | None) -> Floats:
    """Convert grey or RGB in 0 to 1, without first rounding the shadows of a linear file."""
    if isinstance(space, Codes) and space != Codes():
        return _from_codes(pixels, space)
    if isinstance(space, bytes) and _transform(space, "RGB" if pixels.ndim == 3 else "L"):
        import imagecodecs

        words = np.rint(pixels * 65535).astype(np.uint16)
        converted = imagecodecs.cms_transform(
            words,
            space,
            imagecodecs.cms_profile("srgb"),
            colorspace="rgb" if pixels.ndim == 3 else "gray",
            outcolorspace="rgb",
            intent=imagecodecs.CMS.INTENT.RELATIVE_COLORIMETRIC,
            flags=imagecodecs.CMS.FLAGS.BLACKPOINTCOMPENSATION | imagecodecs.CMS.FLAGS.NOOPTIMIZE,
        )
        return np.asarray(converted / np.float32(65535), np.float32)
    return pixels


@lru_cache(maxsize=16)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    """Return nothing for a profile that is damaged, for another mode, or sRGB by any name."""
    try:
        transform = ImageCms.buildTransform(
            ImageCms.ImageCmsProfile(io.BytesIO(profile)),
            ImageCms.createProfile("sRGB"),
            mode,
            "RGB",
            ImageCms.Intent.RELATIVE_COLORIMETRIC,
            flags=ImageCms.Flags.BLACKPOINTCOMPENSATION,
        )
    except (OSError, ValueError, ImageCms.PyCMSError):
        return None
    if mode == "RGB":
        probe = np.stack(np.meshgrid(*[_PROBE_LEVELS] * 3), axis=-1).reshape(1, -1, 3)
        if abs(np.asarray(transform.apply(Image.fromarray(probe)), int) - probe).max() <= 2:
            return None
    return transform


def _from_codes(values: Floats, codes: Codes) -> Floats:
    light = _light(values, codes.curve)
    if light.ndim == 3 and codes.primaries != _SRGB:
        matrix = np.linalg.solve(_to_xyz(_SRGB), _to_xyz(codes.primaries))
        light = light @ matrix.T.astype(np.float32)
    light = light.clip(0, 1)
    return np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)


def _light(values: Floats, curve: str | float) -> Floats:
    """Return linear light, in which the white of an ordinary photo is 1."""
    if not isinstance(curve, str):
        return np.asarray(values**curve)
    if curve == "srgb":
        return np.where(values <= 0.04045, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)
    if curve == "pq":
        root = values ** (1 / 78.84375)
        nits = 10_000 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** 6.277395
    else:  # hybrid log-gamma, on its reference display of 1,000 nits
        highlights = (np.exp((values - 0.55991073) / 0.17883277) + 0.28466892) / 12
        scene = np.where(values <= 0.5, values**2 / 3, highlights)
        weights = _to_xyz(_BT2020)[1].astype(np.float32)
        luminance = (scene @ weights)[..., None] if scene.ndim == 3 else scene
        nits = 1000 * luminance**0.2 * scene
    return np.asarray(nits / _HDR_WHITE_NITS)


def _to_xyz(primaries: Primaries) -> Doubles:
    x, y = np.reshape([*primaries, *_D65], (4, 2)).T
    columns = np.array([x / y, np.ones(4), (1 - x - y) / y])
    matrix: Doubles = columns[:, :3] * np.linalg.solve(columns[:, :3], columns[:, 3])
    return matrix
