from typing import Annotated

import typer

from scenesig.cli import options


def command(
    paths: options.Paths,
    group: Annotated[
        str | None, typer.Option("--group", metavar="NAME", help="Only this group's tags.")
    ] = None,
    dry_run: options.DryRun = False,
) -> None:
    """Take everything that classify --xmp added out of the sidecars again."""
    from scenesig.cli.run import SOME_SKIPPED
    from scenesig.cli.terminal import show_changes, show_messages
    from scenesig.outputs import remove_tags

    show_messages(quiet=False)
    changes = remove_tags(paths, group=group, dry_run=dry_run)
    if not show_changes("Sidecars", changes, dry_run):
        raise typer.Exit(SOME_SKIPPED)
