"""A batch of work, packed for another process or machine."""

import os
import pickle
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import cloudpickle

from scenesig.descriptors.plugins import load_plugins

SHARED_FOLDER_VARIABLE = "SCENESIG_SHARED_FOLDER"  # which only a worker process has


class Parcel:
    """It is unpacked only once it runs, after the plug-ins that it may need.

    So a failure to unpack is an ordinary error and not a dead worker, and Dask does not search
    the batch for tasks of its own.
    """

    def __init__(self, task: Callable[[list[Any]], Any], items: list[Any]) -> None:
        self._plugins = load_plugins()
        self._task = cloudpickle.dumps(task)
        self._items = pickle.dumps(items)  # which is several times faster, and enough for them

    def __call__(self) -> Any:
        for plugin in self._plugins:
            plugin.install()
        task, items = pickle.loads(self._task), pickle.loads(self._items)
        try:
            return task(items)
        except Exception as error:
            if _can_travel(error):
                raise
            raise RuntimeError(f"{type(error).__name__}: {error}") from error


@lru_cache(maxsize=2)
def shared_value(name: str) -> Any:
    """In a worker process, return what `Executor.sharing` has sent."""
    return pickle.loads(Path(os.environ[SHARED_FOLDER_VARIABLE], name).read_bytes())


def _can_travel(error: Exception) -> bool:
    """An error that cannot be unpickled would pass for a crash, and an image would be blamed."""
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return False
    return True
