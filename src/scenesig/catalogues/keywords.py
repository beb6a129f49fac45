"""Keywords, and the three lists in which catalogues look for them."""

from scenesig.catalogues.xmp_packet import Packet
from scenesig.files.text import as_xml_text
from scenesig.labels.names import is_same_label, label_key

Keyword = tuple[str, ...]  # from the top of a hierarchy to the keyword itself

LISTS = {"dc:subject": "", "lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}


def spell(keyword: Keyword, name: str) -> str:
    """Write a keyword for one of `LISTS`. A separator inside a name becomes the other one."""
    separator = LISTS[name]
    other = "|" if separator == "/" else "/"
    parts = [part.replace(separator, other) for part in keyword] if separator else keyword[-1:]
    return as_xml_text(separator.join(parts))


def keywords_in(packet: Packet) -> list[Keyword]:
    return [
        tuple(entry.split(separator)) if separator else (entry,)
        for name, separator in LISTS.items()
        for entry in packet.items(name)
    ]


def labels_under(group: str, keywords: list[Keyword]) -> list[str]:
    """Return the keywords that stand directly under a group's, each once."""
    children = (x[1] for x in keywords if len(x) > 1 and is_same_label(x[0], group))
    # A separator within a name is spelt differently in each list.
    return list(
        {label_key(name.replace("|", "/")): name for name in reversed([*children])}.values()
    )


def unplaced(keywords: list[Keyword]) -> list[str]:
    """Return the keywords that are in no hierarchy, each once."""
    placed = {part for keyword in keywords if len(keyword) > 1 for part in keyword}
    return list(dict.fromkeys(x[0] for x in keywords if len(x) == 1 and x[0] not in placed))


def carried(keywords: list[Keyword], name: str) -> list[str]:
    """Return the entries by which a new list shows all of these keywords, each once."""
    if LISTS[name]:
        keywords = [x for x in keywords if len(x) > 1] + [(x,) for x in unplaced(keywords)]
    return list(dict.fromkeys(spell(keyword, name) for keyword in keywords))


def keyword_item(name: str, entry: str) -> str:
    return f"{name}={entry}"


def split_item(item: str) -> tuple[str, str | None]:
    """Return an item's property and, if it is a keyword, its entry."""
    name, _, entry = item.partition("=")
    return (name, entry) if name in LISTS else (item, None)
