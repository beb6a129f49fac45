"""Features for many sources, streamed in order: from the index, or else from the workers."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from itertools import starmap

import numpy as np

from scenesig.collection.executors import Job
from scenesig.collection.extractor import Extractor
from scenesig.collection.identification import identified
from scenesig.collection.scoring import Judge, Judged
from scenesig.collection.work import Outcome, Work
from scenesig.descriptors import Descriptor
from scenesig.descriptors.batch import Batch, ImageInfo
from scenesig.descriptors.describing import Plan, Unfinished
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource, Source, changed_meanwhile
from scenesig.images.walk import FileListing, find_images
from scenesig.paths import Paths


def describe(
    sources: Iterable[Source],
    descriptor: Descriptor,
    reading: Reading,
    extractor: Extractor,
    *,
    count: int,
    title: str = "Describing",
) -> Iterator[Batch]:
    """Yield a row for each of `count` sources. Each batch is in the index before it is yielded."""
    extraction = _Extraction(descriptor, reading, extractor)
    return (outcome.batch for outcome in extraction.run(sources, count, title))


def judge_sources(
    sources: Iterable[Source],
    descriptor: Descriptor,
    reading: Reading,
    extractor: Extractor,
    judge: Judge,
    *,
    count: int,
    title: str = "Classifying",
) -> Judged:
    """Yield each source's verdict. A worker judges what it describes, and keeps the features."""
    with ExitStack() as stack:
        # A run that the index can answer sends nothing.
        shared = cache(lambda: stack.enter_context(extractor.executor.sharing(judge)))
        extraction = _Extraction(descriptor, reading, extractor, shared)
        for batch, _, verdicts in extraction.run(sources, count, title):
            yield from zip(batch.images, verdicts or judge.verdicts(batch), strict=True)


def describe_files(
    paths: Sequence[str],
    descriptor: Descriptor,
    reading: Reading,
    extractor: Extractor,
    title: str = "Describing",
) -> Iterator[Batch]:
    """Describe files that a walk has found, leaving out the pictures that scenesig itself wrote."""
    sources = map(FileSource, paths)
    for batch in describe(sources, descriptor, reading, extractor, count=len(paths), title=title):
        yield batch.without_own_outputs()


def stored_features(
    paths: Sequence[str], descriptor: Descriptor, reading: Reading, extractor: Extractor
) -> Iterator[Batch]:
    """Yield those of these files that the index has features for. Nothing is described."""
    if not (index := extractor.index):
        return
    plan = Plan.of(descriptor)
    parts = [(part.descriptor.spec(), part) for part in plan.parts]
    for sources in identified(extractor.batches(map(FileSource, paths), len(paths)), extractor):
        if stored := index.find(sources, reading, parts, plan.width):
            batch, lacking = stored
            yield batch.where([not row.any() for row in lacking])


def describe_inline(
    sources: Sequence[Source], descriptor: Descriptor, reading: Reading
) -> list[Batch]:
    """Describe sources in this process, without an index. One that cannot be read is an error."""
    with Extractor(jobs=0) as extractor:
        batches = describe(sources, descriptor, reading, extractor, count=len(sources))
        return [batch.complete() for batch in batches]


def find_files(paths: Paths | FileListing, extractor: Extractor) -> Sequence[str]:
    """Return the images under `paths`, and count what was left out."""
    listing = paths if isinstance(paths, FileListing) else find_images(paths)
    extractor.statistics.note_collection(listing)
    return listing.paths


@dataclass
class _Describing(Job[Source, Outcome | Unfinished]):
    """The job of filling in what the index lacks of a batch: the parts `specs` of these `rows`."""

    work: Work
    are_files: bool
    batch: Batch  # empty if the index has nothing of it
    rows: list[int]
    specs: list[str]


class _Extraction:
    """The two steps that the main process takes for each batch, before and after the workers."""

    def __init__(
        self,
        descriptor: Descriptor,
        reading: Reading,
        extractor: Extractor,
        share_judge: Callable[[], Callable[[], Judge]] | None = None,
    ) -> None:
        self._extractor = extractor
        self._share_judge = share_judge
        reading = reading.over(descriptor.reading())
        self._plan = Plan.of(descriptor, reading=reading, time_limit=extractor.time_limit)
        # Only a descriptor that is stored needs a spec.
        self._parts = [
            (part.descriptor.spec() if extractor.index else "", part) for part in self._plan.parts
        ]

    def run(self, sources: Iterable[Source], count: int, title: str) -> Iterator[Outcome]:
        extractor = self._extractor
        batches = extractor.batches(sources, count)
        if extractor.index:
            batches = identified(batches, extractor)
        finished = starmap(self._finish, extractor.executor.map(map(self._job_for, batches)))
        return extractor.tracked(finished, count, title, lambda outcome: len(outcome.batch))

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
        left = [at for at, part in enumerate(plan.parts) if self._stays_here(part.descriptor)]
        judge = self._share_judge() if self._share_judge and not (batch or left) else None
        work = Work(plan, left, is_for_index=bool(index), judge=judge)
        return _Describing(
            task=work,
            items=[sources[row] for row in rows],
            lost=self._lost,
            work=work,
            are_files=isinstance(sources[0], FileSource),
            batch=batch,
            rows=rows,
            specs=[spec for spec, _ in parts],
        )

    def _finish(self, job: _Describing, results: list[Outcome | Unfinished]) -> Outcome:
        extractor = self._extractor
        if results:
            fresh = self._concluded(job.work, results)
            if extractor.index:
                extractor.index.store(
                    job.items, fresh.batch.images, fresh.packed, self._plan.reading, job.specs
                )
            if job.are_files:
                extractor.statistics.note(fresh.batch.images, are_new=True)
            if not job.batch:
                return fresh
            self._merge(job, fresh.batch)
        if job.are_files:
            extractor.statistics.note(job.batch.images)
        return Outcome(job.batch, [], None)

    def _concluded(self, work: Work, results: list[Outcome | Unfinished]) -> Outcome:
        """Return one outcome. There are several results after a crash, one for each source."""
        work = replace(work, judge=None)
        device = self._extractor.device
        pieces = [
            x if isinstance(x, Outcome) else work.conclude(x.finished(work.plan, device))
            for x in results
        ]
        return pieces[0] if len(pieces) == 1 else Outcome.joined(pieces)

    def _stays_here(self, descriptor: Descriptor) -> bool:
        is_on_gpu = descriptor.runs_on_gpu and self._extractor.device != "cpu"
        return is_on_gpu or not (descriptor.runs_in_workers or self._extractor.executor.is_remote)

    def _merge(self, job: _Describing, fresh: Batch) -> None:
        for part in job.work.plan.parts:
            part.fill(job.batch, job.rows, fresh.features[:, part.columns[0]])
        is_partly_stored = len(job.specs) < len(self._parts)
        for row, image in zip(job.rows, fresh.images, strict=True):
            if is_partly_stored and image.digest not in (b"", job.batch.images[row].digest):
                image = ImageInfo(image.key, changed_meanwhile())
            job.batch.images[row] = image

    def _lost(self, source: Source, seconds: float) -> Unfinished:
        image = ImageInfo(source.key, self._extractor.problem_of_lost(source, seconds))
        return Unfinished(Batch.blank([image], self._plan.width), {})
