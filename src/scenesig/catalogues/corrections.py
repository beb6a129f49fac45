"""Reading decisions from sidecars: a person's changes to our tags, and their own keywords."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from scenesig.catalogues.hidden import hidden_in_other_sidecar, hidden_in_photo, read_sidecar
from scenesig.catalogues.keywords import Keyword, keywords_in, labels_under, split_item
from scenesig.catalogues.ledger import folders_given, pictures_given
from scenesig.catalogues.tags import Tag, corrected_label, edit_of, without_our_tags
from scenesig.catalogues.xmp_packet import NAMESPACES, Packet
from scenesig.catalogues.xmp_record import items_of, take_record
from scenesig.errors import InputError, ScenesigError
from scenesig.labels.bulk_edits import BulkEdit, Edit, bulk_edits
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.identity import picture_part
from scenesig.labels.names import DEFAULT_GROUP, is_same_label, label_key, tidy_label
from scenesig.learning.head import NONE, is_none
from scenesig.runtime.progress import Progress

log = logging.getLogger(__name__)


def read_corrections(
    sidecars: Iterable[str], group: str, categories: Collection[str]
) -> tuple[list[Decision], set[str]]:
    """Return the corrections that this group's tags hold, and the labels that we have written.

    A correction is a person's change to a tag, or else one that the tag was written from.
    """
    known = {NONE, *map(label_key, categories)}
    edits = Counter[Edit]()
    held: list[tuple[str, Tag, str | None]] = []
    written = set()
    answered = set()  # the sidecars that show a taught category
    visited = set()
    for sidecar, tag, keywords in _tags_in(sidecars, group):
        written.add(tag.label)
        if edit := edit_of(tag, keywords, categories):
            edits[edit] += 1
            visited.add(sidecar)
        if tag.revision or tag.is_touched:
            held.append((sidecar, tag, corrected_label(tag, keywords, categories)))
        if tag.is_shown and label_key(tag.label) in known:
            answered.add(sidecar)
    bulk = bulk_edits(edits.elements(), categories)
    if elsewhere := _edits_elsewhere(edits, bulk, visited, group, categories):
        wider = bulk_edits((edits + elsewhere).elements(), categories)
        bulk |= {edit: whole for edit, whole in wider.items() if edit in edits}
    for whole in bulk.values():
        _warn_of(whole)

    decisions = []
    for sidecar, tag, label in held:
        is_known = label_key(tag.label) in known or (
            not tag.is_theirs and label_key(tag.rejected) in known
        )
        photo = sidecar.removesuffix(".xmp")
        recorded = Decision(photo, tag.label, Medium.RECORD, tag.content_id, tag.revision, sidecar)
        # If a category has been renamed in the examples too, its corrections follow the new name.
        is_renamed = label and not is_known and not is_none(label) and label_key(label) in known
        if label and Edit(tag.label, label) in bulk and not is_renamed:
            label = None
        # A tag whose category is gone was renamed or deleted in bulk, and is no correction.
        if label and (tag.revision or is_known):
            rejected = tag.rejected_by(label)
            corrected = recorded._replace(
                label=label,
                medium=Medium.CATALOGUE,
                revision=tag.revision_of(label),
                rejects=rejected if is_none(label) else "",
                teaches=not known.isdisjoint(map(label_key, [label, rejected])),
            )
            decisions.append(corrected)
        elif tag.revision and (is_known or sidecar not in answered):  # not another question's
            decisions.append(recorded)
    return decisions, written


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
    tags = _tags_in((path for path in sidecars if path not in visited), group)
    found = (edit_of(tag, keywords, categories) for _, tag, keywords in tags if tag.label in labels)
    return Counter(filter(None, found))


def _warn_of(edit: BulkEdit) -> None:
    if edit.is_fresh_start:
        way_out = "Writing tags gives it afresh, for as long as the category is taught"
    elif is_none(edit.new):
        way_out = (
            "The tag stays off them. To teach that it was wrong, empty their labels in the results "
            "table and set decided_by to user; to tag them afresh, run untag first"
        )
    else:
        way_out = "To rename or merge the category, do so in your examples too"
    log.warning(
        "The tag %s. That looks like an edit of the whole keyword, so it teaches nothing. %s",
        *(edit, way_out),
    )


def read_tagged(
    photos: Sequence[str],
    wanted: Sequence[str],
    progress: Progress,
    identify: Callable[[list[str]], dict[str, str]],
) -> list[Decision]:
    """Return an example for each photo that carries just one of these keywords of a person's.

    A keyword may be at any level of a hierarchy, or be given with its parents, as ``Places/beach``.
    `identify` returns the content ids of some photos.
    """
    paths = {x: [tidy_label(part) for part in x.replace("|", "/").split("/")] for x in wanted}

    def carried_by(keywords: list[Keyword]) -> list[str]:
        return [x for x, path in paths.items() if any(_holds(y, path) for y in keywords)]

    candidates = {}
    for done, photo in enumerate(photos):
        progress("Reading keywords", done, len(photos))
        keywords, recorded = _own_keywords(photo)
        if carried_by(keywords):
            candidates[photo] = keywords, recorded
    progress("Reading keywords", len(photos), len(photos))
    given = cache(pictures_given)

    def may_be_ours(keywords: list[Keyword]) -> bool:
        return any(given(keyword[1]) for keyword in keywords if len(keyword) == 2)

    in_doubt = [photo for photo, (keywords, _) in candidates.items() if may_be_ours(keywords)]
    ids = identify(in_doubt)

    found = Counter[str]()
    decisions = []
    torn = []
    for photo, (keywords, recorded) in candidates.items():
        picture = picture_part(ids.get(photo, ""))
        unrecorded = (x for x in keywords if len(x) == 2 and label_key(x[0]) not in recorded)
        ours = [Tag(x, y) for x, y in unrecorded if (picture, label_key(x)) in given(y)]
        carried = carried_by(without_our_tags(keywords, ours))
        found.update(carried)
        labels = {label_key(paths[x][-1]): paths[x][-1] for x in carried}
        if len(labels) > 1:
            torn.append(photo)
        elif labels:
            decisions.append(Decision(photo, labels.popitem()[1], Medium.KEYWORD, source=photo))
    if absent := [keyword for keyword in wanted if not found[keyword]]:
        raise InputError(
            f"no photo has the keyword {', '.join(absent)}, other than from scenesig; check the "
            "spelling, and that your catalogue writes its keywords to the files or to sidecars"
        )
    if torn:
        log.warning(
            "%s photos have several of the keywords, such as %s, and are not examples. "
            "Keywords that can go together belong in separate groups",
            *(f"{len(torn):,}", torn[0]),
        )
    return decisions


def _tags_in(sidecars: Iterable[str], group: str) -> Iterator[tuple[str, Tag, list[Keyword]]]:
    """Yield each tag of a group, with its sidecar and the person's own keywords there."""
    for sidecar in sidecars:
        with suppress(ValueError, OSError):  # the run that would write it says what is wrong
            data = read_sidecar(Path(sidecar)) or b""
            if NAMESPACES["scenesig"].encode() in data.replace(b"\0", b""):
                packet = Packet(data)
                record = take_record(packet)
                for tag in record.tags.values() if record else ():
                    if is_same_label(tag.group, group):
                        yield sidecar, tag, keywords_in(packet)


def _own_keywords(photo: str) -> tuple[list[Keyword], set[str]]:
    """Return the keywords that a photo's files do not show as ours, and the groups on record."""
    try:
        packet = Packet(read_sidecar(Path(f"{photo}.xmp")))
        record = take_record(packet)
        sources = [hidden_in_photo(photo).keywords, hidden_in_other_sidecar(photo).keywords]
    except (ValueError, OSError, ScenesigError):
        return [], set()
    sources.append(keywords_in(packet))
    tags = list(record.tags.values()) if record else []
    recorded = {label_key(tag.group) for tag in tags}
    excluded = {tag.rejected for tag in tags}
    excluded |= {tag.label for tag in tags if tag.gone and not tag.is_theirs}
    if record:  # what a person has deleted in the sidecar may still be in the photo
        deleted = map(split_item, record.copied.keys() - items_of(packet).keys())
        excluded |= {entry for name, entry in deleted if entry and name == "dc:subject"}
    for tag in tags:
        if tag.is_set_aside:  # a bulk edit does not make it an example
            excluded.update(labels_under(tag.group, sources[-1]))
    if label_key(DEFAULT_GROUP) not in recorded:
        # In both hierarchical lists it is as we write it, and our record may have been dropped.
        counts = [Counter(x for x in found if x[:-1] == (DEFAULT_GROUP,)) for found in sources]
        strays = [x for found in counts for x, count in found.items() if count > 1]
        tags += [Tag(group, label) for group, label in strays]
    keys = set(map(label_key, excluded))
    keywords = without_our_tags([keyword for found in sources for keyword in found], tags)
    return [keyword for keyword in keywords if label_key(keyword[-1]) not in keys], recorded


def _holds(keyword: Keyword, path: list[str]) -> bool:
    levels = list(map(label_key, keyword))
    wanted = list(map(label_key, path))
    return any(levels[at : at + len(wanted)] == wanted for at in range(len(levels)))
