"""Paths as callers give them."""

import os
from collections.abc import Iterable
from typing import TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]
Paths: TypeAlias = StrPath | Iterable[StrPath]


def path_list(paths: Paths) -> list[StrPath]:
    """Return one path, or several, as a list."""
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)
