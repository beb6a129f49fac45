"""Text from outside, and text made fit for where it is written."""

import math
import re
from collections.abc import Sequence

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def decode_text(data: bytes, encodings: Sequence[str]) -> tuple[str, str]:
    """Return the text and which of these encodings it is in; nothing if it is in none."""
    import charset_normalizer

    matches = charset_normalizer.from_bytes(data, cp_isolation=list(encodings), threshold=math.inf)
    # Bytes are never valid UTF-8 by chance, however odd the file names that they spell.
    best = min(matches, key=lambda match: match.encoding != "utf_8" or b"\0" in data, default=None)
    return ("", "") if best is None else (str(best), best.encoding)


def readable(text: str) -> str:
    r"""Spell the bytes of a name that are not UTF-8 as ``\xe9``."""
    return text.encode("utf-8", "surrogateescape").decode("utf-8", "backslashreplace")


def as_xml_text(text: str) -> str:
    """Replace the characters that XML cannot hold."""
    return _NOT_XML.sub("\ufffd", text)
