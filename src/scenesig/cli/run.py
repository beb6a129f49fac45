"""What every command does around its job: checks first, and a summary and exit status last."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path

import typer

from scenesig.cli.terminal import by_reason, log, progress_bar, show_messages
from scenesig.collection import Extractor
from scenesig.collection.extractor import Tally
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import InputError, UsageError
from scenesig.images.examples import read_examples
from scenesig.images.options import AS_STORED, Reading
from scenesig.learning.classifier import SceneClassifier
from scenesig.outputs.guard import check_writable
from scenesig.workflows import Training, train

SOME_SKIPPED = 3
_MOST_NAMED = 10


@contextmanager
def running(jobs: int | None, quiet: bool) -> Iterator[Extractor]:
    """Yield the run's extractor. Afterwards, sum up, and exit with 3 if files were skipped."""
    show_messages(quiet)
    with progress_bar(quiet) as progress, Extractor(jobs, progress=progress) as extractor:
        yield extractor
    _sum_up(extractor.tally)
    if extractor.tally.skipped:
        raise typer.Exit(SOME_SKIPPED)


def check_outputs(
    outputs: Iterable[Path | None],
    force: bool,
    inputs: Iterable[str | Path | None] = (),
    examples: Sequence[Path] | None = None,
    size: int = 1,
) -> None:
    """Refuse now whatever could not be written at the end."""
    targets, named = [path for path in outputs if path], [path for path in inputs if path]
    if len({os.path.realpath(path) for path in targets}) < len(targets):
        raise UsageError("two outputs have the same name; give each its own")

    def example_files() -> Iterator[str]:
        with suppress(InputError):  # reported when the examples are read for the job
            yield from read_examples(examples).labels if examples and force else ()

    for target in targets:
        files = chain(named, examples or (), example_files())
        check_writable(target, force=force, inputs=files, size=size)


def parse_reading(bands: str | None, value_range: str | None, base: Reading = AS_STORED) -> Reading:
    """Return `base` with --bands and --range applied."""
    try:
        chosen = base.bands if bands is None else tuple(map(int, bands.split(",")))
    except ValueError:
        raise UsageError(f"--bands takes numbers, such as 4,3,2; got {bands!r}") from None
    if value_range is None:
        return Reading(chosen, base.value_range)
    try:
        low, high = map(float, value_range.split(","))
    except ValueError:
        raise UsageError(f"--range takes LOW,HIGH, such as 0,3000; got {value_range!r}") from None
    return Reading(chosen, (low, high))


def check_model_source(
    examples: Sequence[Path] | None, model: Path | None, *training_options: object
) -> None:
    """Require examples or a model, and no training option beside a model."""
    if bool(examples) == bool(model):
        raise UsageError("give either --examples, to learn from, or --model, a file from train")
    if model and any(training_options):
        raise UsageError("a model fixes its own --descriptor and --classifier; leave them out")


def obtain_model(
    examples: Sequence[Path] | None,
    model: Path | None,
    descriptor: str | None,
    classifier: str | None,
    bands: str | None,
    value_range: str | None,
    extractor: Extractor,
) -> tuple[Training | SceneClassifier, Reading]:
    """Load the model or train one, and return it with the way to read files for it."""
    if model:
        loaded = SceneClassifier.load(model)
        return loaded, parse_reading(bands, value_range, loaded.model_.reading)
    training = train(
        examples or (),
        descriptor or DEFAULT,
        classifier=classifier or "default",
        reading=parse_reading(bands, value_range),
        extractor=extractor,
    )
    log.info("Learnt %s", training)
    return training, training.examples.reading


def _sum_up(tally: Tally) -> None:
    for path, problem in list(tally.skipped.items())[:_MOST_NAMED]:
        log.warning("Skipped %s: %s", path, problem)
    if len(tally.skipped) > _MOST_NAMED:
        log.warning("Skipped %s more", f"{len(tally.skipped) - _MOST_NAMED:,}")
    skipped = Counter(problem.reason for problem in tally.skipped.values())
    log.info(
        "Read %s; left out %s; skipped %s.",
        f"{len(tally.read):,}",
        by_reason(tally.left_out),
        by_reason(skipped),
    )
