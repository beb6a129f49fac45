"""Keywords, and the three lists in which catalogues look for them."""

from scenesig.catalogues.xmp_packet import Packet
from scenesig.text import as_xml_text

Keyword = tuple[str, ...]  # from the top of a hierarchy to the keyword itself

LISTS = {"dc:subject": "", "lr:hierarchicalSubject": "|", "digiKam:TagsList": "/"}
PARENT = "Scene"  # the keyword under which our labels stand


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


def carried(keywords: list[Keyword], name: str) -> list[str]:
    """Return the entries by which a new list shows all of these keywords, each once."""
    if LISTS[name]:
        placed = {part for keyword in keywords if len(keyword) > 1 for part in keyword}
        flat = (keyword for keyword in keywords if len(keyword) == 1 and keyword[0] not in placed)
        keywords = [*(keyword for keyword in keywords if len(keyword) > 1), *flat]
    return list(dict.fromkeys(spell(keyword, name) for keyword in keywords))
