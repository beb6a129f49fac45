"""The commands, gathered into one program."""

from importlib import import_module
from itertools import chain
from typing import Annotated

import typer

from scenesig import __version__
from scenesig.cli.help import COMMANDS, Command, Program
from scenesig.cli.options import with_common

app = typer.Typer(
    cls=Program,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for name in chain(*COMMANDS.values()):
    app.command(name, cls=Command)(with_common(import_module(f"scenesig.cli.{name}").command))


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"scenesig {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Tag photos and map aerial imagery, in categories that you teach with examples or words.

    Exit status: 0 done; 1 failed; 2 wrong usage; 3 done, but some files were skipped.
    """
