"""Who owns and may read the files that we write."""

import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from scenesig.paths import StrPath

_READ = 0o4
_SEARCH = 0o1


def give_owner(path: StrPath, like: os.stat_result) -> bool:
    """Give a file another's group and owner, where that is allowed; tell if it has the owner."""
    status = os.stat(path)
    with suppress(OSError):
        if status.st_gid != like.st_gid:
            os.chown(path, -1, like.st_gid)
    with suppress(OSError):
        if status.st_uid != like.st_uid:
            os.chown(path, like.st_uid, -1)
    return os.stat(path).st_uid == like.st_uid


def mode_within(mode: int, path: StrPath, sources: Iterable[StrPath]) -> int:
    """Return `mode` for the file `path`, less the access of whoever cannot read every source."""
    group = os.stat(path).st_gid
    for barrier, permission in _barriers(Path(os.path.realpath(path)), sources):
        if not mode & (stat.S_IRWXG | stat.S_IRWXO):
            break
        try:
            status = os.stat(barrier)
        except OSError:  # it has gone, and nothing says that it was public
            return mode & stat.S_IRWXU
        group_passes = status.st_mode >> 3 & permission
        all_pass = group_passes and status.st_mode & permission
        if not all_pass:
            mode &= ~stat.S_IRWXO
            if not group_passes or status.st_gid != group or _has_access_list(barrier):
                mode &= ~stat.S_IRWXG
    return mode


def restrict(path: StrPath, sources: Iterable[StrPath]) -> None:
    """Make a file of ours no more readable than its sources are now."""
    with suppress(OSError):
        status = os.lstat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_nlink > 1:
            return  # a de-duplicator has made it one with a file that is not ours
        mode = stat.S_IMODE(status.st_mode)
        narrower = mode_within(mode, path, sources)
        if narrower != mode:
            os.chmod(path, narrower)


def _barriers(target: Path, sources: Iterable[StrPath]) -> Iterator[tuple[Path, int]]:
    """Yield what guards the sources: each file, and the folders that do not guard `target` too."""
    passed = set(target.parents)
    for source in sources:
        real = Path(os.path.realpath(source))
        yield real, _READ
        for folder in real.parents:
            if folder in passed:
                break
            passed.add(folder)
            yield folder, _SEARCH


def _has_access_list(path: Path) -> bool:
    """With a POSIX access list, the group's bits are only a ceiling for the names on it."""
    with suppress(OSError, AttributeError):
        return "system.posix_acl_access" in os.listxattr(path)
    return False
