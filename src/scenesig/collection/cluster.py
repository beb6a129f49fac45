"""The same workers, on an existing Dask cluster."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, wait
from importlib.metadata import version
from typing import Generic

from scenesig.collection.workers import Item, Result, Task, Workers
from scenesig.errors import ScenesigError, import_extra

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 15
_POLL_SECONDS = 2
_LONGEST_WITHOUT_WORKERS = 300  # seconds; a batch system may be starting new ones


class ClusterWorkers(Workers):
    """Dask moves a lost worker's batches by itself, and gives up on one that kills several."""

    def __init__(self, address: str) -> None:
        distributed = import_extra("distributed", "cluster", "--scheduler")
        self.losses = (distributed.KilledWorker,)
        self._address = address
        try:
            self._client = distributed.Client(
                address, timeout=_PATIENCE_SECONDS, set_as_default=False
            )
        except (OSError, ValueError) as error:
            raise ScenesigError(f"no Dask scheduler answers at {address}: {error}") from error
        try:
            self._client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
            versions = set(self._client.run(version, "scenesig", on_error="return").values())
            if versions != {version("scenesig")}:
                raise ScenesigError(f"install scenesig {version('scenesig')} on every Dask worker")
        except (TimeoutError, ScenesigError) as error:
            self._client.close()
            raise ScenesigError(f"the cluster at {address} cannot do the work: {error}") from error
        super().__init__(sum(self._client.nthreads().values()))
        self._executor = self._client.get_executor(pure=False)

    def require_visible(self, path: str) -> None:
        if os.path.exists(path) and not all(self._client.run(os.path.exists, path).values()):
            raise ScenesigError(f"some Dask workers cannot see {path}; mount it at the same place")

    def map(
        self,
        task: Task[Item, Result],
        batches: Iterable[list[Item]],
        lost: Callable[[Item, float], Result],
    ) -> Iterator[list[Result]]:
        try:
            yield from super().map(task, batches, lost)
        except CancelledError as error:
            raise self._gone() from error

    def submit(self, task: Task[Item, Result], batch: list[Item]) -> Future[list[Result]]:
        if self._client.status != "running":
            raise self._gone()
        # Bound in, so that Dask does not search the batch for keys and tasks of its own.
        future: Future[list[Result]] = self._executor.submit(_Call(task, batch))
        return future

    def wait_for(self, future: Future[list[Result]]) -> BaseException | None:
        """Dask would wait for ever, and in silence, for a cluster's workers to come back."""
        deadline = None
        while not future.cancelled() and not wait([future], _POLL_SECONDS).done:
            if self._has_workers():
                deadline = None
            elif deadline is None:
                deadline = time.monotonic() + _LONGEST_WITHOUT_WORKERS
                log.warning(
                    "The cluster at %s has no workers left; waiting %g s for one",
                    self._address,
                    _LONGEST_WITHOUT_WORKERS,
                )
            elif time.monotonic() > deadline:
                raise ScenesigError(
                    f"the cluster at {self._address} has no workers; start some, and run again "
                    "to go on from here"
                )
        return future.exception()

    def recover(self) -> None:
        pass

    def close(self) -> None:
        self._client.close()

    def _has_workers(self) -> bool:
        try:
            if self._client.status == "running":
                return bool(self._client.nthreads())
        except OSError as error:
            raise self._gone() from error
        raise self._gone()

    def _gone(self) -> ScenesigError:
        return ScenesigError(f"lost the scheduler at {self._address}; run again to go on from here")


class _Call(Generic[Item, Result]):
    def __init__(self, task: Task[Item, Result], batch: list[Item]) -> None:
        self.task, self.batch = task, batch

    def __call__(self) -> list[Result]:
        return self.task(self.batch)
