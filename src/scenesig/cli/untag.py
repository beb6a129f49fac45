import typer

from scenesig.cli import options


def command(paths: options.Paths, dry_run: options.DryRun = False) -> None:
    """Take everything that classify --xmp added out of the sidecars again."""
    from scenesig.cli.run import SOME_SKIPPED
    from scenesig.cli.terminal import show_changes, show_messages
    from scenesig.outputs import remove_tags

    show_messages(quiet=False)
    changes = remove_tags(paths, dry_run=dry_run)
    if not show_changes("Sidecars", changes, dry_run):
        raise typer.Exit(SOME_SKIPPED)
