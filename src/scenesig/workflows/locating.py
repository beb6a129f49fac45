"""Finding the picture that a decision is about, after files have been moved, renamed or edited."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, takewhile
from pathlib import PurePath

from scenesig.collection import Extractor
from scenesig.collection.extraction import describe
from scenesig.collection.identification import file_digests
from scenesig.descriptors import Colour, Descriptor
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.identity import content_id, file_part, is_same_picture

Ids = dict[str, str]  # by path


def locate(
    decisions: Sequence[Decision], photos: Sequence[str], reading: Reading, extractor: Extractor
) -> list[Decision | None]:
    """Return each decision with its picture's present path and id, or nothing if that is gone.

    It is looked for at its path, beside the table that names it, and then among `photos`.
    """
    ids = _file_ids((decision.path for decision in decisions), extractor)
    places: list[Decision | None] = [_in_place(x, ids) for x in decisions]
    sought = {
        at: decision._replace(content_id=decision.content_id or _last_id(decision.path, extractor))
        for at, decision in enumerate(decisions)
        if places[at] is None
    }
    sought = {at: decision for at, decision in sought.items() if decision.content_id}

    def look(candidates: dict[int, list[str]], ids: Ids) -> None:
        for at, decision in list(sought.items()):
            wanted = decision.content_id
            if matches := [x for x in candidates[at] if is_same_picture(ids.get(x, ""), wanted)]:
                path = max(matches, key=lambda match: _shared_ending(match, decision.path))
                places[at] = sought.pop(at)._replace(path=path, content_id=ids[path])

    def look_at_pixels(candidates: dict[int, list[str]]) -> None:
        paths = [path for at in sought for path in candidates[at]]
        look(candidates, picture_ids(paths, Colour(), reading, extractor))

    nearby = {at: _nearby(decision) for at, decision in sought.items()}
    look(nearby, _file_ids(chain(*nearby.values()), extractor))
    look_at_pixels(nearby)
    if sought:
        ids = _file_ids(photos, extractor)
        by_content = _grouped(ids, ids.__getitem__)
        look({at: by_content[file_part(x.content_id)] for at, x in sought.items()}, ids)
        by_name = _grouped(photos, os.path.basename)
        look_at_pixels({at: by_name[os.path.basename(x.path)] for at, x in sought.items()})
    return places


def picture_ids(
    paths: Iterable[str], descriptor: Descriptor, reading: Reading, extractor: Extractor
) -> Ids:
    """Return the whole id of each file that can be read."""
    sources = [FileSource(path) for path in dict.fromkeys(paths)]
    if not sources:
        return {}
    with extractor.uncounted():
        batches = describe(
            sources, descriptor, reading, extractor, count=len(sources), title="Comparing"
        )
        images = [image for batch in batches for image in batch.readable().images]
    return {image.key: content_id(image.digest, image.fingerprint) for image in images}


def _file_ids(paths: Iterable[str], extractor: Extractor) -> Ids:
    files = list(filter(os.path.isfile, dict.fromkeys(paths)))
    return {path: content_id(digest) for path, digest in file_digests(files, extractor).items()}


def _in_place(decision: Decision, ids: Ids) -> Decision | None:
    present = ids.get(decision.path, "")
    if decision.content_id:
        return decision if file_part(decision.content_id) == present else None
    # What is wrong with a file in a folder of examples is reported when it is read.
    is_there = os.path.isfile(decision.path) or decision.medium is Medium.FOLDER
    return decision._replace(content_id=present) if is_there else None


def _last_id(path: str, extractor: Extractor) -> str:
    """For a row without an id, the index may remember what its file held."""
    return content_id(extractor.index.last_digest(path)) if extractor.index else ""


def _nearby(decision: Decision) -> list[str]:
    """Return the file at its path, and where that would be if it had moved with its table."""
    parts = PurePath(decision.path).parts
    folder = os.path.dirname(decision.source)
    moved = [os.path.join(folder, *parts[start:]) for start in range(1, len(parts))]
    return list(filter(os.path.isfile, [decision.path, *moved]))


def _grouped(paths: Iterable[str], key: Callable[[str], str]) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups


def _shared_ending(first: str, second: str) -> int:
    pairs = zip(*(PurePath(path).parts[::-1] for path in (first, second)), strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
