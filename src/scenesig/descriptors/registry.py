"""Every known descriptor by name: ours, and those that users add."""

import importlib.util
import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from scenesig.errors import InputError, UsageError

if TYPE_CHECKING:
    from scenesig.descriptors.base import Descriptor

PLUGINS_VARIABLE = "SCENESIG_PLUGINS"

_RESERVED = ("precomputed", "user")
_registered: dict[str, type["Descriptor"]] = {}


def register(kind: type["Descriptor"]) -> None:
    """Take a class's name. Features are stored under it, so no other class may have it."""
    if not re.fullmatch(r"[a-z][a-z0-9-]*", kind.name) or kind.name in _RESERVED:
        raise UsageError(
            f"{kind.name!r} cannot be a descriptor's name; use small letters, digits and hyphens"
        )
    earlier = _registered.get(kind.name, kind)
    if _origin(earlier) != _origin(kind):  # else its module or notebook cell has been run again
        raise UsageError(f"the descriptor name {kind.name} is taken by {_origin(earlier)}")
    _registered[kind.name] = kind


def known_descriptors() -> dict[str, type["Descriptor"]]:
    """Return the classes by name, with those in the files that ``SCENESIG_PLUGINS`` lists."""
    for path in filter(None, os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep)):
        _load_plugin(Path(path).expanduser().resolve())
    return _registered


def _origin(kind: type) -> str:
    return f"{kind.__module__}.{kind.__qualname__}"


@cache
def _load_plugin(path: Path) -> None:
    import cloudpickle

    modules = list(sys.modules.values())
    if any(getattr(module, "__dict__", {}).get("__file__") == str(path) for module in modules):
        return  # the program has imported it itself
    name = f"scenesig_plugin_{len(modules)}_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    if spec is None or spec.loader is None or not path.is_file():
        raise InputError(f"{PLUGINS_VARIABLE} names {path}, which is not a Python file")
    module = importlib.util.module_from_spec(spec)
    sys.modules[name] = module
    try:
        spec.loader.exec_module(module)
    except Exception as error:  # it is the user's own code
        del sys.modules[name]
        raise InputError(f"cannot load {path}: {type(error).__name__}: {error}") from error
    # Its code then travels with each batch, so that no worker or cluster needs the file.
    cloudpickle.register_pickle_by_value(module)
