"""The unlabelled sample of a collection: how it is drawn, and what could not be learnt from it."""

import hashlib
import heapq
import logging
import os
from collections.abc import Sequence

from scenesig.arrays import Floats
from scenesig.descriptors.batch import Batch
from scenesig.learning.head import Head
from scenesig.learning.open_set.fitting import SAMPLE_SIZE

log = logging.getLogger(__name__)

PROBE_SIZE = 300
"""So many images show whether a collection is like the one that a model has seen."""


def draw_sample(files: Sequence[str], size: int | None = None) -> list[str]:
    """Return a bottom-k sample of the files in their order, by a hash of their names.

    So the draw needs no file to be read, stays when the collection is moved, and changes little
    when it grows.
    """
    size = min(size or SAMPLE_SIZE, SAMPLE_SIZE)
    if len(files) <= size:
        return list(files)

    def lot(path: str) -> bytes:
        folder, name = os.path.split(os.path.abspath(path))
        return hashlib.sha256(os.fsencode(f"{os.path.basename(folder)}/{name}")).digest()

    drawn = set(heapq.nsmallest(size, files, key=lot))
    return [path for path in files if path in drawn]


def sample_features(batch: Batch, size: int | None = None) -> Floats:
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
    drawn = set(draw_sample(list(dict.fromkeys(names)), size))
    rows = {
        digests[row]: row
        for row, image in enumerate(batch.images)
        if names[row] in drawn and not (image.problem or image.caveat)
    }
    return batch.features[[row for _, row in sorted(rows.items())]]


def must_learn(head: Head, batch: Batch) -> bool:
    """Tell whether a head has seen no collection, or one unlike these images, and warn of that."""
    if head.open_set is None:
        return True
    is_unlike = head.is_unlike(sample_features(batch, PROBE_SIZE))
    if is_unlike:
        log.warning(
            "These images are unlike the collection that the model has seen, so it sets that aside "
            "and learns from them. Examples from among them would teach it more"
        )
    return is_unlike


def warn_of_limits(head: Head, descriptor: str) -> None:
    """Say what a head could not learn from a collection, and the way out."""
    if head.open_set is None:
        log.warning(
            "There are too few images to learn what is in no category, so only those very like an "
            "example are ok. Give more images, or a model that classify saved after a larger run. "
            "If every image is in a category, use `exhaustive=True`"
        )
    if scarce := [x for x in head.scarce() if x not in head.indistinct()]:
        log.warning(
            "Few or no images were found for %s. If there should be more, confirm the right ones "
            "among its unsure rows: examples from the collection itself teach most",
            ", ".join(map(str, scarce)),
        )
    if indistinct := head.indistinct():
        log.warning(
            "%s cannot be told from the rest of the images, so no such tag is given. %s more "
            "examples, and put some of the images that are taken for it in a category called none",
            ", ".join(map(str, indistinct)),
            "Give" if "dinov2" in descriptor else "Use the default descriptor, or give",
        )
