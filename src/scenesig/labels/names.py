"""The one rule for when two spellings are the same label, and the names of groups."""

import unicodedata

from scenesig.errors import UsageError

USER = "user"
"""What a results table has under ``decided_by`` where a person corrected or confirmed the label."""

WITHDRAWN = "withdrawn"
"""What a person types there to take a correction back."""

EXAMPLE = "example"
"""What it has where the label only repeats one that is given elsewhere."""

DEFAULT_GROUP = "Scene"
"""A group is the question that a run answers, and the parent keyword of its tags."""

_INVISIBLE = str.maketrans("", "", "\0\u200b\ufeff")


def tidy_label(label: str) -> str:
    """Drop stray spaces, and compose accents, which macOS stores apart."""
    return " ".join(unicodedata.normalize("NFC", label).translate(_INVISIBLE).split())


def label_key(label: str) -> str:
    """Return what all spellings of one label share."""
    return tidy_label(label).casefold()


def is_same_label(first: str, second: str) -> bool:
    return label_key(first) == label_key(second)


def checked_group(name: str) -> str:
    """Return a group's name, tidied. Catalogues split keywords at the marks that are refused."""
    group = tidy_label(name)
    if not group or not group.isprintable() or set(group) & set("/|,"):
        raise UsageError(f"a group needs a name without / or | or a comma; got {name!r}")
    return group
