"""The command that learns from the corrections in a run's table, spelt out for its user."""

import os
import re
import shlex
import subprocess
from collections.abc import Collection
from pathlib import Path

from typer import Context

from scenesig.outputs.report import advice_on

_ONLY_ONCE = ("force", "dry_run", "dropped", "confirmed")
_PATHS = ("paths", "examples", "model", "out", "report", "save_model", "link_folder", "index")


def next_step(context: Context, superseded: Collection[str]) -> tuple[str, str]:
    """Return what to do, and then this run's command with its table among the examples.

    `superseded` are the earlier results tables, whose corrections the new one carries.
    """
    values = dict(context.params)
    aim = "To apply your own labels" if values["model"] else "To teach it more"
    table = Path(values["out"] or "labels.jsonl")
    if table.suffix.lower() == ".jsonl":
        advice = f"{aim}, first write a table that you can correct:"
        values["out"] = _free_name(table.with_suffix(".csv"))
    else:
        advice = advice_on(table.name, aim)
        kept = [x for x in values["examples"] or () if os.path.abspath(x) not in superseded]
        values |= {"examples": [*kept, table], "out": _free_name(table)}

    words = context.command_path.split()
    for parameter in context.command.params:
        value = values.get(str(parameter.name))
        if parameter.name in _ONLY_ONCE or value is None or value == parameter.default:
            continue
        option = parameter.opts[:1] if parameter.param_type_name == "option" else []
        for item in value if isinstance(value, list | tuple) else [value]:
            text = os.path.abspath(item) if parameter.name in _PATHS else str(item)
            words += option if item is True else [*option, text]
    return advice, command_line(words)


def command_line(words: list[str]) -> str:
    """Return a command as this system's shell takes it."""
    return subprocess.list2cmdline(words) if os.name == "nt" else " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Spell what cannot be printed by ANSI-C quoting, which bash, zsh and ksh know."""
    if word.isprintable():
        return shlex.quote(word)
    spelt = (
        x if x.isprintable() and x not in "\\'" else "".join(f"\\{y:03o}" for y in os.fsencode(x))
        for x in word
    )
    return f"$'{''.join(spelt)}'"


def _free_name(path: Path) -> Path:
    """Count up from ``labels.csv`` to ``labels-2.csv`` and on."""
    counted = re.fullmatch(r"(.*)-([0-9]{1,3})", path.stem)
    stem, number = (counted[1], int(counted[2])) if counted else (path.stem, 1)
    while os.path.lexists(path):
        number += 1
        path = path.with_stem(f"{stem}-{number}")
    return path
