"""Which sidecar belongs to which photo: ``photo.jpg.xmp``, or Adobe's ``photo.xmp`` for a RAW."""

import os

from scenesig.images.formats import RAW_ENDINGS, is_named_raw

# Adobe keeps a DNG's metadata inside it.
_PROPRIETARY = [x for ending in sorted(RAW_ENDINGS - {".dng"}) for x in (ending, ending.upper())]


def usual_sidecar(photo: str) -> str:
    return f"{photo}.xmp"


def adobe_sidecar(photo: str) -> str | None:
    """Return the one that Lightroom and Capture One read for a photo, if they read any."""
    if not is_named_raw(photo):
        return None
    stem = os.path.splitext(photo)[0]
    sidecar = next(filter(os.path.lexists, [f"{stem}.xmp", f"{stem}.XMP"]), f"{stem}.xmp")
    owner = photo_of(sidecar)
    return sidecar if os.path.exists(owner) and os.path.samefile(owner, photo) else None


def photo_of(sidecar: str) -> str:
    """Return the path of a sidecar's photo, which may be gone."""
    stem = os.path.splitext(sidecar)[0]
    if os.path.isfile(stem):
        return stem
    return next(filter(os.path.isfile, (stem + ending for ending in _PROPRIETARY)), stem)


def has_sidecar(path: str) -> bool:
    """Tell whether a file has one under any name."""
    stems = path, os.path.splitext(path)[0]
    return any(os.path.lexists(x + ending) for x in stems for ending in (".xmp", ".XMP"))
