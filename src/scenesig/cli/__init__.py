"""The command line. Commands only parse, call and print, and import what they call late."""

import io
import os
import sys

from scenesig.errors import ScenesigError, UsageError, worded_by
from scenesig.runtime.interrupts import quiet_on_interrupt


def main() -> None:
    """Run the command that the program was started with."""
    with quiet_on_interrupt():
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal lacks
        status = run_command(sys.argv[1:])
        try:
            sys.stdout.flush()
        except OSError:  # Python would try again on the way out, and print a traceback
            status = status or 1
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(status)


def run_command(arguments: list[str]) -> int:
    """Run a command and return its exit status. A user's mistake becomes one message."""
    from scenesig.cli.wording import with_options

    with worded_by(with_options):
        return _run(arguments)


def _run(arguments: list[str]) -> int:
    from scenesig.cli.app import app

    try:
        app(arguments, prog_name="scenesig")
    except SystemExit as ending:
        return int(ending.code or 0)
    except (ScenesigError, OSError, MemoryError) as error:
        from scenesig.cli.terminal import printable

        message = "out of memory; try fewer --jobs" if isinstance(error, MemoryError) else error
        lines = error.lines() if isinstance(error, ScenesigError) else [str(message)]
        print("Error:", "\n  ".join(printable(line) for line in lines), file=sys.stderr)
        return 2 if isinstance(error, UsageError) else 1
    return 0
