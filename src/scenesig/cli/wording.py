"""The library's messages name Python arguments, and the command's name its options."""

import re
import shlex

_ARGUMENT = re.compile(r"`([a-z_]+)=([^`]*)`")
_OPTIONS = {
    "confirmed": "new-category",
    "dropped": "drop-category",
    "links": "link-into",
    "value_range": "range",
}


def with_options(message: str) -> str:
    """Spell `force=True` as --force, `index=None` as --no-index, and `tile=64` as --tile 64."""
    return _ARGUMENT.sub(lambda match: _as_option(*match.groups()), message)


def _as_option(name: str, value: str) -> str:
    option = _OPTIONS.get(name, name.replace("_", "-"))
    if value == "None":
        return f"--no-{option}"
    if value in ("", "True"):
        return f"--{option}"
    if value.startswith("("):
        return f"--{option} {value[1:-1].replace(' ', '')}"
    text = value.removeprefix("[").removesuffix("]")[1:-1] if value[0] in "['" else value
    return f"--{option} {shlex.quote(text)}"
