"""Keyword lists in an XMP packet, edited so that everything else stays as it is."""

import hashlib
from typing import Any

from lxml import etree

NAMESPACES = {
    "rdf": "http://www.w3.org/1999/02/22-rdf-syntax-ns#",
    "dc": "http://purl.org/dc/elements/1.1/",
    "lr": "http://ns.adobe.com/lightroom/1.0/",
    "digiKam": "http://www.digikam.org/ns/1.0/",
    "scenesig": "urn:scenesig:xmp:1/",
}
MAX_PACKET_BYTES = 64 * 2**20

_EMPTY = f"""<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="{NAMESPACES["rdf"]}">
 </rdf:RDF>
</x:xmpmeta>"""
_ORDERED = ("digiKam:TagsList",)


def _tag(name: str) -> str:
    prefix, _, local = name.partition(":")
    return f"{{{NAMESPACES[prefix]}}}{local}"


class Packet:
    """A parsed packet. Lists are named as in ``dc:subject``."""

    def __init__(self, data: bytes | None = None) -> None:
        """Parse a packet, or start an empty one; raise `ValueError` if it is not XMP."""
        parser = etree.XMLParser(resolve_entities=False, no_network=True, huge_tree=True)
        try:
            self._tree = etree.fromstring(data or _EMPTY, parser).getroottree()
        except etree.XMLSyntaxError as error:
            raise ValueError(f"it is not well-formed XML: {error.msg}") from error
        self._root: Any = next(self._tree.iter(_tag("rdf:RDF")), None)
        if self._root is None or self._tree.docinfo.doctype:
            raise ValueError("it is not an XMP packet")

    def items(self, name: str) -> list[str]:
        """Return a list's entries. Some writers give a single one as plain text."""
        entries = [description.get(_tag(name)) for description in self._descriptions()]
        for element in self._properties(name):
            listed = ["".join(item.itertext()) for item in element.iter(_tag("rdf:li"))]
            entries += listed or [element.text]
        return [entry for entry in entries if entry and entry.strip()]

    def add(self, name: str, entries: list[str]) -> None:
        """Append to a list, which is made if need be."""
        containers = [x for element in self._properties(name) for x in element.iterchildren("*")]
        if not containers:
            entries = self.items(name) + entries
            self.delete(name)
            prefix = name.partition(":")[0]
            if not self._descriptions():
                _append(self._root, "rdf:Description").set(_tag("rdf:about"), "")
            element = _append(self._descriptions()[0], name, {prefix: NAMESPACES[prefix]})
            containers = [_append(element, "rdf:Seq" if name in _ORDERED else "rdf:Bag")]
        for entry in entries:
            _append(containers[0], "rdf:li").text = entry

    def remove(self, name: str, entry: str) -> None:
        """Take one occurrence of an entry out of a list."""
        items = [x for element in self._properties(name) for x in element.iter(_tag("rdf:li"))]
        for item in [item for item in items if item.text == entry][-1:]:
            _detach(item)

    def delete(self, name: str) -> None:
        """Take a whole list out."""
        for element in self._properties(name):
            _detach(element)
        for description in self._descriptions():
            description.attrib.pop(_tag(name), None)

    def content_digest(self) -> str:
        """Return what changes with any property, but not with layout or empty descriptions."""
        content = [
            (element.tag, sorted(element.attrib.items()), (element.text or "").strip())
            for description in self._descriptions()
            if len(description) or set(description.attrib) - {_tag("rdf:about")}
            for element in description.iter("*")
        ]
        return hashlib.sha256(repr(content).encode()).hexdigest()[:16]

    def to_bytes(self) -> bytes:
        data: bytes = etree.tostring(self._tree, encoding="UTF-8", xml_declaration=True)
        return data + b"\n"

    def _descriptions(self) -> list[Any]:
        return list(self._root.iterchildren(_tag("rdf:Description")))

    def _properties(self, name: str) -> list[Any]:
        return [
            x for description in self._descriptions() for x in description.iterchildren(_tag(name))
        ]


def _append(parent: Any, name: str, namespaces: dict[str, str] | None = None) -> Any:
    """Add a last child, on a line of its own."""
    depth = len(list(parent.iterancestors()))
    closing = (parent[-1].tail if len(parent) else parent.text) or "\n" + " " * depth
    if len(parent):
        parent[-1].tail = closing + " "
    else:
        parent.text = closing + " "
    child = etree.SubElement(parent, _tag(name), nsmap=namespaces)
    child.tail = closing
    return child


def _detach(element: Any) -> None:
    """Undo `_append`."""
    if (previous := element.getprevious()) is not None:
        previous.tail = element.tail
    else:
        element.getparent().text = element.tail
    element.getparent().remove(element)
