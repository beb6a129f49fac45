"""Keeping a sidecar's copies of hidden metadata in step with their origins.

It is a three-way merge, item by item, with the record as the common ancestor. What a person has
changed in the sidecar stands, and a copy goes only when they have taken it out of its origin.
"""

from scenesig.catalogues.hidden import Hidden
from scenesig.catalogues.keywords import (
    Keyword,
    carried,
    keyword_item,
    keywords_in,
    spell,
    split_item,
)
from scenesig.catalogues.xmp_packet import Packet, Property
from scenesig.catalogues.xmp_record import (
    KEYWORD_DIGEST,
    NO_VALUE,
    UNKNOWN_VALUE,
    Copy,
    Origin,
    XmpRecord,
    items_of,
)


def follow(packet: Packet, record: XmpRecord, sources: dict[Origin, Hidden], group: str) -> None:
    """Update an untagged packet and its record. Of `sources`, the later outranks the earlier."""
    offered: dict[str, Copy] = {}
    values: dict[str, Property] = {}
    for origin, source in sources.items() if record.is_created else ():
        values |= source.properties
        for tag, value in source.properties.items():
            outranked = offered[tag].digest if tag in offered else NO_VALUE
            offered[tag] = Copy(origin, value.digest, outranked)
    keywords = {Origin.OWN_LIST: _own_keywords(packet, record, group)}
    keywords |= {origin: source.keywords for origin, source in sources.items()}
    offered |= _offered_keywords(keywords, record.started)

    if sources[Origin.PHOTO].is_bare:
        _keep_if_stripped(record)
    present = items_of(packet)
    for item in offered | record.copied:
        offer = offered.get(item)
        copy = record.copied.get(item)
        digest = present.get(item)
        if digest is None:
            if offer is None:
                del record.copied[item]
            elif copy is None or copy.digest != offer.digest:  # else the person deleted it here
                _put(packet, item, values)
                record.copied[item] = offer
        elif copy is None or copy.digest != digest:
            continue  # the person's own value
        elif offer is not None and offer.digest == digest:
            record.copied[item] = offer
        elif not _can_go(item, copy, sources) and not _is_later_edit(offer, copy):
            record.copied[item] = Copy(Origin.GONE, digest, offer.digest if offer else NO_VALUE)
        elif offer is not None:
            _put(packet, item, values)
            record.copied[item] = offer
        else:
            _delete(packet, item)
            del record.copied[item]


def _keep_if_stripped(record: XmpRecord) -> None:
    """Keep the copies if an editor or an optimiser has stripped all of the photo's metadata."""
    items = [item for item, copy in record.copied.items() if copy.origin is Origin.PHOTO]
    # All keywords share one digest, as do the two properties that hold EXIF's caption.
    values = {record.copied[item].digest for item in items}
    if len(values) > 1:  # else the person has deleted the only field
        record.copied |= {x: record.copied[x]._replace(origin=Origin.GONE) for x in items}


def _own_keywords(packet: Packet, record: XmpRecord, group: str) -> list[Keyword]:
    own = Packet()
    for item in items_of(packet):
        name, entry = split_item(item)
        if entry is not None and item not in record.copied:
            own.add(name, [entry])
    # darktable lists each level of a hierarchy as a flat keyword too, ours among them.
    parents = {(group,), *((tag.group,) for tag in record.tags.values())}
    return [keyword for keyword in keywords_in(own) if keyword not in parents]


def _offered_keywords(keywords: dict[Origin, list[Keyword]], lists: list[str]) -> dict[str, Copy]:
    together = [keyword for found in keywords.values() for keyword in found]
    offered = {}
    for name in lists:
        origins = {spell(x, name): origin for origin, found in keywords.items() for x in found}
        for entry in carried(together, name):
            if entry.strip():
                offered[keyword_item(name, entry)] = Copy(origins[entry], KEYWORD_DIGEST)
    return offered


def _can_go(item: str, copy: Copy, sources: dict[Origin, Hidden]) -> bool:
    """Tell whether a copy's origin has been edited, or still holds it; not if it is gone."""
    if copy.origin not in sources:
        return copy.origin is Origin.OWN_LIST
    source = sources[copy.origin]
    return source.is_complete or source.holds.get(item) == copy.digest


def _is_later_edit(offer: Copy | None, copy: Copy) -> bool:
    """Tell a new value from the old one that a copy was hiding all along."""
    return offer is not None and copy.outranks not in (offer.digest, UNKNOWN_VALUE)


def _put(packet: Packet, item: str, values: dict[str, Property]) -> None:
    name, entry = split_item(item)
    if entry is None:
        packet.put(values[item])
    else:
        packet.add(name, [entry])


def _delete(packet: Packet, item: str) -> None:
    name, entry = split_item(item)
    if entry is None:
        packet.delete(name)
    else:
        packet.remove(name, entry)
