"""The command line. Commands only parse, call and print, and import what they call late."""

import io
import os
import sys

from scenesig.errors import ScenesigError, UsageError
from scenesig.interrupts import quiet_on_interrupt


def main() -> None:
    """Run a command, and turn a user's mistake into one message."""
    with quiet_on_interrupt():
        from scenesig.cli.app import app

        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal lacks
        try:
            app(prog_name="scenesig")
        except (ScenesigError, OSError, MemoryError) as error:
            from scenesig.cli.terminal import printable

            message = "out of memory; try fewer --jobs" if isinstance(error, MemoryError) else error
            print(f"Error: {printable(str(message))}", file=sys.stderr)
            # If standard output is what failed, Python would try it again on the way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(2 if isinstance(error, UsageError) else 1)
