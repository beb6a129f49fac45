"""Paths as callers give them."""

import os
from collections.abc import Callable, Hashable, Iterable
from functools import cache
from typing import TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = StrPath | Iterable[StrPath]


def path_list(paths: Paths) -> list[StrPath]:
    """Return one path, or several, as a list."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def file_identity(path: StrPath) -> Hashable:
    """Return what all names of a file or folder share. On some drives every inode number is 0."""
    status = os.stat(path)
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def is_same_file(first: StrPath, second: StrPath) -> bool:
    """On such a drive, `os.path.samefile` takes all files for one."""
    return file_identity(first) == file_identity(second)


def real_path_finder() -> Callable[[str], str]:
    """Return `os.path.realpath` for one pass over many files, which resolves each folder once."""
    real_folder = cache(os.path.realpath)

    def real_path(path: str) -> str:
        folder, name = os.path.split(path)
        # Windows also changes a name's case, and spells out a short one.
        if os.name == "nt" or name in ("", ".", "..") or os.path.islink(path):
            return os.path.realpath(path)
        return os.path.join(real_folder(folder), name)

    return real_path
