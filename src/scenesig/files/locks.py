"""Locks between runs: taking our own, and not breaking SQLite's."""

import errno
import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from scenesig.files.paths import StrPath, is_same_file

_NO_LOCKS = (errno.ENOLCK, errno.EOPNOTSUPP)
_DATABASE_ENDINGS = ("", "-wal", "-shm", "-journal")

_open_databases: list[str] = []


@contextmanager
def locked(path: Path, when_busy: Callable[[], None] = lambda: None) -> Iterator[bool]:
    """Hold a lock file, and remove it afterwards. It is released if this process is killed.

    `when_busy` is called before waiting for another holder, and may raise instead. The value is
    false on a drive that has no locks.
    """
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        when_busy()
        lock.acquire()
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        with suppress(OSError):  # filelock's waiters notice, and make a new one
            path.unlink()
        lock.release()


def note_open_database(path: StrPath) -> ExitStack:
    """Have `open_for_reading` refuse an SQLite database, until the result is closed."""
    real_path = os.path.realpath(path)
    _open_databases.append(real_path)
    registration = ExitStack()
    registration.callback(_open_databases.remove, real_path)
    return registration


def is_open_database(path: StrPath) -> bool:
    """Tell whether this is a file of a database that this process has open, under any name."""
    for database in set(_open_databases):
        for ending in _DATABASE_ENDINGS:
            with suppress(OSError):
                if is_same_file(path, database + ending):
                    return True
    return False


def open_for_reading(path: StrPath) -> io.BufferedReader:
    """Open a file that the user named or that a walk found.

    POSIX drops all of a process's locks on a file when it closes any descriptor of it. Another
    run would then take an open index for abandoned, and discard committed work.
    """
    if is_open_database(path):
        raise OSError(errno.EBUSY, "it is the index", os.fspath(path))
    return open(path, "rb")
