"""One stretch for a whole job, fitted on its examples."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from scenesig.collection.workers import each_within
from scenesig.errors import InputError, UnreadableImage
from scenesig.images.options import Reading
from scenesig.images.reader import deep_values

log = logging.getLogger(__name__)

_PIXELS_PER_FILE = 1024
_PERCENTILES = (0.5, 99.5)


def sample_files(
    paths: Sequence[str], reading: Reading, time_limit: float | None = None
) -> list[NDArray[np.float64]]:
    """Return some values of each deep file; none of an 8-bit or an unreadable one."""
    samples = [np.empty(0)] * len(paths)
    for position, path in each_within(time_limit, enumerate(paths)):
        with suppress(UnreadableImage):  # it is reported when it is described
            samples[position] = deep_values(path, reading, _PIXELS_PER_FILE)
    return samples


def fit_stretch(samples: Sequence[NDArray[np.float64]], reading: Reading) -> Reading:
    """Return `reading` with the range that holds all but the rarest of these values."""
    low, high = np.percentile(np.concatenate(samples), _PERCENTILES)
    if not low < high:
        raise InputError(f"nearly all of the examples' values are {low:g}; give --range LOW,HIGH")
    log.info("Fitted the range %g,%g on the examples.", low, high)
    return Reading(reading.bands, (float(low), float(high)))
