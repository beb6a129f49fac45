"""What a model learns about a collection besides its examples: rejected tags, and turned photos."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.descriptors.sideways import sideways
from scenesig.images.sources import FileSource, Source
from scenesig.learning.head import is_none
from scenesig.learning.open_set.self_training import NO, SIDEWAYS
from scenesig.model.examples import Examples, Hint

_TURNED_EACH = 10


def with_rejections(
    examples: Examples, extractor: Extractor, rejected: Mapping[str, Sequence[str]]
) -> Examples:
    """Add the files of which somebody said no to some categories."""
    taught = set(examples.labels)
    sources = [FileSource(x) for x, names in rejected.items() if not taught.isdisjoint(names)]
    if not (sources and examples.descriptor):
        return examples
    describer = Describer(examples.descriptor, examples.reading, extractor)
    batch = describer.joined(describer.sources(sources, "Describing examples")).readable()
    pairs = zip(batch.images, batch.features, strict=True)
    hints = [Hint(features, dict.fromkeys(rejected[x.key], NO)) for x, features in pairs]
    return replace(examples, hints=[*examples.hints, *hints])


def with_sideways(
    examples: Examples, extractor: Extractor, sources: Sequence[Source] = ()
) -> Examples:
    """Add some examples of each category as they would lie on a scanner, turned left or right.

    `sources` are those of the examples, unless they are files.
    """
    if examples.descriptor is None:
        return examples
    sources = sources or [FileSource(image.key) for image in examples.batch.images]
    by_label = defaultdict(list)
    # By the pictures themselves, so that neither their names nor their order matters.
    for row in sorted(range(len(sources)), key=lambda x: examples.batch.images[x].fingerprint):
        by_label[examples.labels[row]].append(row)
    chosen = [x[:_TURNED_EACH] for label, x in by_label.items() if not is_none(label)]
    hints = list(examples.hints)
    for first, turns in enumerate([1, 3]):
        rows = [row for own in chosen for row in own[first::2]]
        turned = sideways(examples.descriptor, turns)
        describer = Describer(turned, examples.reading, extractor.uncounted())
        batch = describer.joined(describer.sources([sources[x] for x in rows], "Turning examples"))
        for row, image, features in zip(rows, batch.images, batch.features, strict=True):
            hints += [] if image.problem else [Hint(features, {examples.labels[row]: SIDEWAYS})]
    return replace(examples, hints=hints)
