"""The library's messages name Python arguments, and the command's name options."""

import ast
import re
from pathlib import Path

import pytest
from typer.main import get_command

import scenesig
from scenesig.cli.app import app
from scenesig.cli.wording import with_options

SOURCE = Path(scenesig.__file__).parent


def library_texts():
    """Yield each string outside `cli` that is not a docstring."""
    for path in SOURCE.rglob("*.py"):
        if path.parent.name == "cli":
            continue
        nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
        docstrings = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
        for node in nodes:
            is_text = isinstance(node, ast.Constant) and isinstance(node.value, str)
            if is_text and id(node) not in docstrings:
                yield node.value


@pytest.fixture(scope="module")
def options():
    commands = get_command(app).commands.values()
    return {name for command in commands for x in command.params for name in x.opts}


@pytest.mark.parametrize(
    ("in_python", "in_the_command"),
    [
        ("add `force=True`", "add --force"),
        ("use `index=None`", "use --no-index"),
        ("`budget=` goes with `refine=`", "--budget goes with --refine"),
        ("name it in `dropped=`", "name it in --drop-category"),
        ("give `value_range=(0, 4000)`", "give --range 0,4000"),
        ("give `confirmed=['sea side']`", "give --new-category 'sea side'"),
        ("try `jobs=1`", "try --jobs 1"),
    ],
)
def test_an_argument_is_spelt_as_its_option(in_python, in_the_command):
    assert with_options(in_python) == in_the_command


def test_the_library_names_no_option(options):
    named = {x for text in library_texts() for x in re.findall(r"--[a-z][a-z-]+", text)}
    assert not named & options


def test_every_argument_that_the_library_names_has_an_option(options):
    arguments = {x for text in library_texts() for x in re.findall(r"`([a-z_]+)=", text)}
    assert {"force", "value_range"} <= arguments
    assert {with_options(f"`{name}=`") for name in arguments} <= options


def test_the_command_rewords_a_message_of_the_library(scenesig, photos, examples):
    done = scenesig("classify", photos, "--examples", examples, "--budget", "0.5", status=2)
    assert "--budget goes with --refine" in done.stderr
