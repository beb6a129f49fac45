"""What a person sees: results on standard output, and everything else on standard error."""

import io
import logging
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scenesig.cli.wording import with_options
from scenesig.files.text import readable

if TYPE_CHECKING:
    from scenesig.catalogues.changes import Change, Tally
    from scenesig.runtime.progress import Progress

log = logging.getLogger("scenesig")

_MOST_ALIKE = 5
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out the characters in a name that would act on the terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], readable(text))


class _Handler(logging.Handler):
    """A job that takes a step in several rounds gives each warning once."""

    def __init__(self) -> None:
        super().__init__()
        self._given = set[str]()

    def emit(self, record: logging.LogRecord) -> None:
        line = printable(with_options(record.getMessage()))
        if record.levelno < logging.WARNING:
            print(line, file=sys.stderr)
        elif line not in self._given:
            self._given.add(line)
            print(f"Warning: {line}", file=sys.stderr)


def show_messages(quiet: bool) -> None:
    """Send the library's messages to standard error."""
    log.handlers = [_Handler()]
    log.propagate = False
    log.setLevel(logging.WARNING if quiet else logging.INFO)


@contextmanager
def progress_bar(quiet: bool) -> Iterator["Progress"]:
    """Yield a callback that draws a bar on a terminal, and clears it when its step is done."""
    if quiet or not sys.stderr.isatty():
        yield lambda title, done, total: None
        return
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task("")

    def update(title: str, done: int, total: int) -> None:
        if done == 0:
            bar.reset(task, total=total, description=printable(title))
            bar.start()
        bar.update(task, completed=done)
        if done == total:
            bar.stop()

    try:
        yield update
    finally:
        bar.stop()


def emit_table(
    rows: Iterable[Sequence[Any]],
    columns: Sequence[str],
    out: Path | None = None,
    *,
    force: bool = False,
    shown: int | None = None,
) -> None:
    """Write rows to a file; or as CSV to a pipe; or their first `shown` columns to a terminal."""
    from scenesig.outputs.tables import as_text, write_csv, write_table

    if out is not None:
        write_table(rows, out, columns, force=force)
    elif sys.stdout.isatty():
        print_aligned([columns[:shown], *(list(map(as_text, row[:shown])) for row in rows)])
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8", newline="")
        write_csv(rows, columns, sys.stdout)
    sys.stdout.flush()


def print_aligned(rows: Sequence[Sequence[str]]) -> None:
    """Print a table in columns, with its first row underlined."""
    from rich.cells import cell_len, set_cell_size

    lines = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("  ".join(map(set_cell_size, line, widths)).rstrip())


def show_tallies(tallies: Sequence["Tally"], dry_run: bool) -> None:
    """Name the categories that a run leaves alone. A dry run first gives each one's change."""
    for tally in tallies if dry_run else ():
        for line in tally.lines():
            print(printable(with_options(line)), file=sys.stderr)
    for tally in tallies:
        if tally.untaught:
            log.warning(
                "This run was not taught some categories, so their %s stay: %s. If it asks another "
                "question, give it a --group; to remove a category, name it in --drop-category",
                *(tally.noun, by_reason(tally.untaught)),
            )


def show_changes(title: str, changes: Sequence["Change"], dry_run: bool) -> bool:
    """Sum up changes, and list them in a dry run; tell whether every file could be dealt with."""
    warned = Counter[str]()
    for action, path, note in changes:
        if action in ("keep", "skip"):
            warned[note] += 1
            if dry_run or warned[note] <= _MOST_ALIKE:
                log.warning("%s: %s", path, note)
        elif dry_run:
            print(printable(f"Would {action} {path}: {note}"), file=sys.stderr)
    for note, count in warned.items():
        if count > _MOST_ALIKE and not dry_run:
            log.warning("%s more, which --dry-run lists: %s", f"{count - _MOST_ALIKE:,}", note)
    counts = Counter(str(change.action) for change in changes)
    log.info("%s %s: %s.", title, "to change" if dry_run else "changed", by_reason(counts))
    return not counts["skip"]


def by_reason(counts: Counter[str]) -> str:
    """Spell a total with its parts, as in ``3 (video: 2, sidecar: 1)``."""
    parts = ", ".join(f"{reason}: {count:,}" for reason, count in counts.most_common())
    return f"{counts.total():,} ({parts})" if counts.total() else "0"
