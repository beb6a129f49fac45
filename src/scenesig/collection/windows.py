"""The work done on one batch of a raster's windows."""

from collections.abc import Iterable, Iterator
from functools import partial

from scenesig.collection.batch import Described, compute_prepared
from scenesig.collection.extractor import Extractor
from scenesig.collection.identity import Identity
from scenesig.descriptors import Descriptor
from scenesig.errors import InputError, UnreadableImage
from scenesig.images.raster import Raster, Window, open_raster

# A striped raster is decoded across its whole width for each batch, so batches are long.
_MOST_TOGETHER = 128


def describe_windows(
    raster: Raster,
    windows: Iterable[Window],
    count: int,
    shape: tuple[int, int],
    descriptor: Descriptor,
    extractor: Extractor,
    title: str,
) -> Iterator[Described]:
    """Yield a result for each of `count` windows in order, each resampled to `shape`."""
    parts, here = extractor.divide(descriptor)
    task = partial(
        _describe, raster=raster, shape=shape, parts=parts, left_to_caller=frozenset(here)
    )

    def lost(window: Window, seconds: float) -> Described:
        raise InputError(f"reading {_name(raster, window)} crashes; the raster may be damaged")

    def batches() -> Iterator[list[Described]]:
        extractor.workers.require_visible(raster.path)
        shares = extractor.workers.share_out(windows, count, _MOST_TOGETHER)
        for results in extractor.workers.map(task, shares, lost):
            compute_prepared(results, here, extractor.device)
            yield results

    return extractor.track(batches(), count, title)


def _describe(
    windows: list[Window],
    raster: Raster,
    shape: tuple[int, int],
    parts: dict[str, Descriptor],
    left_to_caller: frozenset[str],
) -> list[Described]:
    results = []
    with open_raster(raster.path) as dataset:
        for window in windows:
            identity = Identity(_name(raster, window))
            try:
                results.append(
                    Described.of(identity, raster.picture(dataset, window, shape), parts)
                )
            except UnreadableImage as problem:
                results.append(Described(identity, problem.without_traceback()))
    compute_prepared(results, {spec: parts[spec] for spec in parts.keys() - left_to_caller})
    return results


def _name(raster: Raster, window: Window) -> str:
    return f"{raster.path} at row {window.top}, column {window.left}"
