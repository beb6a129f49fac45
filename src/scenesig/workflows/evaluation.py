"""How accurate a descriptor and a classifier are on some examples."""

from collections.abc import Sequence
from dataclasses import replace

from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, Joined, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.files.paths import Paths
from scenesig.geo.chips import overlap_groups
from scenesig.images.options import AS_STORED, Reading
from scenesig.labels.decisions import Decisions
from scenesig.learning.head import check_choice, check_learner
from scenesig.learning.validation import Evaluation, Protocol, validate
from scenesig.workflows.training import as_decisions, describe_decisions


def evaluate(
    examples: Paths | Decisions,
    descriptors: Sequence[str | Descriptor] | str | Descriptor = DEFAULT,
    *,
    classifier: str = "default",
    train_per_class: int | Sequence[int] | None = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int = 0,
    untaught: float | None = None,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> list[Evaluation]:
    """Train and test on repeated seeded splits, which are the same for every descriptor.

    Parameters
    ----------
    examples
        Folders with a folder per category, or label tables.
    descriptors
        One, or several to compare.
    train_per_class
        Train on this many of each category and test on the rest; several numbers give a learning
        curve.
    folds
        Or cross-validate; 5 folds is the default.
    repeats
        By default 10 draws, or 2 rounds of folds.
    untaught
        Teach without this share of the categories, drawn anew for each split, and also measure the
        precision and recall that `classify` would have on the test images.

    Returns
    -------
    An evaluation for each descriptor and each number of examples.
    """
    specs = [descriptors] if isinstance(descriptors, str | Descriptor) else descriptors
    resolved = [as_descriptor(spec) for spec in specs]
    sizes = train_per_class if isinstance(train_per_class, Sequence) else [train_per_class]
    protocols = [Protocol(size, folds, repeats, seed, untaught) for size in sizes]
    check_learner(classifier)
    evaluations = []
    with extractor_or_new(extractor) as extractor:
        decisions = as_decisions(examples, reading, extractor)
        described = describe_decisions(decisions, Describer(Joined(resolved), reading, extractor))
        check_choice(described.categories, "an evaluation")
        paths = [image.key for image in described.batch.images]
        if groups := overlap_groups(paths, described.labels):
            described = replace(described, given_groups=list(groups))
        start = 0
        for spec, descriptor in zip(specs, resolved, strict=True):
            name = spec if isinstance(spec, str) else descriptor.spec()
            if name == DEFAULT:
                name = descriptor.title()
            training_set = described.training_set(slice(start, start + descriptor.width()))
            start += descriptor.width()
            evaluations += [
                validate(
                    training_set,
                    described.categories,
                    descriptor.blocks(),
                    classifier,
                    protocol,
                    title=name,
                    progress=extractor.progress,
                )
                for protocol in protocols
            ]
    return evaluations
