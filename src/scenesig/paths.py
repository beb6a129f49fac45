"""Paths as callers give them."""

import os
from collections.abc import Callable, Iterable
from functools import cache
from typing import TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = StrPath | Iterable[StrPath]


def path_list(paths: Paths) -> list[StrPath]:
    """Return one path, or several, as a list."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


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
