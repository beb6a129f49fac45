"""What runs in a Dask worker. Each of its threads hands batches to a process of its own.

So a decoder that hangs or crashes costs one file and no worker, and the threads share no GIL.
"""

import multiprocessing
import threading
from concurrent.futures import BrokenExecutor
from pathlib import Path
from typing import Any

from distributed import WorkerPlugin, get_worker

from scenesig.collection.parcel import Parcel
from scenesig.collection.processes import ProcessExecutor

_IDLE_SECONDS = 60  # after which a process ends, as the cluster outlives the run

_own = threading.local()


def in_own_process(parcel: Parcel) -> Any:
    if not hasattr(_own, "executor"):
        multiprocessing.current_process().daemon = False  # or it could have no children
        folder = get_worker().local_directory
        _own.executor = ProcessExecutor(1, shared_folder=folder, idle_seconds=_IDLE_SECONDS)
    try:
        return _own.executor.send(parcel).result()
    except _own.executor.losses as error:
        _own.executor.dismiss_workers()
        raise BrokenExecutor from error


class SharedFile(WorkerPlugin):
    """Dask gives it to every worker, also to one that joins later."""

    def __init__(self, name: str, data: bytes) -> None:
        self.name = name
        self._data = data

    def setup(self, worker: Any) -> None:
        Path(worker.local_directory, self.name).write_bytes(self._data)

    def teardown(self, worker: Any) -> None:
        Path(worker.local_directory, self.name).unlink(missing_ok=True)
