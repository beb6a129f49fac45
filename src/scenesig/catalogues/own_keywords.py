"""A person's own keywords as examples, told from tags of ours that have lost their record."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from scenesig.catalogues.hidden import hidden_in_other_sidecar, hidden_in_photo, read_sidecar
from scenesig.catalogues.keywords import Keyword, keywords_in, labels_under, split_item
from scenesig.catalogues.ledger import pictures_given
from scenesig.catalogues.sidecar_names import photo_of, usual_sidecar
from scenesig.catalogues.tags import Tag, without_our_tags
from scenesig.catalogues.xmp_packet import Packet
from scenesig.catalogues.xmp_record import items_of, take_record
from scenesig.errors import InputError, ScenesigError
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.identity import picture_part
from scenesig.labels.names import DEFAULT_GROUP, label_key, tidy_label
from scenesig.learning.head import is_none
from scenesig.runtime.progress import Progress

Identify = Callable[[list[str]], dict[str, str]]  # gives the content ids of some photos


def read_tagged(
    photos: Sequence[str],
    wanted: Sequence[str],
    progress: Progress,
    identify: Identify,
    known: Collection[str] = (),
) -> list[Decision]:
    """Return an example for each of these keywords of a person's that a photo carries.

    A keyword may be at any level of a hierarchy, or be given with its parents, as ``Places/beach``.
    Each must be on some photo, unless its label is `known` from others.
    """
    paths = {keyword: levels_of(keyword) for keyword in wanted}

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
    for photo, (keywords, recorded) in candidates.items():
        picture = picture_part(ids.get(photo, ""))
        unrecorded = (x for x in keywords if len(x) == 2 and label_key(x[0]) not in recorded)
        ours = [Tag(x, y) for x, y in unrecorded if (picture, label_key(x)) in given(y)]
        carried = carried_by(without_our_tags(keywords, ours))
        found.update(carried)
        labels = {label_key(paths[x][-1]): paths[x][-1] for x in carried}
        decisions += [Decision(photo, x, Medium.KEYWORD, source=photo) for x in labels.values()]
    keys = set(map(label_key, known))
    if absent := [x for x in wanted if not found[x] and label_key(paths[x][-1]) not in keys]:
        raise InputError(
            f"no photo has the keyword {', '.join(absent)}, other than from scenesig; check the "
            "spelling, and that your catalogue writes its keywords to the files or to sidecars"
        )
    return decisions


def levels_of(keyword: str) -> list[str]:
    """Return the parents that are named with a keyword, and then its label."""
    return [tidy_label(part) for part in keyword.replace("|", "/").split("/")]


def added_to_untagged(
    keywords: Mapping[str, list[Keyword]],
    group: str,
    categories: Collection[str],
    identify: Identify,
) -> list[Decision]:
    """Return a yes for each category that a person put under the group, where we have no tag.

    `keywords` are those of each sidecar. Any that may be a tag of ours is left out.
    """
    keys = {label_key(name) for name in categories if not is_none(name)}
    pictures = cache(pictures_given)
    found = []
    for sidecar, own in keywords.items():
        photo = photo_of(sidecar)
        for label in labels_under(group, own):
            # In both hierarchical lists it is as we write it, and our record may have been dropped.
            if label_key(label) in keys and own.count((group, label)) < 2:
                with suppress(ValueError, OSError, ScenesigError):
                    if label not in labels_under(group, hidden_in_photo(photo).keywords):
                        found.append((photo, label, sidecar))
    ids = identify([photo for photo, _, _ in found])
    return [
        Decision(photo, tidy_label(label), Medium.CATALOGUE, ids[photo], 1, sidecar)
        for photo, label, sidecar in found
        if photo in ids and (picture_part(ids[photo]), label_key(group)) not in pictures(label)
    ]


def _own_keywords(photo: str) -> tuple[list[Keyword], set[str]]:
    """Return the keywords that a photo's files do not show as ours, and the groups on record."""
    try:
        packet = Packet(read_sidecar(Path(usual_sidecar(photo))))
        record = take_record(packet)
        sources = [hidden_in_photo(photo).keywords, hidden_in_other_sidecar(photo).keywords]
    except (ValueError, OSError, ScenesigError):
        return [], set()
    sources.append(keywords_in(packet))
    tags = list(record.tags.values()) if record else []
    recorded = {label_key(tag.group) for tag in tags}
    excluded = {tag.rejected for tag in tags}
    excluded |= {tag.label for tag in tags if (tag.gone and not tag.is_theirs) or not tag.is_yes}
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
