"""The tables of both papers, redone. The figures are in docs/papers.md."""

from functools import partial
from itertools import combinations, product

import numpy as np
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    DATA,
    described,
    in_parallel,
    print_table,
    run_sections,
    side_by_side,
    training_set,
)
from scenesig.descriptors import as_descriptor
from scenesig.images.reader import read_picture
from scenesig.learning.splits import few_shot_split
from scenesig.learning.training_set import TrainingSet
from scenesig.learning.validation import Figure, Protocol, validate

GROUPS = {
    "city": ["InsideCity", "Street", "TallBuilding"],
    "open": ["Coast", "OpenCountry"],
    "closed": ["Forest", "Mountain"],
    "indoor": ["Bedroom", "Kitchen", "LivingRoom", "Office"],
}
PAIRS = ["city/open", "city/closed", "city/indoor", "open/indoor", "closed/indoor"]
SIZES = [f"ridgelet:size={size}" for size in (128, 64, 32, 16)]
NAMED_PAIRS = [("agricultural", "beach"), ("forest", "golfcourse")]


def pair_accuracies(spec: str, examples: int = 20) -> list[Figure]:
    images = described("scene15", spec)
    descriptor = as_descriptor(spec)
    everything = images.training_set()
    figures = []
    for names in (pair.split("/") for pair in PAIRS):
        first, second = (np.isin(images.labels, GROUPS[name]) for name in names)
        both = everything._replace(categories=second.astype(int)).subset(first | second)
        protocol = Protocol(examples, repeats=20)
        figures.append(validate(both, names, descriptor.blocks(), "paper", protocol).accuracy)
    return figures


def print_pairs(columns: dict[str, list[Figure]]) -> None:
    rows = [
        [pair, *(f"{100 * x[at].mean:.1f} ({100 * x[at].deviation:.1f})" for x in columns.values())]
        for at, pair in enumerate(PAIRS)
    ]
    print_table(["Pair", *columns], [*rows, ["mean", *map(mean_percent, columns.values())]])


def mean_percent(figures: list[Figure]) -> float:
    return 100 * float(np.mean([figure.mean for figure in figures]))


def milliseconds(specs: list[str], from_files: bool) -> list[str]:
    paths = sorted((DATA / "scene15").glob("*/*"))[::70][:64]
    jobs = {}
    for spec in specs:
        descriptor = as_descriptor(spec)
        prepared = [descriptor.prepare(read_picture(path)) for path in paths]
        job = (
            partial(descriptor.transform, paths)
            if from_files
            else partial(descriptor.compute_on, np.stack(prepared))
        )
        jobs[spec] = job, len(paths)
    with threadpool_limits(1):
        return [f"{1000 * seconds:.2f}" for seconds in side_by_side(jobs).values()]


def table1() -> None:
    """Length, and milliseconds from file to signature on one thread."""
    lengths = [as_descriptor(spec).width() for spec in SIZES]
    print_table(
        ["Descriptor", "Length", "ms"], zip(SIZES, lengths, milliseconds(SIZES, True), strict=True)
    )


def table2() -> None:
    """Accuracy and its deviation over 20 draws of 20 examples a class, then of 10."""
    for examples in (20, 10):
        print_pairs({spec: pair_accuracies(spec, examples) for spec in SIZES})


def table3() -> None:
    """The signature beside other descriptors, with 20 examples a class."""
    specs = ["ridgelet", "edge-histogram", "homogeneous-texture", "gist", "scene"]
    print_pairs({spec: pair_accuracies(spec) for spec in specs})


def open_work() -> None:
    """Fewer angles, and other squares: length, milliseconds to compute, mean over the pairs."""
    specs = [f"ridgelet:angles={angles}" for angles in (256, 128, 64, 32, 16, 8, 4)]
    specs += ["ridgelet:squares=2", "ridgelet:squares=3", "ridgelet:remove_mean=true"]
    rows = [
        [f"`{spec}`", as_descriptor(spec).width(), time, mean_percent(pair_accuracies(spec))]
        for spec, time in zip(specs, milliseconds(specs, False), strict=True)
    ]
    print_table(["Descriptor", "Length", "ms", "Accuracy"], rows)


def svm_accuracy(examples: TrainingSet, count: int, repeats: int) -> float:
    """The second paper names no kernel; this is LIBSVM's usual one, on standardised features."""
    rng = np.random.default_rng(0)
    scores = []
    for _ in range(repeats):
        train, test = few_shot_split(examples.categories, examples.groups, count, rng)
        known = examples.features[train]
        scaled = (examples.features - known.mean(axis=0)) / known.std(axis=0).clip(1e-9)
        svm = SVC(C=10).fit(scaled[train], examples.categories[train])
        scores.append(np.mean(svm.predict(scaled[test]) == examples.categories[test]))
    return 100 * float(np.mean(scores))


def aerial_row(title: str, examples: TrainingSet, names: list[str]) -> list[object]:
    def pair(members: tuple[str, str], repeats: int) -> float:
        rows = np.isin(examples.categories, list(map(names.index, members)))
        return svm_accuracy(examples.subset(rows), 50, repeats)

    every_pair = float(np.mean([pair(members, 3) for members in combinations(names, 2)]))
    return [title, *(pair(x, 20) for x in NAMED_PAIRS), every_pair, svm_accuracy(examples, 80, 10)]


def tiles() -> None:
    """UC Merced against tile size: 50 examples a class for pairs, and 80 for all 21 classes."""
    readings = {"": "", ", centred, whole image log-polar": ",centred=true,log_polar=image"}
    specs = {
        f"tile {2**power}{title}": f"high-order:tile={2**power}{settings}"
        for (title, settings), power in product(readings.items(), range(1, 9))
    }
    specs["tile 64, each tile log-polar"] = "high-order:log_polar=true"
    specs["tile 64, printed formulas"] = "high-order:formula=printed"
    names = described("ucmerced", "+".join(specs.values())).categories
    cases = {}
    for title, spec in specs.items():
        both = training_set("ucmerced", spec)
        cases[f"TOSF, {title}"] = both._replace(features=both.features[:, :6])
    both = training_set("ucmerced", "high-order")
    cases["FOSF, tile 64"] = both._replace(features=both.features[:, 6:])
    cases["TOSF and FOSF, tile 64"] = both
    cases["`phase-coupling`"] = training_set("ucmerced", "phase-coupling")
    header = ["Features", *map("/".join, NAMED_PAIRS), "210 pairs", "21 classes"]
    print_table(header, in_parallel(aerial_row, ((*case, names) for case in cases.items())))


if __name__ == "__main__":
    run_sections(table1, table2, table3, open_work, tiles)
