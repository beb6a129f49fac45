"""One value range for a whole job, fitted where its images need one."""

import logging
from collections.abc import Sequence

import numpy as np

from scenesig.arrays import Doubles
from scenesig.collection.extraction import describe
from scenesig.collection.extractor import Extractor
from scenesig.collection.pictures import map_sources
from scenesig.descriptors import Descriptor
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
    sources: Sequence[Source],
    descriptor: Descriptor,
    reading: Reading,
    extractor: Extractor,
    title: str,
) -> tuple[Batch, Reading]:
    """Describe sources as one batch. If many need a range, fit one on all, and return it too."""
    reading = reading.over(descriptor.reading())

    def described(chosen: Reading) -> Batch:
        batches = describe(sources, descriptor, chosen, extractor, count=len(sources), title=title)
        return Batch.joined(batches, descriptor.width())

    batch = described(reading)
    reasons = [image.problem.reason for image in batch.images if image.problem]
    if reasons.count(NEEDS_RANGE) <= _STRAY_SHARE * len(batch):
        return batch, reading
    value_range = _fit_range(sources, reading, extractor)
    if value_range is None:
        return batch, reading
    fitted = Reading(reading.bands, value_range)
    return described(fitted), fitted


def _fit_range(
    sources: Sequence[Source], reading: Reading, extractor: Extractor
) -> tuple[float, float] | None:
    """Return the range that holds all but the rarest values of the images of high bit depth."""
    samples = map_sources(_sample, sources, reading, extractor, "Fitting the range")
    values = np.concatenate([x for x in samples if not isinstance(x, UnreadableImage)])
    if not values.size:
        return None
    low, high = np.percentile(values, _PERCENTILES).tolist()
    if not low < high:
        raise InputError(f"nearly all of the examples' values are {low:g}; give --range LOW,HIGH")
    log.info("Fitted the range %g,%g.", low, high)
    return low, high


def _sample(source: Source, loading: Loading) -> Doubles:
    return source.sample_values(loading, _PIXELS_PER_IMAGE)
