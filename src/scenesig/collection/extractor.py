"""Features for a list of files, streamed in order from all cores."""

import copy
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np
from threadpoolctl import threadpool_limits

from scenesig.atomic import StrPath
from scenesig.collection.batch import Described, describe_files
from scenesig.collection.pictures import apply_to_files, thumbnail
from scenesig.collection.workers import Result, Task, Workers
from scenesig.descriptors import Descriptor
from scenesig.descriptors.base import BATCH
from scenesig.errors import InputError, UnreadableImage, UsageError
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.picture import Picture
from scenesig.images.stretch import fit_stretch, sample_files
from scenesig.images.walk import OWN_OUTPUT

Progress = Callable[[str, int, int], None]  # what is being done, how many are done, and of how many

SECONDS_PER_FILE = 60.0


def no_progress(title: str, done: int, total: int) -> None:
    """Show nothing."""


@dataclass
class Tally:
    """What became of the files that a run met."""

    read: set[str] = field(default_factory=set)
    left_out: Counter[str] = field(default_factory=Counter)
    skipped: dict[str, UnreadableImage] = field(default_factory=dict)

    def note(self, path: str, problem: UnreadableImage | None) -> None:
        """Count a file by its latest outcome: a fitted range may have made it readable."""
        if problem:
            self.read.discard(path)
            self.skipped[path] = problem
        else:
            self.read.add(path)
            self.skipped.pop(path, None)


class Extractor:
    """Where and how a job describes its files. Use it in a ``with`` block.

    Parameters
    ----------
    jobs : the number of worker processes; by default, one for each usable core.
    progress : called with a title, the number of files done and the number in all.
    time_limit : the seconds that one file may take to decode.
    """

    def __init__(
        self,
        jobs: int | None = None,
        *,
        progress: Progress = no_progress,
        time_limit: float = SECONDS_PER_FILE,
    ) -> None:
        from loky import cpu_count

        if jobs is not None and jobs < 1:
            raise UsageError(f"jobs must be at least 1, got {jobs}")
        self.workers = Workers(jobs or cpu_count())
        self.progress = progress
        self.time_limit = time_limit
        self.tally = Tally()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.workers.close()

    def describe(
        self,
        paths: Sequence[str],
        descriptor: Descriptor,
        reading: Reading = AS_STORED,
        title: str = "Describing",
    ) -> Iterator[Described]:
        """Yield a result for each file in order, but for pictures that scenesig itself wrote."""
        parts = {part.spec(): part for part in descriptor.parts()}
        task = partial(describe_files, parts=parts, reading=reading, time_limit=self.time_limit)
        yield from filter(self._count, self._run(task, paths, self._lost_file, title))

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
        for path, result in zip(paths, self._run(task, paths, self._loss, title), strict=True):
            if isinstance(result, UnreadableImage):
                self.tally.note(path, result)
            else:
                self.tally.note(path, None)
                yield path, result

    def picture(self, path: StrPath, reading: Reading) -> Picture:
        """Decode one file in a worker, where a crash or a hang is an ordinary error."""
        for _, picture in self.apply(copy.copy, [os.fspath(path)], reading, "Reading"):
            return picture
        raise InputError(f"cannot read {path}: {self.tally.skipped[os.fspath(path)]}")

    def thumbnails(self, paths: Iterable[str], reading: Reading, side: int) -> dict[str, bytes]:
        """Return a small JPEG of each file that can be read."""
        shrink = partial(thumbnail, side=side)
        return dict(self.apply(shrink, list(dict.fromkeys(paths)), reading, "Making thumbnails"))

    def fit_stretch(self, paths: Sequence[str], reading: Reading) -> Reading:
        """Return `reading` with one range for all of these files."""
        task = partial(sample_files, reading=reading)
        samples = self._run(task, paths, lambda path, seconds: np.empty(0), "Fitting the range")
        return fit_stretch(list(samples), reading)

    def _run(
        self,
        task: Task[str, Result],
        paths: Sequence[str],
        lost: Callable[[str, float], Result],
        title: str,
    ) -> Iterator[Result]:
        size = min(BATCH, max(1, -(-len(paths) // self.workers.count)))
        batches = (list(paths[start : start + size]) for start in range(0, len(paths), size))
        done = 0
        self.progress(title, done, len(paths))
        with threadpool_limits(1):  # the workers have the cores
            for results in self.workers.map(task, batches, lost):
                done += len(results)
                self.progress(title, done, len(paths))
                yield from results

    def _loss(self, path: str, seconds: float) -> UnreadableImage:
        if seconds >= self.time_limit:
            return UnreadableImage("decoder hung", f"it took more than {self.time_limit:g} s")
        return UnreadableImage("decoder crashed", "the file may be damaged")

    def _lost_file(self, path: str, seconds: float) -> Described:
        return Described(path, self._loss(path, seconds))

    def _count(self, result: Described) -> bool:
        if result.is_own_output:
            self.tally.left_out[OWN_OUTPUT] += 1
        else:
            self.tally.note(result.path, result.problem)
        return not result.is_own_output


def extractor_or_new(extractor: Extractor | None) -> AbstractContextManager[Extractor]:
    """Use the caller's extractor and leave it open, or use a default one and close it."""
    return Extractor() if extractor is None else nullcontext(extractor)
