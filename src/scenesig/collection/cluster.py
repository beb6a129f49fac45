"""Workers on an existing Dask cluster."""

import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, wait
from importlib.metadata import version
from typing import Any

from scenesig.collection.executors import AnyJob, Executor, Item, Result
from scenesig.collection.parcel import Parcel
from scenesig.errors import ScenesigError, import_extra

log = logging.getLogger(__name__)

_PATIENCE_SECONDS = 15
_POLL_SECONDS = 2
_LONGEST_WITHOUT_WORKERS = 300  # seconds; a batch system may be starting new ones


class DaskExecutor(Executor):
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

    def expect(self, total: int, path: str | None) -> None:
        is_here = path is not None and os.path.exists(path)
        if is_here and not all(self._client.run(os.path.exists, path).values()):
            raise ScenesigError(f"some Dask workers cannot see {path}; mount it at the same place")

    def map(self, jobs: Iterable[AnyJob]) -> Iterator[tuple[AnyJob, list[Any]]]:
        try:
            yield from super().map(jobs)
        except CancelledError as error:
            raise self._gone() from error

    def submit(self, task: Callable[[list[Item]], Result], items: list[Item]) -> Future[Result]:
        if self._client.status != "running":
            raise self._gone()
        future: Future[Result] = self._executor.submit(Parcel(task, items))
        return future

    def wait_for(self, future: Future[Any]) -> BaseException | None:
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
