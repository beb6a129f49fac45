"""Which band of one raster is which of another."""

import re

from scenesig.errors import InputError
from scenesig.model.measurement import BandLayout

_NUMBERED = re.compile(r"(?<![a-z])b(?:and)?[ _]?0*(\d+a?)(?![a-z\d])")


def places_in(
    layout: BandLayout, names: tuple[str, ...], raster: str, needed: tuple[int, ...]
) -> list[int]:
    """Return where a layout's `needed` bands are among another raster's, counted from 1."""
    if _are_distinct(layout.names) and _are_distinct(names):
        wanted = [layout.names[band - 1] for band in needed]
        if lacking := [name for name in wanted if name not in names]:
            raise InputError(
                f"{raster} lacks the model's bands {', '.join(lacking)}; it has {', '.join(names)}"
            )
        return [names.index(name) + 1 for name in wanted]
    if len(names) != len(layout.names):
        raise InputError(
            f"the model is for {len(layout.names)} bands and {raster} has {len(names)}, and "
            "they have no names by which to match them; give the same bands in the same order"
        )
    return list(needed)


def band_name(description: str | None, file_stem: str = "") -> str:
    """Return one spelling for ``B04``, ``band 4`` and ``T33_B4_10m``; or else the description."""
    text = (description or "").strip().casefold()
    found = _NUMBERED.findall(text) or _NUMBERED.findall(file_stem.casefold())
    return f"B{found[-1].upper()}" if found else text


def _are_distinct(names: tuple[str, ...]) -> bool:
    return all(names) and len(set(names)) == len(names)
