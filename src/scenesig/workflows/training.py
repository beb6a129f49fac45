"""A model from folders of examples, or from label tables."""

from scenesig.collection import Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.images.options import AS_STORED, Reading
from scenesig.learning.head import check_learner
from scenesig.model.examples import describe_example_files
from scenesig.model.training import Training
from scenesig.paths import Paths


def train(
    examples: Paths,
    descriptor: str | Descriptor = DEFAULT,
    *,
    classifier: str = "default",
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Training:
    """Learn from folders with a folder per category, or from label tables.

    Of a results table, only the rows that a person decided count. An example that cannot be read
    is skipped, and noted in the extractor's statistics.
    """
    descriptor = as_descriptor(descriptor)
    check_learner(classifier)
    with extractor_or_new(extractor) as extractor:
        described = describe_example_files(examples, descriptor, reading, extractor)
    return Training.on(described, classifier)
