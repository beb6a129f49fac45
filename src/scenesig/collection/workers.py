"""Worker processes that can be lost: a crash or a hang costs one item, never the run."""

import faulthandler
import logging
import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from functools import cache
from itertools import islice
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from joblib.externals.loky import ProcessPoolExecutor, cpu_count
from joblib.externals.loky.process_executor import ShutdownExecutorError

from scenesig.errors import ScenesigError
from scenesig.interrupts import interrupts_deferred

Item = TypeVar("Item")
Result = TypeVar("Result")
Task = Callable[[list[Item]], list[Result]]

_THREAD_VARIABLES = ("OMP_NUM", "OPENBLAS_NUM", "MKL_NUM", "VECLIB_MAXIMUM")
_ENVIRONMENT = {f"{name}_THREADS": "1" for name in _THREAD_VARIABLES} | {
    # Otherwise glibc hands each batch's arrays back to the system, and faults them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class Workers:
    """Runs a task on batches, in order, with a bounded number of them in flight."""

    losses: tuple[type[BaseException], ...] = (BrokenExecutor, ShutdownExecutorError)

    def __init__(self, count: int | None = None) -> None:
        self.count: int = count or cpu_count()
        self._size, self._older_threads = 1, set[threading.Thread]()
        self._executor: Any = None

    def share_out(self, items: Iterable[Item], total: int, most: int) -> Iterator[list[Item]]:
        """Get ready for a job of `total` items, and return them in batches of at most `most`.

        The last batches shrink, so that the workers finish together.
        """
        if min(total, self.count) > self._size:  # one item needs one worker, and each costs time
            self._size = self.count
            self.recover()
        least = min(math.ceil(most / 8), math.ceil(total / self.count))

        def batches(remaining: Iterator[Item], left: int) -> Iterator[list[Item]]:
            while batch := list(islice(remaining, min(most, max(least, left // self.count)))):
                left -= len(batch)
                yield batch

        return batches(iter(items), total)

    def map(
        self,
        task: Task[Item, Result],
        batches: Iterable[list[Item]],
        lost: Callable[[Item, float], Result],
    ) -> Iterator[list[Result]]:
        """Yield `task(batch)` for each batch.

        An item that kills its worker gets the result `lost(item, seconds it ran)`.
        """
        flight = deque[tuple[list[Item], Future[list[Result]]]]()
        for batch in batches:
            flight.append((batch, self._start(task, batch)))
            if len(flight) > 2 * self.count:
                yield self._finish(task, flight, lost)
        while flight:
            yield self._finish(task, flight, lost)

    def close(self) -> None:
        """Stop the workers at once. They start again when next needed."""
        if self._executor is None:
            return
        with interrupts_deferred():
            # With kill_workers=True, loky's own thread fails if batches are still queued.
            for process in list(self._executor._processes.values()):
                process.terminate()
            self._executor.shutdown()
            self._executor = None
            # If its feeder still held the queue at exit, a leak would be reported that is none.
            for thread in set(threading.enumerate()) - self._older_threads:
                if thread.name == "QueueFeederThread":
                    thread.join(timeout=0.2)

    def submit(self, task: Task[Item, Result], batch: list[Item]) -> Future[list[Result]]:
        """Hand one batch to a worker."""
        if self._executor is None:
            with interrupts_deferred():
                if os.name == "posix":
                    resource_tracker.ensure_running()  # starting it later would unblock Ctrl-C
                self._older_threads = set(threading.enumerate())
                self._executor = ProcessPoolExecutor(
                    self._size, initializer=_settle_in, initargs=(os.getpid(),), env=_ENVIRONMENT
                )
        with interrupts_deferred():
            future: Future[list[Result]] = self._executor.submit(task, batch)
        return future

    def wait_for(self, future: Future[list[Result]]) -> BaseException | None:
        """Wait until a batch is done, and return its error if it failed."""
        return future.exception()

    def require_visible(self, path: str) -> None:
        """Refuse to go on if the workers cannot see a file that we can; these always can."""

    def recover(self) -> None:
        """Have new workers started for the next batch."""
        self.close()

    def _start(self, task: Task[Item, Result], batch: list[Item]) -> Future[list[Result]]:
        future = Future[list[Result]]()
        if not batch:
            future.set_result([])
            return future
        try:
            return self.submit(task, batch)
        except self.losses as error:
            future.set_exception(error)
            return future

    def _finish(
        self,
        task: Task[Item, Result],
        flight: deque[tuple[list[Item], Future[list[Result]]]],
        lost: Callable[[Item, float], Result],
    ) -> list[Result]:
        if isinstance(self.wait_for(flight[0][1]), self.losses):
            # Any batch in flight may be to blame, so each failed one is redone item by item.
            failed = [isinstance(self.wait_for(future), self.losses) for _, future in flight]
            self._revive(task)
            for position, (batch, _) in enumerate(list(flight)):
                if failed[position]:
                    redone = Future[list[Result]]()
                    redone.set_result([self._run_alone(task, item, lost) for item in batch])
                    flight[position] = batch, redone
        return flight.popleft()[1].result()

    def _run(self, task: Task[Item, Result], batch: list[Item]) -> list[Result]:
        future = self.submit(task, batch)
        self.wait_for(future)
        return future.result()

    def _run_alone(
        self, task: Task[Item, Result], item: Item, lost: Callable[[Item, float], Result]
    ) -> Result:
        start = time.monotonic()
        try:
            return self._run(task, [item])[0]
        except self.losses:
            result = lost(item, time.monotonic() - start)
        self._revive(task)
        return result

    def _revive(self, task: Task[Item, Result]) -> None:
        """Make sure that workers can run at all, before any file is blamed."""
        for _ in range(2):  # another map on these workers may have revived them already
            try:
                self._run(task, [])
            except self.losses:
                self.recover()
            else:
                return
        raise ScenesigError("worker processes die as they start; free some memory, or try --jobs 1")


def each_within(seconds: float | None, items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, and end this process if the work on one overruns.

    That works even inside a decoder that never lets Python run.
    """
    if seconds is None:
        yield from items
        return
    # Setting the timer starts a thread and waits for the last, so quick items share one setting.
    slack, renewal = seconds / 100, -math.inf
    try:
        for item in items:
            if (now := time.monotonic()) >= renewal:
                faulthandler.dump_traceback_later(seconds + slack, file=_nowhere(), exit=True)
                renewal = now + slack
            yield item
    finally:
        faulthandler.cancel_dump_traceback_later()


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)


def _settle_in(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C means
    logging.disable()
    os.dup2(_nowhere(), 2)  # C decoders chatter there; the reason reaches the file's row instead

    def follow_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
