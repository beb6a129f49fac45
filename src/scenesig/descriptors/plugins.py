"""Users' own descriptors, in the files that ``SCENESIG_PLUGINS`` lists."""

import importlib.util
import os
import sys
import threading
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from scenesig.errors import InputError

PLUGINS_VARIABLE = "SCENESIG_PLUGINS"


class Plugin(NamedTuple):
    """A file's code. It travels with each batch, so that no worker or cluster needs the file."""

    path: Path
    source: bytes

    def install(self) -> None:
        """Make it the module of its file's name, unless this process has it already."""
        name = self.path.stem
        with _installing:
            if _installed.get(name) == self or (name in sys.modules and name not in _installed):
                return
            module = ModuleType(name)
            module.__file__ = str(self.path)
            sys.modules[name] = module
            try:
                exec(compile(self.source, self.path, "exec", dont_inherit=True), vars(module))
            except Exception as error:  # it is the user's own code
                del sys.modules[name]
                _installed.pop(name, None)
                raise InputError(f"cannot load {self.path}: {error!r}") from error
            _installed[name] = self


_installed: dict[str, Plugin] = {}
_listed: dict[Path, Plugin] = {}
_installing = threading.RLock()


def load_plugins() -> list[Plugin]:
    """Run each listed file that is new to this process, and return all that were ever listed."""
    for entry in filter(None, os.environ.get(PLUGINS_VARIABLE, "").split(os.pathsep)):
        path = Path(entry).expanduser().resolve()
        if path not in _listed:
            plugin = _read(path)
            plugin.install()
            _listed[path] = plugin
    return list(_listed.values())


def _read(path: Path) -> Plugin:
    if not (path.is_file() and path.suffix == ".py") or "." in path.stem:
        raise InputError(f"{PLUGINS_VARIABLE} names {path}, which is not a Python file")
    if path.stem in sys.modules:
        rival = getattr(sys.modules[path.stem], "__file__", None) or "Python's own"
    else:
        spec = importlib.util.find_spec(path.stem)
        rival = spec and spec.origin  # a mere folder of that name has none
    if rival and Path(rival).resolve() != path:
        raise InputError(f"{path} has the name of another module ({rival}); rename it")
    return Plugin(path, path.read_bytes())
