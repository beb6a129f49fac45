"""Inpainting nodata pixels by reflection."""

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats

_MIRRORINGS = 4


def filled(pixels: Floats, is_hole: NDArray[np.bool_]) -> Floats:
    """Mirror the picture into its holes, at their nearest edge.

    That leaves no false ridge, and it keeps the texture: a smooth fill looks like sand or water.
    """
    if not is_hole.any():
        return pixels
    from scipy.ndimage import distance_transform_edt

    pixels = pixels.copy()
    is_hole = is_hole.copy()
    last = np.array(is_hole.shape)[:, None] - 1
    for remaining in reversed(range(_MIRRORINGS + 1)):
        places = np.array(np.nonzero(is_hole))
        if not places.size:
            break
        nearest = distance_transform_edt(is_hole, return_distances=False, return_indices=True)
        sources = nearest[:, is_hole]
        if remaining:
            sources = (last - abs(last - abs(2 * sources - places))).clip(0, last)
        is_known = ~is_hole[*sources]
        pixels[*places[:, is_known]] = pixels[*sources[:, is_known]]
        is_hole[*places[:, is_known]] = False
    return pixels
