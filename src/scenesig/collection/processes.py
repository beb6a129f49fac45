"""Worker processes on this machine."""

import logging
import multiprocessing.context
import os
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any

import psutil

from scenesig.collection.executors import Executor, Item, Result
from scenesig.collection.parcel import SHARED_FOLDER_VARIABLE, Parcel
from scenesig.errors import OutputError
from scenesig.files.atomic import clear_leftovers, temporary_name
from scenesig.runtime.interrupts import interrupts_deferred

# loky and joblib's copy of it claim the same start method when they are imported. If joblib lost
# it, a caller's own GridSearchCV would print tracebacks. There is no public way to give it back.
_START_METHODS = vars(multiprocessing.context)["_concrete_contexts"]
_claimed = dict(_START_METHODS)
import loky.backend.context  # noqa: E402
import loky.process_executor  # noqa: E402

_START_METHODS.update(_claimed)

_THREAD_VARIABLES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")
_ENVIRONMENT = {f"{name}_THREADS": "1" for name in _THREAD_VARIABLES} | {
    # Otherwise glibc hands each batch's arrays back to the system, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class ProcessExecutor(Executor):
    """Processes that start when they are first needed, and again after `close`."""

    losses = (BrokenExecutor, loky.process_executor.ShutdownExecutorError)

    def __init__(
        self, count: int | None = None, shared_folder: str = "", idle_seconds: float | None = None
    ) -> None:
        super().__init__(count or loky.cpu_count())
        self._shared_folder = shared_folder or tempfile.gettempdir()
        self._idle_seconds = idle_seconds
        self._size = 1
        self._older_threads: set[threading.Thread] = set()
        self._pool: loky.ProcessPoolExecutor | None = None

    def expect(self, total: int, path: str | None) -> None:
        if min(total, self.count) > self._size:  # one item needs one worker, and each costs time
            self._size = self.count
            self.close()

    def submit(self, task: Callable[[list[Item]], Result], items: list[Item]) -> Future[Result]:
        return self.send(Parcel(task, items))

    def send(self, parcel: Parcel) -> Future[Any]:
        pool = self._pool or self._start_pool()
        with interrupts_deferred():
            future: Future[Any] = pool.submit(parcel)
        return future

    def dismiss_workers(self) -> None:
        self.close()

    def close(self) -> None:
        if self._pool is None:
            return
        with interrupts_deferred():
            self._pool.shutdown(kill_workers=True)
            self._pool = None
            # If its feeder still held the queue at exit, a leak would be reported that is none.
            for thread in set(threading.enumerate()) - self._older_threads:
                if thread.name == "QueueFeederThread":
                    thread.join(timeout=0.2)

    @contextmanager
    def _distributed(self, data: bytes) -> Iterator[str]:
        clear_leftovers(self._shared_folder)
        with ExitStack() as stack:
            try:
                path = stack.enter_context(temporary_name(self._shared_folder))
                path.touch(0o600, exist_ok=False)
                path.write_bytes(data)
            except OSError as error:
                raise OutputError(
                    f"cannot write in {self._shared_folder}: {error.strerror}; free some space "
                    "there, or name another folder in TMPDIR"
                ) from error
            yield path.name

    def _start_pool(self) -> loky.ProcessPoolExecutor:
        with interrupts_deferred():
            if os.name == "posix":
                resource_tracker.ensure_running()  # starting it later would unblock Ctrl-C
            # loky replaces a worker that has grown or idled, loses no work, and warns of a leak.
            warnings.filterwarnings("ignore", category=UserWarning, module="loky.process_executor")
            self._older_threads = set(threading.enumerate())
            self._pool = loky.ProcessPoolExecutor(
                self._size,
                context=loky.backend.context.LokyContext(),
                initializer=_settle_in,
                initargs=(os.getpid(),),
                env=_ENVIRONMENT | {SHARED_FOLDER_VARIABLE: self._shared_folder},
                timeout=self._idle_seconds,
            )
        return self._pool


def _settle_in(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    logging.disable()
    # C decoders chatter there; the reason reaches the file's row instead.
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    threading.Thread(target=_follow, args=[parent], daemon=True).start()


def _follow(parent: int) -> None:
    """End with the parent. On Windows, `os.getppid` goes on naming one that is gone."""
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(parent)
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    os._exit(1)
