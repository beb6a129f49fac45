"""One value range for a whole job, fitted where its images need one."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from scenesig.arrays import Doubles
from scenesig.collection.describer import Describer
from scenesig.collection.pictures import map_sources
from scenesig.descriptors.batch import Batch
from scenesig.errors import InputError, UnreadableImage
from scenesig.images.options import Reading
from scenesig.images.samples import NEEDS_RANGE
from scenesig.images.sources import Loading, Source

log = logging.getLogger(__name__)

_PIXELS_PER_IMAGE = 1024
_STRAY_SHARE = 0.05  # a few dark photos must not set white for all others
_PERCENTILES = (0.5, 99.5)


def describe_fitting_range(
    sources: Sequence[Source], describer: Describer, title: str
) -> tuple[Batch, Reading]:
    """Describe sources as one batch. If many need a range, fit one on all, and return it too."""
    reading = describer.reading.over(describer.descriptor.reading())
    batch = describer.joined(describer.sources(sources, title))
    reasons = [image.problem.reason for image in batch.images if image.problem]
    if reasons.count(NEEDS_RANGE) <= _STRAY_SHARE * len(batch):
        return batch, reading
    samples = map_sources(_sample, sources, reading, describer.extractor, "Fitting the range")
    value_range = _fit_range(samples)
    if value_range is None:
        return batch, reading
    fitted = replace(describer, reading=Reading(reading.bands, value_range))
    return fitted.joined(fitted.sources(sources, title)), fitted.reading


def _fit_range(samples: Iterable[Doubles | UnreadableImage]) -> tuple[float, float] | None:
    """Return the range that holds all but the rarest values of the images of high bit depth."""
    values = np.concatenate([x for x in samples if not isinstance(x, UnreadableImage)])
    if not values.size:
        return None
    low, high = np.percentile(values, _PERCENTILES).tolist()
    if not low < high:
        raise InputError(
            f"nearly all of the examples' values are {low:g}; give `value_range=(LOW, HIGH)`"
        )
    log.info("Fitted the range %g,%g.", low, high)
    return low, high


def _sample(source: Source, loading: Loading) -> Doubles:
    return source.sample_values(loading, _PIXELS_PER_IMAGE)
