"""The features of every image of a collection."""

from collections.abc import Iterator

from scenesig.arrays import Floats
from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.batch import Batch
from scenesig.descriptors.spec import DEFAULT
from scenesig.files.paths import Paths
from scenesig.images.options import AS_STORED, Reading


def extract(
    paths: Paths,
    descriptor: str | Descriptor = DEFAULT,
    *,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Iterator[tuple[str, Floats]]:
    """Yield the path and the features of each image that can be read.

    Examples
    --------
    >>> from scenesig.workflows import extract
    >>> features = dict(extract("photos", "colour"))
    >>> len(features), next(iter(features.values())).shape
    (20, (91,))
    """
    descriptor = as_descriptor(descriptor)
    with extractor_or_new(extractor) as extractor:
        batches = Describer(descriptor, reading, extractor).files(extractor.files_in(paths))
        for batch in map(Batch.readable, batches):
            yield from zip((image.key for image in batch.images), batch.features, strict=True)
