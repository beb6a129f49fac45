"""Everything that a person has decided, from wherever they said it, settled into one list."""

import logging
import os
import re
from collections.abc import Collection, Iterator, Sequence

from scenesig.catalogues.corrections import read_corrections, read_tagged
from scenesig.collection import Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.errors import InputError
from scenesig.files.link_moves import current_record
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import FileListing, find_images
from scenesig.labels.decisions import Decision, Decisions, Medium, settle
from scenesig.labels.examples import ExampleList, moved_links, read_examples
from scenesig.labels.names import DEFAULT_GROUP, checked_group, is_same_label, label_key
from scenesig.learning.head import is_none
from scenesig.path_collections import PathSet
from scenesig.paths import Paths, StrPath
from scenesig.workflows.locating import locate

log = logging.getLogger(__name__)

_MOST_NAMED = 10
_BETWEEN_LABELS = re.compile(r"[,;+&/|]| and ")


def gather_decisions(
    examples: Paths = (),
    photos: Paths | FileListing = (),
    *,
    tagged: Sequence[str] = (),
    links: StrPath | None = None,
    group: str | None = None,
    categories: Collection[str] = (),
    encoding: str | None = None,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> Decisions:
    """Read a person's examples and corrections, for `train` and `classify`.

    Parameters
    ----------
    examples
        Folders with a folder per category, label tables, and results tables.
    photos
        The collection. A photo that has moved is looked for in it, and changes to our tags are read
        from its sidecars.
    tagged
        Keywords. The photos that carry them are examples.
    links
        A folder of links, in which a link that was moved to another category is a correction.
    group
        The question that the labels answer; by default that of the tables, or else ``Scene``.
    categories
        Those of a model that is already fitted.
    encoding
        The code page of tables that are not Unicode, such as ``cp1250``.
    """
    listing = photos if isinstance(photos, FileListing) else find_images(photos)
    listed = read_examples(examples, encoding, categories)
    with extractor_or_new(extractor) as extractor:
        extractor.statistics.left_out.update(listed.left_out)
        if tagged:
            listed.add(read_tagged(listing.paths, tagged, extractor.progress))
        group = _group_of(listed, group, categories)
        known = {*categories, *(decision.label for decision in listed.decisions)}
        if links:
            keys = set(map(label_key, known))
            moved = moved_links(links, current_record(links), known)
            listed.add([x for x in moved if label_key(x.label) in keys or is_none(x.label)])
        listed.add(read_corrections(_sidecars_of(listing), group, known))
        _check_one_label_each(listed.decisions, categories)
        places = locate(listed.decisions, listing.paths, reading, extractor)
    missing = settle(x for x, place in zip(listed.decisions, places, strict=True) if place is None)
    _warn_of_missing(missing)
    return Decisions(settle(filter(None, places)), missing, group, listed.shown)


def _sidecars_of(listing: FileListing) -> Iterator[str]:
    """Yield those that the walk found, and those of named files or written since."""
    yield from listing.sidecars
    walked = PathSet(listing.sidecars)
    beside = (f"{path}.xmp" for path in listing.paths)
    yield from (path for path in beside if os.access(path, os.F_OK) and path not in walked)


def _group_of(listed: ExampleList, wanted: str | None, categories: Collection[str]) -> str:
    """Labels from before there was a named group may be taken into one with their categories."""
    named = (x for x in listed.groups.values() if not is_same_label(x, DEFAULT_GROUP))
    group = checked_group(next(named, DEFAULT_GROUP) if wanted is None else wanted)
    taught = [x.label for x in listed.decisions if not x.is_correction]
    known = set(map(label_key, [*categories, *taught]))
    for source, other in listed.groups.items():
        fits = known.issuperset(map(label_key, listed.shown.get(source, ())))
        if not (is_same_label(other, group) or (is_same_label(other, DEFAULT_GROUP) and fits)):
            raise InputError(
                f"{source} is of the group {other}, and this run is of the group {group}; "
                "each group has its own examples, tables and folder of links"
            )
    return group


def _check_one_label_each(decisions: list[Decision], of_model: Collection[str]) -> None:
    typed = {x.label: x for x in decisions if x.medium is Medium.TABLE}
    declared = {x.label for x in decisions if x.medium <= Medium.FOLDER}.union(of_model)
    keys = set(map(label_key, [*typed, *declared]))
    for label, decision in typed.items():
        parts = list(map(label_key, _BETWEEN_LABELS.split(label)))
        if len(parts) > 1 and keys.issuperset(parts) and label not in declared:
            raise InputError(
                f"{decision.source} gives {decision.path} the label {label!r}, but a photo has one "
                "label in a run. Keep one here. For several tags on a photo, ask each question in "
                "a run of its own, with --group (group= in Python)"
            )


def _warn_of_missing(missing: list[Decision]) -> None:
    for decision in missing[:_MOST_NAMED]:
        problem = "has changed or cannot be read" if os.path.lexists(decision.path) else "is gone"
        place = f"{decision.source}, line {decision.line}" if decision.line else decision.source
        log.warning("%s: %s (%s) %s", place, decision.path, decision.label, problem)
    if missing:
        log.warning(
            "Labels whose photos were not found: %s. They are kept for when the photos are back. "
            "Relative paths start from a table's own folder",
            f"{len(missing):,}",
        )
