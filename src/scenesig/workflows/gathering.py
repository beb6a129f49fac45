"""Everything that a person has decided, from wherever they said it, settled into one list."""

import logging
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from functools import partial

from scenesig.catalogues.corrections import read_corrections
from scenesig.catalogues.own_keywords import read_tagged
from scenesig.catalogues.sidecar_names import adobe_sidecar, usual_sidecar
from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Colour
from scenesig.errors import InputError
from scenesig.files.path_collections import PathSet
from scenesig.files.paths import Paths, StrPath
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import FileListing, find_images
from scenesig.labels.decisions import Decision, Decisions, Medium, settle
from scenesig.labels.examples import ExampleList, list_examples
from scenesig.labels.link_edits import (
    current_record,
    moved_links,
    recorded_corrections,
    written_labels,
)
from scenesig.labels.names import DEFAULT_GROUP, checked_group, is_same_label, label_key
from scenesig.learning.head import NONE
from scenesig.workflows.locating import locate, picture_ids

log = logging.getLogger(__name__)

_MOST_NAMED = 10


def gather_decisions(
    examples: Paths = (),
    photos: Paths = (),
    *,
    tagged: Sequence[str] = (),
    links: StrPath | None = None,
    group: str | None = None,
    categories: Collection[str] = (),
    dropped: Collection[str] = (),
    confirmed: Collection[str] = (),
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
        The collection. A photo that has moved is looked for in it, and the corrections that our
        tags hold are read from its sidecars.
    tagged
        Keywords. The photos that carry them are examples.
    links
        A folder of links, in which a link that was moved to another category is a correction.
    group
        The question that the labels answer; by default that of the tables, or else ``Scene``.
    categories
        Those of a model that is already fitted.
    dropped
        Categories that are no longer taught; see `train`.
    confirmed
        New labels that are no typos, though they resemble a category.
    encoding
        The code page of tables that are not Unicode, such as ``cp1250``.
    """
    listing = find_images(photos)
    listed = list_examples(examples, encoding, categories)
    listed.established.update(confirmed)
    with extractor_or_new(extractor) as extractor:
        return gather_beside(
            listed,
            listing,
            tagged=tagged,
            links=[links] if links else [],
            group=group,
            categories=categories,
            dropped=dropped,
            reading=reading,
            extractor=extractor,
        )


def gather_beside(
    listed: ExampleList,
    listing: FileListing,
    *,
    tagged: Sequence[str],
    links: Sequence[StrPath],
    group: str | None,
    categories: Collection[str],
    dropped: Collection[str],
    reading: Reading,
    extractor: Extractor,
) -> Decisions:
    """Add to what is `listed` all that some photos' keywords, sidecars and links say; settle it."""
    extractor.statistics.left_out.update(listed.left_out)
    identify = partial(picture_ids, describer=Describer(Colour(), reading, extractor))
    if tagged:
        found = {x.label for x in listed.decisions if x.medium is Medium.KEYWORD}
        of_keywords = read_tagged(listing.paths, tagged, extractor.progress, identify, found)
        listed.add(of_keywords)
        listed.established.update(decision.label for decision in of_keywords)
    group = _group_of(listed, group, categories)
    known = {*categories, *(x.label for x in listed.decisions if x.is_yes)} - {""}
    moved_elsewhere = [x for folder in links for x in _add_links(listed, folder, known, group)]
    of_tags, written = read_corrections(_sidecars_of(listing), group, known, identify)
    listed.add(of_tags)
    listed.established |= written
    listed.check(categories, moved_elsewhere)
    # Drop before `settle`, or a dropped label could outrank a correction to its new name.
    named = [
        x._replace(label=listed.renamed.get(label_key(x.label), x.label)) for x in listed.decisions
    ]
    remaining = Decisions(named).dropping(dropped)
    listed.decisions = remaining.found
    places = locate(listed.decisions, listing.paths, reading, extractor)
    return replace(_settled(listed, places, group, known), dropped=remaining.dropped)


def _add_links(listed: ExampleList, links: StrPath, known: set[str], group: str) -> list[Decision]:
    """Add a folder's corrections; return its moves to folders that are no category's."""
    is_among_examples = os.path.abspath(links) in listed.groups
    record = current_record(links, warn=not is_among_examples)
    keys = {NONE, *map(label_key, known)}
    moved = moved_links(links, record, known)
    elsewhere = [x for x in moved if x.is_yes and label_key(x.label) not in keys]
    unknown = {decision.path for decision in elsewhere}
    listed.add([decision for decision in moved if decision.path not in unknown])
    if is_same_label(record.group or DEFAULT_GROUP, group):
        listed.add(recorded_corrections(links, record))
    listed.established |= written_labels(record)
    return elsewhere


def _settled(
    listed: ExampleList, places: list[Decision | None], group: str, known: set[str]
) -> Decisions:
    """Return what stands of the decisions, each of which was found at its place or not at all."""
    pairs = list(zip(listed.decisions, places, strict=True))
    # Our own records are not reported as missing: they stay with their tags or links.
    missing = settle(x for x, place in pairs if not place and x.medium is not Medium.RECORD)
    news = {x.picture(): x for x in sorted(missing, key=_is_tag)}
    _warn_of_missing([x for picture, x in news.items() if picture not in listed.remembered])
    located = list(filter(None, places))
    in_hand = (x for x in located if x.teaches and x.is_yes and x.medium is not Medium.RECORD)
    taught = {*known, *(decision.label for decision in in_hand)}
    keys = {NONE, *map(label_key, taught)}
    # A correction in a tag or a record teaches only a category that is otherwise taught.
    found = settle(
        x._replace(teaches=label_key(x.label) in keys)
        if x.medium in (Medium.RECORD, Medium.CATALOGUE)
        else x
        for x in located
    )
    if recorded := len({x.picture() for x in found if x.medium is Medium.RECORD}):
        log.info(
            "Corrections that only your tags or links hold: %s. They are kept.", f"{recorded:,}"
        )
    return Decisions(
        found,
        missing,
        group,
        listed.shown,
        withdrawn={
            (x.picture(), label_key(x.withdraws)): x.revision for x in located if not x.label
        },
        present_ids={
            x.content_id: y.content_id
            for x, y in pairs
            if y and x.content_id and y.content_id != x.content_id
        },
    )


def _sidecars_of(listing: FileListing) -> Iterator[str]:
    """Yield those that the walk found, and those of named files or written since."""
    yield from listing.sidecars
    walked = PathSet(listing.sidecars)
    beside = filter(
        None, (x(path) for path in listing.paths for x in (usual_sidecar, adobe_sidecar))
    )
    yield from (path for path in beside if os.access(path, os.F_OK) and path not in walked)


def _group_of(listed: ExampleList, wanted: str | None, categories: Collection[str]) -> str:
    """Return the run's group. A table of the default group may join it if its categories fit."""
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


def _is_tag(decision: Decision) -> bool:
    return decision.is_yes and decision.label != NONE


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
