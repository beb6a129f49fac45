"""Reading decisions from sidecars: a person's changes to our tags, and their additions."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from scenesig.catalogues.hidden import read_sidecar
from scenesig.catalogues.ledger import folders_given
from scenesig.catalogues.own_keywords import Identify, added_to_untagged
from scenesig.catalogues.sidecar_names import photo_of
from scenesig.catalogues.tags import Tagging
from scenesig.catalogues.xmp_packet import NAMESPACES, Packet
from scenesig.catalogues.xmp_record import XmpRecord, take_record
from scenesig.files.text import as_xml_text
from scenesig.labels.bulk_edits import BulkEdit, Edit, bulk_edits
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.names import is_same_label, label_key
from scenesig.learning.head import NONE, is_none

log = logging.getLogger(__name__)


def read_corrections(
    sidecars: Iterable[str], group: str, categories: Collection[str], identify: Identify
) -> tuple[list[Decision], set[str]]:
    """Return the corrections that this group's tags hold, and the labels that we have written.

    A correction is a person's change to the keywords, or else one that a tag was written from.
    """
    edits = Counter[Edit]()
    held = []
    unrecorded = {}
    written = set[str]()
    visited = set()
    for sidecar, tagging in _taggings_in(sidecars, group):
        written.update(tag.label for tag in tagging.tags)
        if found := [x for tag in tagging.tags if (x := tagging.edit_of(tag, categories))]:
            edits.update(found)
            visited.add(sidecar)
        if not tagging.tags:
            unrecorded[sidecar] = tagging.keywords
        elif any(x.revision or x.is_touched for x in tagging.tags) or tagging.additions(
            group, categories
        ):
            held.append((sidecar, tagging))
    bulk = bulk_edits(edits.elements(), categories)
    if elsewhere := _edits_elsewhere(edits, bulk, visited, group, categories):
        wider = bulk_edits((edits + elsewhere).elements(), categories)
        bulk |= {edit: whole for edit, whole in wider.items() if edit in edits}
    for whole in bulk.values():
        _warn_of(whole)
    decisions = [x for pair in held for x in _decisions_in(*pair, group, categories, bulk)]
    return decisions + added_to_untagged(unrecorded, group, categories, identify), written


def has_edited_tags(sidecars: Iterable[str], group: str, categories: Collection[str]) -> bool:
    """Tell whether a person has removed or replaced a tag that we wrote in one of these."""
    taggings = (tagging for _, tagging in _taggings_in(sidecars, group))
    return any(x.successor(tag, categories) for x in taggings for tag in x.tags)


def _decisions_in(
    sidecar: str, tagging: Tagging, group: str, categories: Collection[str], bulk: Collection[Edit]
) -> Iterator[Decision]:
    known = {NONE, *map(label_key, categories)}
    theirs = Decision(photo_of(sidecar), "", Medium.CATALOGUE, source=sidecar)
    for tag in tagging.tags:
        is_known = label_key(tag.label) in known or (
            not tag.is_theirs and label_key(tag.rejected) in known
        )
        label = tagging.successor(tag, categories)
        # If a category has been renamed in the examples too, its corrections follow the new name.
        is_renamed = label and not is_known and not is_none(label) and label_key(label) in known
        is_bulk = label and Edit(tag.label, label) in bulk and not is_renamed
        # A tag whose category is gone was renamed or deleted in bulk, and is no correction.
        if label and not is_bulk and (tag.revision or is_known):
            answers, medium = tagging.change_to(tag, categories), Medium.CATALOGUE
            names = [label, tag.label]
        else:
            answers, medium = tag.answers(), Medium.CATALOGUE if tag.is_theirs else Medium.RECORD
            names = [tag.label, tag.rejected]
        teaches = not known.isdisjoint(map(label_key, names))
        yield from theirs._replace(
            medium=medium, content_id=tag.content_id, teaches=teaches
        ).saying(answers)
    content_id = next((tag.content_id for tag in tagging.tags if not tag.is_detached), "")
    yield from theirs._replace(content_id=content_id).saying(tagging.additions(group, categories))


def _edits_elsewhere(
    edits: Counter[Edit],
    bulk: Collection[Edit],
    visited: set[str],
    group: str,
    categories: Collection[str],
) -> Counter[Edit]:
    """Return what has become, outside this run, of each keyword that is changed on all of it."""
    kept = {edit.old for edit in edits if is_same_label(*edit)}
    labels = {edit.old for edit in edits if edit not in bulk} - kept
    folders = {folder for label in labels for folder in folders_given(label)}
    sidecars = (str(path) for folder in folders for path in Path(folder).glob("*.xmp"))
    taggings = _taggings_in((path for path in sidecars if path not in visited), group)
    found = (
        x.edit_of(tag, categories) for _, x in taggings for tag in x.tags if tag.label in labels
    )
    return Counter(filter(None, found))


def _warn_of(edit: BulkEdit) -> None:
    if edit.is_fresh_start:
        way_out = "Writing tags gives it afresh, for as long as the category is taught"
    elif is_none(edit.new):
        way_out = (
            "The tag stays off them. To teach that it was wrong, delete it in the results "
            "table and set decided_by to user; to tag them afresh, run untag first"
        )
    else:
        way_out = "To rename or merge the category, do so in your examples too"
    log.warning(
        "The tag %s. That looks like an edit of the whole keyword, so it teaches nothing. %s",
        *(edit, way_out),
    )


def _taggings_in(sidecars: Iterable[str], group: str) -> Iterator[tuple[str, Tagging]]:
    """Yield each sidecar that has tags of ours or may name the group."""
    marks = NAMESPACES["scenesig"].encode(), as_xml_text(group).encode()
    for sidecar in sidecars:
        with suppress(ValueError, OSError):  # the run that would write it says what is wrong
            data = read_sidecar(Path(sidecar)) or b""
            if any(mark in data.replace(b"\0", b"") for mark in marks):
                packet = Packet(data)
                yield sidecar, (take_record(packet) or XmpRecord()).tagging(packet, group)
