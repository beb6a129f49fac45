"""What every command does around its job: checks first, and a summary and exit status last."""

import os
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import typer

from scenesig.cli.options import Common
from scenesig.cli.terminal import by_reason, log, progress_bar, show_messages
from scenesig.collection import Extractor
from scenesig.collection.statistics import RunStatistics
from scenesig.descriptors.spec import DEFAULT, why_no_default
from scenesig.errors import FallbackRefused, InputError, UsageError
from scenesig.files.guard import check_replaceable, check_writable, holds_data
from scenesig.files.kinds import Kind
from scenesig.images.options import Reading
from scenesig.images.walk import OWN_OUTPUT
from scenesig.labels.examples import list_examples
from scenesig.path_collections import PathSet
from scenesig.workflows import Decisions, Training, gather_decisions, train

SOME_SKIPPED = 3


@contextmanager
def running(common: Common) -> Iterator[Extractor]:
    """Yield the run's extractor. Afterwards, sum up, and exit with 3 if files were skipped."""
    show_messages(common.quiet)
    common.reading()  # a mistake in --bands or --range is found before any work
    with (
        progress_bar(common.quiet) as progress,
        Extractor(progress=progress, **common.extraction()) as extractor,
    ):
        yield extractor
    sys.stdout.flush()
    _sum_up(extractor.statistics)
    if extractor.statistics.skipped:
        raise typer.Exit(SOME_SKIPPED)


def check_outputs(
    outputs: Iterable[tuple[Path | None, Kind]],
    common: Common,
    *,
    inputs: Iterable[str | Path | None] = (),
    examples: Sequence[Path] | None = None,
    images: Sequence[str] = (),
    encoding: str | None = None,
    size: int = 1,
) -> None:
    """Refuse now whatever could not be written at the end."""
    targets = [(path, kind) for path, kind in outputs if path]
    named = [path for path in inputs if path]
    if len({os.path.realpath(path) for path, _ in targets}) < len(targets):
        raise UsageError("two outputs have the same name; give each its own")

    def originals() -> Iterator[str]:
        if common.force:  # otherwise none could be replaced, as we did not write them
            yield from images
            with suppress(InputError):  # reported when the examples are read for the job
                yield from (x.path for x in list_examples(examples or (), encoding).decisions)

    for target, kind in targets:
        files = chain(named, examples or (), filter(None, [common.index_path()]), originals())
        check_writable(target, inputs=files, size=size)
        if not common.force:
            check_replaceable(target, kind)


def check_default(
    specs: Iterable[str | None], outputs: Iterable[tuple[Path | None, Kind]], *, tags: bool = False
) -> None:
    """Stop now if the default would fall back in a run that `tags`, or that replaces a result."""
    deeds = ["write tags or links"] if tags else []
    deeds += [f"replace {path}" for path, _ in outputs if path and holds_data(path)]
    if deeds and DEFAULT in (spec or DEFAULT for spec in specs) and why_no_default():
        raise FallbackRefused(deeds[0], why_no_default())


def check_model_source(has_examples: bool, model: Path | None, *training_options: object) -> None:
    """Require examples or a model, and no training option beside a model."""
    if not (has_examples or model):
        raise UsageError("give either --examples, to learn from, or --model, a file from train")
    if model and any(training_options):
        raise UsageError("--descriptor, --classifier and --refine need --examples, not --model")


def gather(
    examples: Sequence[Path], common: Common, extractor: Extractor, **options: Any
) -> Decisions:
    """Read examples for a command that has no collection."""
    return gather_decisions(examples, reading=common.reading(), extractor=extractor, **options)


def learn(
    decisions: Decisions,
    descriptor: str | None,
    classifier: str | None,
    common: Common,
    extractor: Extractor,
    *,
    dropped: Sequence[str] | None = None,
    reading: Reading | None = None,
) -> Training:
    """Train with a command's options."""
    training = train(
        decisions,
        descriptor or DEFAULT,
        classifier=classifier or "default",
        dropped=dropped or (),
        reading=reading or common.reading(),
        extractor=extractor,
    )
    log.info("Learnt %s.", training)
    return training


def _sum_up(statistics: RunStatistics) -> None:
    paths_by_reason = defaultdict(list)
    for path, problem in statistics.skipped.items():
        paths_by_reason[problem.reason].append(path)
    for path, *others in paths_by_reason.values():
        more = f" and {len(others):,} more" if others else ""
        log.warning("Skipped %s%s: %s", path, more, statistics.skipped[path])

    # The last line counts the collection alone, so that it agrees with the results.
    met, left_out = statistics.met, statistics.left_out
    if statistics.collection:
        if examples := met - statistics.collection:
            counts = _counts(statistics, examples, left_out - statistics.left_out_of_collection)
            log.info("Examples outside the collection: read %s.", counts)
        met, left_out = met - examples, statistics.left_out_of_collection
    if met:
        log.info("Read %s.", _counts(statistics, met, left_out))


def _counts(statistics: RunStatistics, paths: PathSet, left_out: Counter[str]) -> str:
    ours = Counter({OWN_OUTPUT: len(paths & statistics.own_outputs)})
    skipped = Counter(x.reason for path, x in statistics.skipped.items() if path in paths)
    read = len(paths & statistics.read)
    return f"{read:,}; left out {by_reason(left_out + ours)}; skipped {by_reason(skipped)}"
