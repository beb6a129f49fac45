"""Telling that a file is unchanged, without reading it."""

import os
import time

from scenesig.paths import StrPath

SETTLING_NS = 2_000_000_000
"""A file can change again without a new time while its clock's tick lasts; FAT's is 2 s."""


def stamp_of(status: os.stat_result) -> str:
    """Return what changes whenever a file does. No program can set the change time back."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def current_stamp(path: StrPath) -> str:
    """Return a file's stamp, or nothing if it cannot be looked at."""
    try:
        return stamp_of(os.stat(path))
    except OSError:
        return ""


def settled_stamp(status: os.stat_result) -> str:
    """Return the stamp if any later change is sure to alter it, and else nothing."""
    return stamp_of(status) if time.time_ns() - status.st_ctime_ns > SETTLING_NS else ""
