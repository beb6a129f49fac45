"""Work on sources that is not stored: thumbnails, measures for plots, and samples of values."""

import copy
import io
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from scenesig.collection.executors import Job, Result
from scenesig.collection.extractor import Extractor
from scenesig.errors import InputError, UnreadableImage
from scenesig.files.paths import StrPath
from scenesig.images.formats import out_of_memory
from scenesig.images.options import Reading
from scenesig.images.picture import Picture
from scenesig.images.sources import FileSource, ImageInfo, Loading, Source
from scenesig.images.time_limit import each_within


def map_sources(
    function: Callable[[Source, Loading], Result],
    sources: Sequence[Source],
    reading: Reading,
    extractor: Extractor,
    title: str,
) -> Iterator[Result | UnreadableImage]:
    """Yield the function of each source, computed by the workers, or why there is none."""
    task = partial(_apply, function=function, reading=reading, time_limit=extractor.time_limit)

    def lost(source: Source, seconds: float) -> list[Result | UnreadableImage]:
        return [extractor.problem_of_lost(source, seconds)]

    jobs = (Job(task, batch, lost) for batch in extractor.batches(sources, len(sources)))
    pieces = (piece for _, results in extractor.executor.map(jobs) for piece in results)
    for piece in extractor.tracked(pieces, len(sources), title):
        yield from piece


def map_pictures(
    function: Callable[[Picture], Result],
    paths: Sequence[str],
    reading: Reading,
    extractor: Extractor,
    title: str,
) -> Iterator[tuple[str, Result]]:
    """Yield the path and the function of the picture, for each file that can be read."""
    sources = [FileSource(path) for path in paths]
    results = map_sources(partial(_of_picture, function), sources, reading, extractor, title)
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, UnreadableImage):
            extractor.statistics.note([ImageInfo(path, result)])
        else:
            extractor.statistics.note([ImageInfo(path)])
            yield path, result


def load_picture(path: StrPath, reading: Reading, extractor: Extractor) -> Picture:
    """Decode one file in a worker, where a crash or a hang is an ordinary error."""
    path = os.path.abspath(path)
    if pictures := dict(map_pictures(copy.copy, [path], reading, extractor, "Reading")):
        return pictures[path]
    raise InputError(f"cannot read {path}: {extractor.statistics.skipped[path]}")


def thumbnail(picture: Picture, side: int) -> bytes:
    """Return a JPEG that fits a square of this side."""
    image = picture.to_pillow()
    image.thumbnail((side, side))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=70 if side < 400 else 88)
    return buffer.getvalue()


def _of_picture(function: Callable[[Picture], Result], source: Source, loading: Loading) -> Result:
    return function(source.load(loading)[0])


def _apply(
    sources: list[Source],
    function: Callable[[Source, Loading], Result],
    reading: Reading,
    time_limit: float | None,
) -> list[Result | UnreadableImage]:
    results: list[Result | UnreadableImage] = []
    with Loading(reading) as loading:
        for source in each_within(time_limit, sources):
            try:
                results.append(function(source, loading))
            except UnreadableImage as problem:
                results.append(problem.without_traceback())
            except MemoryError:
                results.append(out_of_memory())
    return results
