"""Who owns and may read the files that we write."""

import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from scenesig.files.paths import StrPath

_READ = 0o4
_SEARCH = 0o1
_LISTED_TAGS = (2, 4, 8)  # a named user, the file's group, and a named group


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
    own_entries = _access_list(path)
    for barrier, permission in _barriers(Path(os.path.realpath(path)), sources):
        if not mode & (stat.S_IRWXG | stat.S_IRWXO):
            break
        try:
            status = os.stat(barrier)
        except OSError:  # it has gone, and nothing says that it was public
            return mode & stat.S_IRWXU
        entries = _access_list(barrier)
        group_passes = status.st_mode >> 3 & permission
        listed_pass = all(rights & permission for _, rights, _ in entries)
        if not (group_passes and listed_pass and status.st_mode & permission):
            mode &= ~stat.S_IRWXO
            # With an access list, the group's bits are the ceiling for all the names on it.
            is_same_group = status.st_gid == group and entries == own_entries
            if not (group_passes and is_same_group):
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
    """Yield the files and folders whose permissions protect the sources, but not `target` too."""
    passed = set(target.parents)
    for source in sources:
        real = Path(os.path.realpath(source))
        yield real, _READ
        for folder in real.parents:
            if folder in passed:
                break
            passed.add(folder)
            yield folder, _SEARCH


def _access_list(path: StrPath) -> list[tuple[int, int, int]]:
    """Return the tag, rights and id of the users and groups on a file's POSIX access list."""
    try:
        data = os.getxattr(path, "system.posix_acl_access")
    except (OSError, AttributeError):  # it has none, or this is not Linux
        return []
    return [entry for entry in struct.iter_unpack("<HHI", data[4:]) if entry[0] in _LISTED_TAGS]
