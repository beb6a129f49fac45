"""The commands, gathered into one program."""

from typing import Annotated

import typer

from scenesig import __version__
from scenesig.cli import classify, demo, evaluate, extract, index, label, plot, search, train, untag
from scenesig.cli import map as map_command
from scenesig.cli.options import with_common

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for module in (
    demo,
    classify,
    label,
    train,
    evaluate,
    search,
    map_command,
    index,
    extract,
    plot,
    untag,
):
    app.command(module.__name__.rpartition(".")[2])(with_common(module.command))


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
    """Sort photos and aerial tiles into scene categories, taught with about twenty examples each.

    Exit status: 0 done; 1 failed; 2 wrong usage; 3 done, but some files were skipped.
    """
