"""A collection's sample as a model learns from it, and what it could not learn there."""

import hashlib
import logging

from scenesig.arrays import Floats
from scenesig.descriptors.batch import Batch
from scenesig.learning.background import SAMPLE_SIZE
from scenesig.learning.head import Head

log = logging.getLogger(__name__)


def sample_features(batch: Batch) -> Floats:
    """Return at most `SAMPLE_SIZE` different, usable pictures, whatever their names and order."""
    rows = {
        image.digest or hashlib.sha256(batch.features[row].tobytes()).digest(): row
        for row, image in enumerate(batch.images)
        if not (image.problem or image.caveat)
    }
    return batch.features[[rows[digest] for digest in sorted(rows)[:SAMPLE_SIZE]]]


def warn_of_limits(head: Head, descriptor: str) -> None:
    """Say what a head could not learn from a collection, and the way out."""
    if head.background is None:
        log.warning(
            "There are too few images to learn what is in no category, so only those very like an "
            "example are ok. Give more images, or a model that classify saved after a larger run. "
            "If every image is in a category, use --exhaustive (exhaustive=True in Python)"
        )
    elif indistinct := head.indistinct():
        log.warning(
            "%s cannot be told from the rest of the images, so no such tag is given. %s more "
            "examples, and put some of the images that are taken for it in a category called none",
            ", ".join(map(str, indistinct)),
            "Give" if "mobilenet" in descriptor else "Use --descriptor scene+mobilenet, or give",
        )
