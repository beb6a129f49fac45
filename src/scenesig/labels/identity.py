"""The id by which a table, a link or a tag knows its photo, wherever that has gone.

It is a digest of the file and, after a dash, one of a tiny copy of its pixels. The second part
still holds when a catalogue has written keywords into the file.
"""

import hashlib
import re

# The letter keeps a spreadsheet from taking it for a number.
_FORM = re.compile(r"f[0-9a-f]{16}(-[0-9a-f]{12})?")


def content_id(digest: bytes, fingerprint: bytes = b"") -> str:
    """Return the id of a file with this SHA-256; nothing, if that is not known."""
    if not digest:
        return ""
    of_file = f"f{digest.hex()[:16]}"
    return f"{of_file}-{pixel_digest(fingerprint)}" if fingerprint else of_file


def pixel_digest(fingerprint: bytes) -> str:
    """Return the second part of an id."""
    return hashlib.sha256(fingerprint).hexdigest()[:12]


def parse_id(text: str) -> str:
    """Return the id in a cell, or nothing if it holds none."""
    match = _FORM.fullmatch(text.strip().lower())
    return match[0] if match else ""


def file_part(identifier: str) -> str:
    return identifier.partition("-")[0]


def picture_part(identifier: str) -> str:
    return identifier.partition("-")[2]


def is_same_picture(first: str, second: str) -> bool:
    """Tell whether two ids are of the same file, or of the same pixels."""
    return any(part(first) == part(second) != "" for part in (file_part, picture_part))
