"""Features for files, streamed in order: from the index, all cores, a GPU or a cluster."""

import copy
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from scenesig.collection.batch import Described, Request, compute_prepared, describe_files
from scenesig.collection.identity import Identity, identify_files
from scenesig.collection.index import Index
from scenesig.collection.pictures import apply_to_files, thumbnail
from scenesig.collection.stretch import fit_stretch, sample_files
from scenesig.collection.tally import Tally
from scenesig.collection.workers import Result, Task, Workers
from scenesig.descriptors import Descriptor
from scenesig.descriptors.base import BATCH
from scenesig.errors import InputError, UnreadableImage, UsageError
from scenesig.images.formats import is_named_raw
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.picture import Picture
from scenesig.paths import StrPath
from scenesig.transforms.devices import check_device

Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many

SECONDS_PER_FILE = 60.0
_DEVICE_BATCH = 256


def no_progress(title: str, done: int, total: int) -> None:
    """Show nothing."""


class Extractor:
    """Where and how a job describes its files. Use it in a ``with`` block.

    Parameters
    ----------
    jobs : the number of worker processes; by default, one for each usable core.
    index : a file in which to keep features between runs; by default, none.
    device : ``"cpu"``, or a PyTorch device such as ``"cuda"``. The workers then only decode.
    scheduler : the address of a Dask cluster whose workers see the same paths.
    progress : called with a title, the number of files done and the number in all.
    time_limit : the seconds that one file may take to decode on this machine.
    """

    def __init__(
        self,
        jobs: int | None = None,
        *,
        index: StrPath | None = None,
        device: str = "cpu",
        scheduler: str | None = None,
        progress: Progress = no_progress,
        time_limit: float = SECONDS_PER_FILE,
    ) -> None:
        if jobs is not None and (jobs < 1 or scheduler):
            raise UsageError("--jobs must be at least 1, and does not go with --scheduler")
        check_device(device)
        self.device, self.progress, self.tally = device, progress, Tally()
        # Overrunning ends the process, and a cluster's workers are not ours to end.
        self.time_limit = None if scheduler else time_limit
        self.index = None if index is None else Index(index)
        if scheduler:
            from scenesig.collection.cluster import ClusterWorkers

            self.workers: Workers = ClusterWorkers(scheduler)
        else:
            self.workers = Workers(jobs)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.workers.close()
        if self.index:
            self.index.close()

    def describe(
        self,
        paths: Sequence[str],
        descriptor: Descriptor,
        reading: Reading = AS_STORED,
        title: str = "Describing",
    ) -> Iterator[Described]:
        """Yield a result for each file in order, but for pictures that scenesig itself wrote.

        Each batch is in the index before any of it is yielded.
        """
        parts, here = self.divide(descriptor)
        task = partial(
            describe_files,
            parts=parts,
            reading=reading,
            time_limit=self.time_limit,
            left_to_caller=frozenset(here),
        )
        waiting = deque[list[Described | None]]()  # for each batch in flight, what is stored

        def lacks(image: Described | None) -> bool:
            return image is None or len(image.parts) < len(parts)

        def requests() -> Iterator[list[Request]]:
            unhashed = (list(map(Identity, batch)) for batch in self._batches(paths))
            for identities in self.identify(paths) if self.index else unhashed:
                waiting.append(
                    [self._fetch(identity, reading, list(parts)) for identity in identities]
                )
                yield [
                    Request(identity, frozenset(stored.parts if stored else ()))
                    for identity, stored in zip(identities, waiting[-1], strict=True)
                    if lacks(stored)
                ]

        def lost(request: Request, seconds: float) -> Described:
            return Described(Identity(request.identity.path), self._loss(seconds))

        def batches() -> Iterator[list[Described]]:
            for fresh in self.workers.map(task, requests(), lost):
                compute_prepared(fresh, here, self.device)
                self._keep([image for image in fresh if not image.problem], reading)
                news = iter(fresh)
                yield [
                    x if x and not lacks(x) else _merge(next(news), x) for x in waiting.popleft()
                ]

        for image in self.track(batches(), len(paths), title):
            if image.is_own_output:
                self.tally.own_outputs.add(image.path)
            else:
                self.tally.note(image.path, image.problem)
                yield image

    def divide(self, descriptor: Descriptor) -> tuple[dict[str, Descriptor], dict[str, Descriptor]]:
        """Return a descriptor's parts by spec, and those that this process computes itself."""
        parts = {part.spec(): part for part in descriptor.parts()}
        return parts, {key: x for key, x in parts.items() if x.is_network or self.device != "cpu"}

    def identify(self, paths: Sequence[str]) -> Iterator[list[Identity]]:
        """Yield, in batches, which content each file has; only new or changed ones are read."""
        index, waiting = self.index, deque[list[Identity]]()

        def unknown() -> Iterator[list[str]]:
            for batch in self._batches(paths):
                waiting.append(index.recall(batch) if index else list(map(Identity, batch)))
                yield [identity.path for identity in waiting[-1] if not identity.digest]

        task = partial(identify_files, time_limit=self.time_limit)
        for hashed in self.workers.map(task, unknown(), lambda path, seconds: Identity(path)):
            if index and hashed:
                index.remember(identity for identity in hashed if identity.digest)
            news = iter(hashed)
            yield [identity if identity.digest else next(news) for identity in waiting.popleft()]

    def apply(
        self,
        function: Callable[[Picture], Result],
        paths: Sequence[str],
        reading: Reading,
        title: str,
    ) -> Iterator[tuple[str, Result]]:
        """Yield the path and the function of the picture, for each file that can be read."""
        task = partial(
            apply_to_files, function=function, reading=reading, time_limit=self.time_limit
        )
        results = self._run(task, paths, lambda path, seconds: self._loss(seconds), title)
        for path, result in zip(paths, results, strict=True):
            if isinstance(result, UnreadableImage):
                self.tally.note(path, result)
            else:
                self.tally.note(path, None)
                yield path, result

    def picture(self, path: StrPath, reading: Reading) -> Picture:
        """Decode one file in a worker, where a crash or a hang is an ordinary error."""
        path = os.path.abspath(path)
        if pictures := dict(self.apply(copy.copy, [path], reading, "Reading")):
            return pictures[path]
        raise InputError(f"cannot read {path}: {self.tally.skipped[path]}")

    def thumbnails(self, paths: Iterable[str], reading: Reading, side: int) -> dict[str, bytes]:
        """Return a small JPEG of each file that can be read."""
        shrink = partial(thumbnail, side=side)
        return dict(self.apply(shrink, list(dict.fromkeys(paths)), reading, "Making thumbnails"))

    def fit_stretch(self, paths: Sequence[str], reading: Reading) -> Reading:
        """Return `reading` with one range for all of these files."""
        task = partial(sample_files, reading=reading, time_limit=self.time_limit)
        samples = self._run(task, paths, lambda path, seconds: np.empty(0), "Fitting the range")
        return fit_stretch(list(samples), reading)

    def _fetch(self, identity: Identity, reading: Reading, specs: list[str]) -> Described | None:
        if self.index is None or not identity.digest or is_named_raw(identity.path):
            return None
        return self.index.fetch(identity, reading, specs)

    def _keep(self, images: list[Described], reading: Reading) -> None:
        self.tally.described.update(image.path for image in images)
        if self.index and images:
            self.index.store(images, reading)

    def _batches(self, paths: Sequence[str]) -> Iterator[list[str]]:
        if paths:
            self.workers.require_visible(paths[0])
        most = BATCH if self.device == "cpu" else _DEVICE_BATCH
        return self.workers.share_out(paths, len(paths), most)

    def _run(
        self,
        task: Task[str, Result],
        paths: Sequence[str],
        lost: Callable[[str, float], Result],
        title: str,
    ) -> Iterator[Result]:
        return self.track(self.workers.map(task, self._batches(paths), lost), len(paths), title)

    def track(self, batches: Iterable[list[Result]], total: int, title: str) -> Iterator[Result]:
        """Yield the results of batches from the workers one by one, showing progress."""
        done = 0
        self.progress(title, done, total)
        with threadpool_limits(1, "blas"):  # the workers have the cores
            for results in batches:
                done += len(results)
                self.progress(title, done, total)
                yield from results

    def _loss(self, seconds: float) -> UnreadableImage:
        if self.time_limit and seconds >= self.time_limit:
            return UnreadableImage("decoder hung", f"it took more than {self.time_limit:g} s")
        return UnreadableImage("decoder crashed", "the file may be damaged")


def extractor_or_new(extractor: Extractor | None) -> AbstractContextManager[Extractor]:
    """Use the caller's extractor and leave it open, or use a default one and close it."""
    return Extractor() if extractor is None else nullcontext(extractor)


def _merge(fresh: Described, stored: Described | None) -> Described:
    if stored and stored.digest == fresh.digest:
        fresh.parts |= stored.parts
    return fresh
