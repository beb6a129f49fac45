import os
import sys
from typing import Annotated

from typer import Option

from scenesig.cli import options
from scenesig.cli.options import Common


def command(
    common: Common,
    *,
    paths: options.Paths,
    most: Annotated[int, Option(min=1, max=500, metavar="N", help="Themes to find.")] = 60,
    no_names: Annotated[bool, Option("--no-names", help="Suggest none, which is quicker.")] = False,
    out: options.Table = None,
    report: options.Report = None,
    descriptor: options.Descriptor = None,
) -> None:
    """Show what is in a collection, as groups of alike photos.

    It needs no examples. The table lists each theme's photos, the most typical first. If words have
    been used on this account before, it suggests a name for each theme.
    """
    from scenesig.cli.run import running
    from scenesig.cli.terminal import emit_table, log
    from scenesig.descriptors.spec import DEFAULT
    from scenesig.workflows.theming import COLUMNS, themes

    with running(common) as extractor:
        found = themes(
            paths,
            descriptor or DEFAULT,
            most=most,
            names=not no_names,
            out=out,
            report=report,
            force=common.force,
            reading=common.reading(),
            extractor=extractor,
        )
        if sys.stdout.isatty() and not common.quiet:
            typical = (" ".join(map(os.path.basename, x.paths[:3])) for x in found)
            rows = [
                (x.number, x.name, len(x.paths), y) for x, y in zip(found, typical, strict=True)
            ]
            emit_table(rows, ["theme", "name", "photos", "most typical"])
        elif not out:
            emit_table((row for theme in found for row in theme.rows()), COLUMNS)
        log.info("Found %s theme%s.", len(found), "s" * (len(found) != 1))
