"""The unlabelled sample of a collection: how it is drawn, and what could not be learnt from it."""

import hashlib
import heapq
import logging
import os
from collections.abc import Sequence

from scenesig.arrays import Floats
from scenesig.descriptors.batch import Batch
from scenesig.learning.head import Head
from scenesig.learning.positive_unlabelled import SAMPLE_SIZE

log = logging.getLogger(__name__)


def draw_sample(files: Sequence[str]) -> list[str]:
    """Return a bottom-k sample of the files in their order, by a hash of their names.

    So the draw needs no file to be read, stays when the collection is moved, and changes little
    when it grows.
    """
    if len(files) <= SAMPLE_SIZE:
        return list(files)

    def lot(path: str) -> bytes:
        folder, name = os.path.split(os.path.abspath(path))
        return hashlib.sha256(os.fsencode(f"{os.path.basename(folder)}/{name}")).digest()

    drawn = set(heapq.nsmallest(SAMPLE_SIZE, files, key=lot))
    return [path for path in files if path in drawn]


def sample_features(batch: Batch) -> Floats:
    """Return those of `draw_sample`'s images that are usable, each picture once.

    An image that is not a file goes by a digest of its features, so the order never matters.
    """
    digests = [
        image.digest or hashlib.sha256(features.tobytes()).digest()
        for image, features in zip(batch.images, batch.features, strict=True)
    ]
    names = [
        x.key if x.digest else f"/{y.hex()}" for x, y in zip(batch.images, digests, strict=True)
    ]
    drawn = set(draw_sample(list(dict.fromkeys(names))))
    rows = {
        digests[row]: row
        for row, image in enumerate(batch.images)
        if names[row] in drawn and not (image.problem or image.caveat)
    }
    return batch.features[[row for _, row in sorted(rows.items())]]


def warn_of_limits(head: Head, descriptor: str) -> None:
    """Say what a head could not learn from a collection, and the way out."""
    if head.open_set is None:
        log.warning(
            "There are too few images to learn what is in no category, so only those very like an "
            "example are ok. Give more images, or a model that classify saved after a larger run. "
            "If every image is in a category, use `exhaustive=True`"
        )
    elif indistinct := head.indistinct():
        log.warning(
            "%s cannot be told from the rest of the images, so no such tag is given. %s more "
            "examples, and put some of the images that are taken for it in a category called none",
            ", ".join(map(str, indistinct)),
            "Give" if "dinov2" in descriptor else "Use the default descriptor, or give",
        )
