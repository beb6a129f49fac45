"""Features for many sources, streamed in order: from the index, or else from the workers."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scenesig.collection.executors import Job
from scenesig.collection.extractor import Extractor
from scenesig.collection.identification import identified
from scenesig.collection.index import Keyed
from scenesig.descriptors import Descriptor
from scenesig.descriptors.batch import Batch, ImageInfo
from scenesig.descriptors.describing import Plan, Unfinished, describe_batch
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
    extraction = _Extraction(descriptor, reading.over(descriptor.reading()), extractor)
    batches = extractor.batches(sources, count)
    if extractor.index:
        batches = identified(batches, extractor)
    outcomes = extractor.executor.map(map(extraction.job_for, batches))
    finished = (extraction.finish(job, results) for job, results in outcomes)
    return extractor.tracked(finished, count, title)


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
        batch = Batch.blank([ImageInfo(source.key) for source in sources], plan.width)
        lacking = index.fill(batch, sources, reading, parts)
        yield batch.where([not row.any() for row in lacking])


def describe_inline(
    sources: Sequence[Source], descriptor: Descriptor, reading: Reading
) -> list[Batch]:
    """Describe sources in this process, without an index. One that cannot be read is an error."""
    with Extractor(jobs=0) as extractor:
        batches = describe(sources, descriptor, reading, extractor, count=len(sources))
        return [batch.complete() for batch in batches]


def find_files(paths: Paths | FileListing, extractor: Extractor) -> list[str]:
    """Return the images under `paths`, and count what was left out."""
    listing = paths if isinstance(paths, FileListing) else find_images(paths)
    extractor.statistics.note_collection(listing)
    return listing.paths


@dataclass
class _Describing(Job[Source, Unfinished]):
    """The job of filling in what the index lacks of a batch: these `parts` of these `rows`."""

    sources: list[Source]
    batch: Batch
    rows: list[int]
    parts: Keyed
    plan: Plan


class _Extraction:
    """The two steps that the main process takes for each batch, before and after the workers."""

    def __init__(self, descriptor: Descriptor, reading: Reading, extractor: Extractor) -> None:
        self._extractor = extractor
        self._plan = Plan.of(descriptor, reading=reading, time_limit=extractor.time_limit)
        # Only a descriptor that is stored needs a spec.
        self._parts = [
            (part.descriptor.spec() if extractor.index else "", part) for part in self._plan.parts
        ]

    def job_for(self, sources: list[Source]) -> _Describing:
        batch = Batch.blank([ImageInfo(source.key) for source in sources], self._plan.width)
        rows = list(range(len(sources)))
        parts = self._parts
        if self._extractor.index:
            lacking = self._extractor.index.fill(batch, sources, self._plan.reading, parts)
            rows = np.flatnonzero(lacking.any(axis=1)).tolist()
            parts = [part for part, column in zip(parts, lacking.T, strict=True) if column.any()]
        plan = replace(self._plan, parts=[part for _, part in parts])
        if rows:
            for part in plan.parts:
                part.descriptor.find_weights()
        left = [at for at, part in enumerate(plan.parts) if self._stays_here(part.descriptor)]
        return _Describing(
            task=partial(describe_batch, plan=plan, left=left),
            items=[sources[row] for row in rows],
            lost=self._lost,
            sources=sources,
            batch=batch,
            rows=rows,
            parts=parts,
            plan=plan,
        )

    def finish(self, job: _Describing, results: list[Unfinished]) -> Batch:
        extractor = self._extractor
        batch = job.batch
        if results:
            pieces = (result.finished(job.plan, extractor.device) for result in results)
            fresh = Batch.joined(pieces, job.plan.width)
            self._merge(job, fresh)
            if extractor.index:
                extractor.index.store(fresh, self._plan.reading, job.parts)
        described = set(job.rows)
        for row, source in enumerate(job.sources):
            if isinstance(source, FileSource):
                extractor.statistics.note(batch.images[row], is_new=row in described)
        return batch

    def _stays_here(self, descriptor: Descriptor) -> bool:
        is_on_gpu = descriptor.runs_on_gpu and self._extractor.device != "cpu"
        return is_on_gpu or not descriptor.runs_in_workers

    def _merge(self, job: _Describing, fresh: Batch) -> None:
        for _, part in job.parts:
            part.fill(job.batch, job.rows, fresh.features[:, part.columns[0]])
        is_partly_stored = len(job.parts) < len(self._parts)
        for row, image in zip(job.rows, fresh.images, strict=True):
            if is_partly_stored and image.digest not in (b"", job.batch.images[row].digest):
                image = ImageInfo(image.key, changed_meanwhile())
            job.batch.images[row] = image

    def _lost(self, source: Source, seconds: float) -> Unfinished:
        image = ImageInfo(source.key, self._extractor.problem_of_lost(source, seconds))
        return Unfinished(Batch.blank([image], self._plan.width), {})
