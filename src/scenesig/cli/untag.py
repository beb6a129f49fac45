from typing import Annotated

import typer

from scenesig.cli import options


def command(
    paths: options.Paths,
    group: Annotated[
        str | None, typer.Option("--group", metavar="NAME", help="Only this group's tags.")
    ] = None,
    category: Annotated[
        str | None, typer.Option("--category", metavar="NAME", help="Only this category's tags.")
    ] = None,
    dry_run: options.DryRun = False,
) -> None:
    """Take our tags out of the sidecars again.

    The next update gives them anew, unless it is told to --forget xmp or to --drop-category.
    """
    from scenesig.cli.run import SOME_SKIPPED
    from scenesig.cli.terminal import show_changes, show_messages
    from scenesig.workflows import untag

    show_messages(quiet=False)
    changes = untag(paths, group=group, category=category, dry_run=dry_run)
    if not show_changes("Sidecars", changes, dry_run):
        raise typer.Exit(SOME_SKIPPED)
