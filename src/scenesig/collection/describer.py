"""Features for many sources, streamed in order: from the index, or else from the workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import starmap

import numpy as np

from scenesig.collection.executors import Job
from scenesig.collection.extractor import Extractor
from scenesig.collection.identification import identified
from scenesig.collection.scoring import Judge, Judged
from scenesig.collection.work import Work
from scenesig.descriptors import Descriptor
from scenesig.descriptors.batch import Batch
from scenesig.descriptors.describing import Computable, Plan, finish
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource, ImageInfo, Source, changed_meanwhile


@dataclass(frozen=True)
class Describer:
    """What to measure, how to read the files, and where the work is done."""

    descriptor: Descriptor
    reading: Reading
    extractor: Extractor

    def using(self, descriptor: Descriptor) -> "Describer":
        return replace(self, descriptor=descriptor)

    def sources(self, sources: Sequence[Source], title: str = "Describing") -> Iterator[Batch]:
        """Yield a row for each source. Each batch is in the index before it is yielded."""
        return _Extraction(self).run(sources, len(sources), title)

    def files(self, paths: Sequence[str], title: str = "Describing") -> Iterator[Batch]:
        """Describe files that a walk has found, but for the pictures that scenesig itself wrote."""
        for batch in _Extraction(self).run(map(FileSource, paths), len(paths), title):
            yield batch.without_own_outputs()

    def joined(self, batches: Iterable[Batch]) -> Batch:
        return Batch.joined(batches, self.descriptor.width())

    def judged(
        self, sources: Iterable[Source], judge: Judge, count: int, title: str = "Classifying"
    ) -> Judged:
        """Yield each source's verdict. A worker judges what it describes."""
        with ExitStack() as stack:
            # A run that the index can answer sends nothing.
            shared = cache(lambda: stack.enter_context(self.extractor.executor.sharing(judge)))
            for batch in _Extraction(self, shared).run(sources, count, title):
                yield from zip(batch.images, batch.verdicts or judge.verdicts(batch), strict=True)

    def stored(self, paths: Sequence[str]) -> Iterator[Batch]:
        """Yield those of these files that the index has features for. Nothing is described."""
        if not (index := self.extractor.index):
            return
        plan = Plan.of(self.descriptor)
        parts = [(part.descriptor.spec(), part) for part in plan.parts]
        for sources in identified(map(FileSource, paths), len(paths), self.extractor):
            if stored := index.find(sources, self.reading, parts, plan.width):
                batch, lacking = stored
                yield batch.where([not row.any() for row in lacking])


def describe_inline(sources: Sequence[Source], descriptor: Descriptor, reading: Reading) -> Batch:
    """Describe sources in this process, without an index. One that cannot be read is an error."""
    with Extractor(jobs=0) as extractor:
        describer = Describer(descriptor, reading, extractor)
        return describer.joined(map(Batch.complete, describer.sources(sources)))


@dataclass
class _Describing(Job[Source, Batch]):
    """The job of filling in what the index lacks of a batch: the parts `specs` of these `rows`."""

    task: Work
    are_files: bool
    batch: Batch  # empty if the index has nothing of it
    rows: list[int]
    specs: list[str]


class _Extraction:
    """The two steps that the main process takes for each batch, before and after the workers."""

    def __init__(
        self, describer: Describer, share_judge: Callable[[], Callable[[], Judge]] | None = None
    ) -> None:
        descriptor, extractor = describer.descriptor, describer.extractor
        self._extractor = extractor
        self._share_judge = share_judge
        reading = describer.reading.over(descriptor.reading())
        self._plan = Plan.of(descriptor, reading=reading, time_limit=extractor.time_limit)
        # Only a descriptor that is stored needs a spec.
        self._parts = [
            (part.descriptor.spec() if extractor.index else "", part) for part in self._plan.parts
        ]

    def run(self, sources: Iterable[Source], count: int, title: str) -> Iterator[Batch]:
        extractor = self._extractor
        if extractor.index:
            batches = identified(sources, count, extractor)
        else:
            batches = extractor.batches(sources, count)
        finished = starmap(self._finish, extractor.executor.map(map(self._job_for, batches)))
        return extractor.tracked(finished, count, title)

    def _job_for(self, sources: list[Source]) -> _Describing:
        index = self._extractor.index
        batch = Batch.blank([], self._plan.width)
        rows = list(range(len(sources)))
        parts = self._parts
        if index and (stored := index.find(sources, self._plan.reading, parts, self._plan.width)):
            batch, lacking = stored
            rows = np.flatnonzero(lacking.any(axis=1)).tolist()
            parts = [part for part, column in zip(parts, lacking.T, strict=True) if column.any()]
        plan = replace(self._plan, parts=[part for _, part in parts])
        if rows:
            for part in plan.parts:
                part.descriptor.find_weights()
        deferred = [at for at, part in enumerate(plan.parts) if self._stays_here(part.descriptor)]
        judge = self._share_judge() if self._share_judge and not (batch or deferred) else None
        work = Work(plan, deferred, is_for_index=bool(index), judge=judge)
        return _Describing(
            task=work,
            items=[sources[row] for row in rows],
            lost=partial(self._lost, work),
            are_files=isinstance(sources[0], FileSource),
            batch=batch,
            rows=rows,
            specs=[spec for spec, _ in parts],
        )

    def _finish(self, job: _Describing, results: list[Batch]) -> Batch:
        """There are several results after a crash, one for each source."""
        extractor = self._extractor
        if results:
            if job.task.deferred:
                results = [
                    job.task.conclude(finish(x, job.task.plan, extractor.device)) for x in results
                ]
            fresh = Batch.joined(results, results[0].features.shape[1])
            if extractor.index:
                extractor.index.store(job.items, fresh, self._plan.reading, job.specs)
                fresh.packed = []
            if job.are_files:
                extractor.statistics.note(fresh.images, are_new=True)
            if not job.batch:
                return fresh
            self._merge(job, fresh)
        if job.are_files:
            extractor.statistics.note(job.batch.images)
        return job.batch

    def _stays_here(self, descriptor: Computable) -> bool:
        is_on_gpu = descriptor.runs_on_gpu and self._extractor.device != "cpu"
        return is_on_gpu or not (descriptor.runs_in_workers or self._extractor.executor.is_remote)

    def _merge(self, job: _Describing, fresh: Batch) -> None:
        for part in job.task.plan.parts:
            part.fill(job.batch, job.rows, fresh.features[:, part.columns[0]])
        is_partly_stored = len(job.specs) < len(self._parts)
        for row, image in zip(job.rows, fresh.images, strict=True):
            if is_partly_stored and image.digest not in (b"", job.batch.images[row].digest):
                image = ImageInfo(image.key, changed_meanwhile())
            job.batch.images[row] = image

    def _lost(self, work: Work, source: Source, seconds: float) -> Batch:
        """Return what a worker would for a source that cannot be read."""
        image = ImageInfo(source.key, self._extractor.problem_of_lost(source, seconds))
        batch = replace(work, judge=None).conclude(Batch.blank([image], self._plan.width))
        if work.judge:
            return replace(batch, features=batch.features[:, :0], verdicts=[None])
        return batch
