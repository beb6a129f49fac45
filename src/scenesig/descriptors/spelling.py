"""A setting's value as it stands in a spec."""

import re
from typing import Any

_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_DECIMAL = re.compile(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)(e-?[0-9]+)?")


def spell_value(value: Any) -> str:
    if value is None or isinstance(value, bool):
        return str(value).lower()
    return str(value).replace("e+", "e") if isinstance(value, float) else str(value)


def parse_value(text: str, annotation: object) -> Any:
    """Undo `spell_value`, for a field of this type."""
    if annotation in (str, "str"):
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _WORDS.get(text.lower(), text)


def survives_spelling(value: Any, annotation: object) -> bool:
    """Tell whether a spec can hold this value, and give it back."""
    text = spell_value(value)
    return not re.search(r"[,+:]|^\s|\s$", text) and bool(parse_value(text, annotation) == value)
