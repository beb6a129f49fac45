from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenesig.cli import options
from scenesig.cli.options import Common
from scenesig.errors import InputError, UsageError


def command(
    common: Common,
    *,
    paths: Annotated[
        list[Path] | None, Argument(metavar="[PATH...]", help="Image files, or folders to search.")
    ] = None,
    descriptor: options.Descriptor = None,
    info: Annotated[
        bool, Option("--info", help="Show the index's place, size and contents.")
    ] = False,
    prune: Annotated[
        bool, Option("--prune", help="Then drop the files that are gone, under PATH if given.")
    ] = False,
    forget: Annotated[
        bool, Option("--forget", help="Instead, drop everything under PATH from the index.")
    ] = False,
) -> None:
    """Describe images once, so that later commands need not; or show or prune the index."""
    from scenesig.cli import run
    from scenesig.cli.terminal import printable
    from scenesig.workflows import Collection

    if not paths and (forget or not (info or prune)):
        raise UsageError("name the files or folders, or use --info or --prune")
    if prune and (gone := [path for path in paths or () if not path.exists()]):
        raise InputError(f"{gone[0]} does not exist; mount its drive, or drop it with --forget")
    with run.running(common) as extractor:
        if extractor.index is None:
            raise UsageError("the index command does not go with --no-index")
        lines = []
        index = extractor.index
        statistics = extractor.statistics
        if paths and forget:
            lines.append(f"Forgot {index.forget(paths):,} files.")
        elif paths:
            Collection(paths, descriptor, reading=common.reading(), extractor=extractor).close()
        if prune:
            lines.append(f"Dropped {index.prune(paths or ()):,} files that are gone.")
        if info:
            summary = index.summary()
            lines.append(f"{summary.path}: {summary.size / 1e6:,.1f} MB")
            lines.append(f"{summary.files:,} files, with {summary.pictures:,} different pictures")
            lines += [f"{count:>12,}  {spec}" for spec, count in summary.parts.items()]
        if paths and not forget:
            new = len(statistics.read & statistics.described)
            lines.append(f"Described {new} images; already had {len(statistics.read) - new}.")
        print(*map(printable, lines), sep="\n")
