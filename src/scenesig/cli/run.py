"""What every command does around its job: an extractor first, and a summary and status last."""

import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import typer

from scenesig.cli.options import Common
from scenesig.cli.terminal import by_reason, log, progress_bar, show_messages
from scenesig.collection import Extractor
from scenesig.collection.statistics import RunStatistics
from scenesig.files.path_collections import PathSet
from scenesig.images.walk import OWN_OUTPUT
from scenesig.workflows import Decisions, gather_decisions

SOME_SKIPPED = 3


@contextmanager
def running(common: Common, conclude: Callable[[], None] | None = None) -> Iterator[Extractor]:
    """Yield the run's extractor. Afterwards, sum up, and exit with 3 if files were skipped.

    `conclude` prints the last lines, unless the run is quiet.
    """
    show_messages(common.quiet)
    common.reading()  # a mistake in --bands or --range is found before any work
    with (
        progress_bar(common.quiet) as progress,
        Extractor(progress=progress, **common.extraction()) as extractor,
    ):
        yield extractor
    sys.stdout.flush()
    _sum_up(extractor.statistics)
    if conclude and not common.quiet:
        conclude()
    if extractor.statistics.skipped:
        raise typer.Exit(SOME_SKIPPED)


def gather(
    examples: Sequence[Path], common: Common, extractor: Extractor, **options: Any
) -> Decisions:
    """Read examples for a command that has no collection."""
    return gather_decisions(examples, reading=common.reading(), extractor=extractor, **options)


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
