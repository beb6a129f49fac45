"""Finding the picture that a decision is about, after files have been moved, renamed or edited."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from itertools import chain, product
from pathlib import PurePath

from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.identification import file_digests
from scenesig.descriptors import Colour
from scenesig.images.options import Reading
from scenesig.images.sources import FileSource, ImageInfo, Source, TurnedSource
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.identity import (
    content_id,
    file_part,
    picture_part,
    pixel_digest,
)

Ids = dict[str, str]  # by path
Groups = dict[Hashable, list[str]]  # of paths
Marks = dict[str, list[str]]  # the parts of ids that a path may have had

_OTHER_ORIENTATIONS = range(2, 9)


def locate(
    decisions: Sequence[Decision], photos: Sequence[str], reading: Reading, extractor: Extractor
) -> list[Decision | None]:
    """Return each decision with its picture's present path and id, or nothing if that is gone.

    It is looked for at its path, beside the table that names it, and then among `photos`. A
    picture is the same whichever way up its orientation tag shows it.
    """
    describer = Describer(Colour(), reading, extractor)
    ids = _file_ids((decision.path for decision in decisions), extractor)
    places: list[Decision | None] = [_in_place(x, ids) for x in decisions]
    sought = {
        at: decision._replace(content_id=decision.content_id or _last_id(decision.path, extractor))
        for at, decision in enumerate(decisions)
        if places[at] is None
    }
    sought = {at: decision for at, decision in sought.items() if decision.content_id}

    def look(group_of: Callable[[int], Hashable], groups: Groups, marks: Marks, ids: Ids) -> None:
        """Give each decision the path in its group that has part of its id and ends most alike."""
        index: dict[Hashable, str] = {}
        for group in set(map(group_of, sought)):
            for path in groups.get(group, ()):
                for mark, ending in product(marks.get(path, ()), _endings(path)):
                    index.setdefault((group, mark, ending), path)
        for at, decision in list(sought.items()):
            keys = product(_endings(decision.path), decision.content_id.split("-"))
            matches = (index.get((group_of(at), mark, ending)) for ending, mark in keys)
            if match := next(filter(None, matches), None):
                places[at] = sought.pop(at)._replace(path=match, content_id=ids[match])

    def look_at_ids(group_of: Callable[[int], Hashable], groups: Groups, ids: Ids) -> None:
        look(group_of, groups, {path: x.split("-") for path, x in ids.items()}, ids)

    def look_at_pixels(group_of: Callable[[int], Hashable], groups: Groups) -> None:
        def candidates() -> list[str]:
            wanted = {group_of(at): None for at, x in sought.items() if picture_part(x.content_id)}
            return [path for group in wanted for path in groups.get(group, ())]

        ids = picture_ids(candidates(), describer)
        look_at_ids(group_of, groups, ids)
        readable = [path for path in candidates() if path in ids]
        look(group_of, groups, _turned_marks(readable, describer), ids)

    nearby: Groups = {at: _nearby(decision) for at, decision in sought.items()}
    look_at_ids(int, nearby, _file_ids(chain(*nearby.values()), extractor))
    look_at_pixels(int, nearby)
    if sought:
        ids = _file_ids(photos, extractor)
        look_at_ids(
            lambda at: file_part(sought[at].content_id), _grouped(ids, ids.__getitem__), ids
        )
        by_name = _grouped(photos, os.path.basename)
        look_at_pixels(lambda at: os.path.basename(sought[at].path), by_name)
    return places


def picture_ids(paths: Iterable[str], describer: Describer) -> Ids:
    """Return the whole id of each file that can be read."""
    sources = [FileSource(path) for path in dict.fromkeys(paths)]
    images = _glanced_at(sources, describer)
    return {image.key: content_id(image.digest, image.fingerprint) for image in images}


def _turned_marks(paths: list[str], describer: Describer) -> Marks:
    """A turned fingerprint can differ by rounding from that of the turned picture, so decode it."""
    sources = [TurnedSource(*x) for x in product(dict.fromkeys(paths), _OTHER_ORIENTATIONS)]
    marks = defaultdict(list)
    for image in _glanced_at(sources, describer):
        marks[image.key].append(pixel_digest(image.fingerprint))
    return marks


def _glanced_at(sources: Sequence[Source], describer: Describer) -> list[ImageInfo]:
    uncounted = replace(describer, extractor=describer.extractor.uncounted())
    batches = uncounted.sources(sources, "Comparing") if sources else ()
    return [image for batch in batches for image in batch.readable().images]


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


def _grouped(paths: Iterable[str], key: Callable[[str], str]) -> Groups:
    groups: Groups = defaultdict(list)
    for path in paths:
        groups[key(path)].append(path)
    return groups


def _endings(path: str) -> list[tuple[str, ...]]:
    """Return all of a path's parts, and then ever fewer of the last ones."""
    parts = PurePath(path).parts
    return [parts[start:] for start in range(len(parts) + 1)]
