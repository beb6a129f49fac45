"""The one rule for when two spellings are the same label."""

import unicodedata

USER = "user"
"""What a results table has under ``decided_by`` where a person gave the label."""

_INVISIBLE = str.maketrans("", "", "\0\u200b\ufeff")


def tidy_label(label: str) -> str:
    """Drop stray spaces, and compose accents, which macOS stores apart."""
    return " ".join(unicodedata.normalize("NFC", label).translate(_INVISIBLE).split())


def label_key(label: str) -> str:
    """Return what all spellings of one label share."""
    return tidy_label(label).casefold()
