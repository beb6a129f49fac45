"""From lists of examples to described ones that a classifier can be trained on."""

import logging
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from scenesig.collection import Described, Extractor
from scenesig.descriptors import Descriptor
from scenesig.errors import InputError
from scenesig.images.examples import read_examples
from scenesig.images.options import Reading
from scenesig.images.raster import Resolution, ground_resolution
from scenesig.images.samples import NEEDS_RANGE
from scenesig.learning.duplicates import duplicate_groups
from scenesig.learning.model import check_example_count
from scenesig.learning.rule import Integers, TrainingSet
from scenesig.paths import Paths

log = logging.getLogger(__name__)


@dataclass
class DescribedExamples:
    """The examples that could be read, and the way in which they were read."""

    images: list[Described]
    labels: list[str]
    reading: Reading
    resolution: Resolution | None = None
    sites: list[int] | None = None  # for windows of a raster, the point or polygon of each

    @cached_property
    def categories(self) -> list[str]:
        return sorted(set(self.labels))

    @cached_property
    def numbers(self) -> Integers:
        """The position of each example's label in `categories`."""
        positions = {name: position for position, name in enumerate(self.categories)}
        return np.array([positions[label] for label in self.labels])

    @cached_property
    def groups(self) -> Integers:
        """Equal numbers for copies and near-copies of one picture."""
        identities: Sequence[Hashable] = self.sites or [image.digest for image in self.images]
        return duplicate_groups(identities, [x.fingerprint for x in self.images], self.numbers)

    def training_set(self, descriptor: Descriptor) -> TrainingSet:
        specs = descriptor.part_specs()
        features = np.empty((len(self.images), descriptor.width()), np.float32)
        for row, image in zip(features, self.images, strict=True):
            row[:] = image.features(specs)
        return TrainingSet(features, self.numbers, self.groups)

    def conflicts(self) -> list[list[tuple[str, str]]]:
        """Return the paths and labels of each picture that is under more than one category."""
        copies = defaultdict(list)
        for group, image, label in zip(self.groups, self.images, self.labels, strict=True):
            copies[group].append((image.path, label))
        return [pairs for pairs in copies.values() if len({label for _, label in pairs}) > 1]


def describe_examples(
    sources: Paths, descriptor: Descriptor, reading: Reading, extractor: Extractor
) -> DescribedExamples:
    """Read lists of examples and describe them."""
    examples = read_examples(sources)
    extractor.tally.left_out.update(examples.left_out)
    return describe_labelled(examples.labels, descriptor, reading, extractor)


def describe_labelled(
    labels: dict[str, str], descriptor: Descriptor, reading: Reading, extractor: Extractor
) -> DescribedExamples:
    """Describe labelled files, with one stretch for all of them if any needs one."""
    check_example_count(list(labels.values()))
    paths, title = list(labels), "Describing examples"
    images = list(extractor.describe(paths, descriptor, reading, title))
    if any(image.problem and image.problem.reason == NEEDS_RANGE for image in images):
        reading = extractor.fit_stretch(paths, reading)
        images = list(extractor.describe(paths, descriptor, reading, title))

    usable = [image for image in images if not image.problem]
    usable_labels = [labels[image.path] for image in usable]
    counts = Counter(usable_labels)
    for image in images:
        if image.problem and counts[labels[image.path]] < 2:
            raise InputError(
                f"the category {labels[image.path]} has fewer than two examples that can be read; "
                f"{image.path}: {image.problem}"
            )
    check_example_count(usable_labels)
    described = DescribedExamples(usable, usable_labels, reading, ground_resolution(paths))
    for pairs in described.conflicts():
        listed = "; ".join(f"{path} ({label})" for path, label in pairs)
        log.warning("The same picture is under different categories: %s", listed)
    return described
