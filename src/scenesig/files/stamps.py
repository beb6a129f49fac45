"""Change detection by a file's `stat`, as in Git's index, so that it need not be read."""

import os
import time

from scenesig.files.paths import StrPath

_IS_WINDOWS = os.name == "nt"

SETTLING_NS = 2_000_000_000
"""A file can change again without a new time while its clock's tick lasts; FAT's is 2 s."""


def stamp_of(status: os.stat_result) -> str:
    """Return what changes whenever a file does."""
    return f"{status.st_size} {status.st_mtime_ns} {_last_change(status)} {status.st_ino}"


def _last_change(status: os.stat_result) -> int:
    """No program can set the change time back, but Windows gives the creation time in its place."""
    return status.st_mtime_ns if _IS_WINDOWS else status.st_ctime_ns


def current_stamp(path: StrPath) -> str:
    """Return a file's stamp, or nothing if it cannot be looked at."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return ""


def settled_stamp(status: os.stat_result) -> str:
    """Return the stamp, or nothing if it is racy: so recent that a change might not alter it."""
    return stamp_of(status) if time.time_ns() - _last_change(status) > SETTLING_NS else ""
