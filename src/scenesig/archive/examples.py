"""Which remembered examples still hold, and the small copies that stand in while they are away."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, partial
from pathlib import Path, PurePath

from scenesig.collection import Extractor
from scenesig.collection.identification import file_digests
from scenesig.collection.pictures import map_pictures, thumbnail
from scenesig.images.options import Reading
from scenesig.images.picture import WORKING_SIDE
from scenesig.images.walk import has_visible_entries
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.identity import content_id, file_part
from scenesig.labels.names import label_key

_SIDE = 2 * WORKING_SIDE  # so that the shorter side is enough for every descriptor


def examples_away(
    remembered: Iterable[Decision], listed: list[Decision], extractor: Extractor
) -> list[Decision]:
    """Return the examples of folders and tables that are only away, and were not taken out.

    An absent drive looks like a missing or empty folder. So an example was taken out only if its
    category's folder or its table is there without it, or if it is now listed in another place.
    """
    is_populated = cache(has_visible_entries)
    named = {x.path for x in listed if not x.is_correction}

    def is_away(example: Decision) -> bool:
        if example.medium is Medium.FOLDER:
            place = PurePath(os.path.relpath(example.path, example.source))
            return not is_populated(os.path.join(example.source, place.parts[0]))
        is_unreachable = example.path in named and not os.path.exists(example.path)
        return is_unreachable or not os.path.exists(example.source)

    away = list(filter(is_away, remembered))
    digests = file_digests(list(filter(os.path.isfile, named)) if away else [], extractor)
    present = set(map(content_id, digests.values()))
    labels = {(x.path, label_key(x.label)) for x in listed}
    return [
        x
        for x in away
        if file_part(x.content_id) not in present
        and (x.path not in named or (x.path, label_key(x.label)) in labels)
    ]


def new_names(
    remembered: Iterable[Decision], listed: list[Decision], extractor: Extractor
) -> dict[str, str]:
    """Return by its key each category whose examples are now all in one new category."""
    before = defaultdict(set)
    for example in remembered:
        before[label_key(example.label)].add(file_part(example.content_id))
    news = [x for x in listed if not x.is_correction and label_key(x.label) not in before]
    digests = file_digests([x.path for x in news], extractor)
    labels = {content_id(digests[x.path]): x.label for x in news if x.path in digests}
    heirs = {key: {labels[x] for x in ids if x in labels} for key, ids in before.items()}
    return {key: names.pop() for key, names in heirs.items() if len(names) == 1}


def copy_of(example: Decision, folder: Path) -> Path:
    """It has no ending, so that no catalogue takes it for one of the photos."""
    return folder / (file_part(example.content_id) or "unknown")


def changes_to_copies(
    examples: Collection[Decision], folder: Path, reading: Reading, extractor: Extractor
) -> Iterator[tuple[Path, bytes | None, list[str]]]:
    """Yield each copy that is to be made or removed, its content, and the file that it shows."""
    wanted = {copy_of(x, folder): x.path for x in examples if x.content_id and not reading.bands}
    present = set(folder.glob("f*"))
    lacking = {path: copy for copy, path in wanted.items() if copy not in present}
    shrink = partial(thumbnail, side=_SIDE)
    paths = list(filter(os.path.isfile, lacking))
    for path, jpeg in map_pictures(shrink, paths, reading, extractor, "Keeping examples"):
        yield lacking[path], jpeg, [path]
    for copy in sorted(present - wanted.keys()):
        yield copy, None, []
