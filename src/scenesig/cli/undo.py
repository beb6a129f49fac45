from pathlib import Path

from typer import Exit

from scenesig.cli import options


def command(folder: options.Archive = Path(), state: options.State = None) -> None:
    """Take back an archive's last update; and, run again, the one before.

    That is its tags, links, settings and results. Whatever you have changed since stays.
    """
    from scenesig.cli.run import SOME_SKIPPED
    from scenesig.cli.terminal import printable, show_changes, show_messages
    from scenesig.workflows import undo

    show_messages(quiet=False)
    undone = undo(folder, state=state)
    are_complete = [show_changes(*pair, dry_run=False) for pair in undone.changes.items()]
    print(printable(f"{undone.folder}: took back the run of {undone.time:%Y-%m-%d %H:%M}."))
    print(f"Earlier runs that can be taken back: {undone.remaining}.")
    if not all(are_complete):
        raise Exit(SOME_SKIPPED)
