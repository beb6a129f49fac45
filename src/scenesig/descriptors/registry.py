"""Every known descriptor by name: ours, and those that users add."""

import re
from typing import Any

from scenesig.descriptors.plugins import load_plugins
from scenesig.errors import UsageError

_RESERVED = ("default", "precomputed", "user")
_registered: dict[str, type[Any]] = {}


def register(kind: type[Any]) -> None:
    """Take a class's name. Features are stored under it, so no other class may have it."""
    if not re.fullmatch(r"[a-z][a-z0-9-]*", kind.name) or kind.name in _RESERVED:
        raise UsageError(
            f"{kind.name!r} cannot be a descriptor's name; use small letters, digits and hyphens"
        )
    earlier = _registered.get(kind.name, kind)
    if _origin(earlier) != _origin(kind):  # else its module or notebook cell has been run again
        raise UsageError(f"the descriptor name {kind.name} is taken by {_origin(earlier)}")
    _registered[kind.name] = kind


def known_descriptors() -> dict[str, type[Any]]:
    """Return the classes by name, with those in the files that ``SCENESIG_PLUGINS`` lists."""
    load_plugins()
    return _registered


def _origin(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"
