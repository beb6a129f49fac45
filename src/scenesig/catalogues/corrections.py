"""What a person has said in their catalogue: changes to our tags, and keywords of their own."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from scenesig.catalogues.hidden import hidden_in_other_sidecar, hidden_in_photo, read_sidecar
from scenesig.catalogues.keywords import Keyword, keywords_in, split_item
from scenesig.catalogues.tags import Tag, corrected_label, without_our_tags
from scenesig.catalogues.xmp_packet import NAMESPACES, Packet
from scenesig.catalogues.xmp_record import items_of, take_record
from scenesig.errors import InputError, ScenesigError
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.names import DEFAULT_GROUP, is_same_label, label_key, tidy_label
from scenesig.learning.head import is_none
from scenesig.progress import Progress

log = logging.getLogger(__name__)

_LEAST_RENAMED = 10


def read_corrections(
    sidecars: Iterable[str], group: str, categories: Collection[str]
) -> list[Decision]:
    """Return a decision for each of this group's tags that a person has removed or replaced."""
    known = set(map(label_key, categories))
    tagged = Counter[str]()
    changes: list[tuple[Tag, Decision]] = []
    for sidecar, tag, keywords in _tags_in(sidecars, group):
        tagged[tag.label] += 1
        label = corrected_label(tag, keywords, categories)
        # A guess at a category that is gone was changed along with the category.
        if label and (tag.revision or label_key(tag.label) in known):
            decision = Decision(
                sidecar.removesuffix(".xmp"),
                label,
                Medium.CATALOGUE,
                tag.content_id,
                tag.revision_of(label),
                sidecar,
                rejects=tag.rejected_by(label) if is_none(label) else "",
            )
            changes.append((tag, decision))

    pairs = Counter((tag.label, x.label) for tag, x in changes if not tag.is_theirs)
    renamings = set()
    for (old, new), count in pairs.items():
        is_wholesale = count >= _LEAST_RENAMED and count > tagged[old] / 2
        if is_wholesale and not is_none(new) and label_key(new) not in known:
            renamings.add((old, new))
            log.warning(
                "The tag %s has become %s on %s photos. That looks like a new name for the "
                "keyword, so nothing is learnt from it; rename the category in your examples too",
                *(old, new, f"{count:,}"),
            )
    return [x for tag, x in changes if (tag.label, x.label) not in renamings]


def read_tagged(photos: Sequence[str], wanted: Sequence[str], progress: Progress) -> list[Decision]:
    """Return an example for each photo that carries just one of these keywords of a person's.

    A keyword may be at any level of a hierarchy, or be given with its parents, as ``Places/beach``.
    """
    paths = {x: [tidy_label(part) for part in x.replace("|", "/").split("/")] for x in wanted}
    found = Counter[str]()
    decisions = []
    torn = []
    for done, photo in enumerate(photos):
        progress("Reading keywords", done, len(photos))
        keywords = _own_keywords(photo)
        carried = [x for x, path in paths.items() if any(_holds(y, path) for y in keywords)]
        found.update(carried)
        labels = {label_key(paths[x][-1]): paths[x][-1] for x in carried}
        if len(labels) > 1:
            torn.append(photo)
        elif labels:
            decisions.append(Decision(photo, labels.popitem()[1], Medium.KEYWORD, source=photo))
    progress("Reading keywords", len(photos), len(photos))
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


def _own_keywords(photo: str) -> list[Keyword]:
    """Return the keywords in a photo and its sidecars that are sure to be a person's."""
    try:
        packet = Packet(read_sidecar(Path(f"{photo}.xmp")))
        record = take_record(packet)
        sources = [hidden_in_photo(photo).keywords, hidden_in_other_sidecar(photo).keywords]
    except (ValueError, OSError, ScenesigError):
        return []
    sources.append(keywords_in(packet))
    tags = list(record.tags.values()) if record else []
    excluded = {tag.rejected for tag in tags}
    excluded |= {tag.label for tag in tags if tag.gone and not tag.is_theirs}
    if record:  # what a person has deleted in the sidecar may still be in the photo
        deleted = map(split_item, record.copied.keys() - items_of(packet).keys())
        excluded |= {entry for name, entry in deleted if entry and name == "dc:subject"}
    if not any(is_same_label(tag.group, DEFAULT_GROUP) for tag in tags):
        # In both hierarchical lists it is as we write it, and our record may have been dropped.
        counts = [Counter(x for x in found if x[:-1] == (DEFAULT_GROUP,)) for found in sources]
        strays = [x for found in counts for x, count in found.items() if count > 1]
        tags += [Tag(group, label) for group, label in strays]
    keys = set(map(label_key, excluded))
    keywords = without_our_tags([keyword for found in sources for keyword in found], tags)
    return [keyword for keyword in keywords if label_key(keyword[-1]) not in keys]


def _holds(keyword: Keyword, path: list[str]) -> bool:
    levels = list(map(label_key, keyword))
    wanted = list(map(label_key, path))
    return any(levels[at : at + len(wanted)] == wanted for at in range(len(levels)))
