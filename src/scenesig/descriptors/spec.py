"""From text such as ``ridgelet:size=64+colour`` to a descriptor."""

import logging
import re
from dataclasses import fields
from functools import cache
from typing import Any

from scenesig.descriptors.base import OF_READING, Descriptor, Joined
from scenesig.descriptors.plugins import PLUGINS_VARIABLE
from scenesig.descriptors.registry import known_descriptors
from scenesig.descriptors.spelling import parse_value
from scenesig.errors import MissingWeights, UsageError

log = logging.getLogger(__name__)

DEFAULT = "default"
"""Stands for `DEFAULT_SPEC`, or for its parts before the first whose weights cannot be had.

What comes of that fallback is never written as a tag or link, and replaces no earlier result.
"""

DEFAULT_SPEC = "scene+mobilenet+dinov2:size=140,bits=8,pooling=rich"

_MAX_PARTS = 32


def as_descriptor(spec: str | Descriptor) -> Descriptor:
    """Build and check a descriptor from ``name[:setting=value,...]`` terms joined by ``+``.

    Examples
    --------
    >>> from scenesig.descriptors import as_descriptor
    >>> as_descriptor("ridgelet:size=16+colour").width()
    187
    """
    return (spec if isinstance(spec, Descriptor) else parse_spec(spec)).fit()


def parse_spec(spec: str, *, is_stored: bool = False) -> Descriptor:
    """Build a descriptor without checking its settings, which may fetch a network's weights.

    A name without ``@version`` means the present version; in a stored spec, it means the first.
    """
    if spec == DEFAULT and not is_stored:
        return _fallback() if why_no_default() else parse_spec(DEFAULT_SPEC)
    terms = spec.split("+")
    if len(terms) > _MAX_PARTS:
        raise UsageError(f"at most {_MAX_PARTS} descriptors can be joined, got {len(terms)}")
    members = [_parse_term(term, is_stored) for term in terms]
    return members[0] if len(members) == 1 else Joined(members)


def why_no_default() -> str:
    """Return why the default's weights cannot be had, and the way out; nothing, if they can."""
    usable, problem = _usable_default()
    return problem and f"{problem}. To accept less accurate results, add `descriptor={usable!r}`"


@cache  # a process waits for the network once, and keeps to one answer
def _usable_default() -> tuple[str, str]:
    """Return the spec of the default's leading parts that can be had, and why the next cannot."""
    terms = DEFAULT_SPEC.split("+")
    for count, term in enumerate(terms):
        try:
            parse_spec(term).find_weights()
        except MissingWeights as error:
            return "+".join(terms[:count]), str(error)
    return DEFAULT_SPEC, ""


def _fallback() -> Descriptor:
    usable, problem = _usable_default()
    descriptor = parse_spec(usable)
    descriptor.fallback_reason = why_no_default()
    _warn_once(usable, problem)
    return descriptor


@cache
def _warn_once(spec: str, problem: str) -> None:
    log.warning("Using the descriptor %s alone, which is less accurate: %s", spec, problem)


def _parse_term(term: str, is_stored: bool) -> Descriptor:
    full_name, _, listed = term.partition(":")
    name, _, version = full_name.strip().partition("@")
    kinds = known_descriptors()
    kind: type[Descriptor] | None = kinds.get(name.lower().replace("_", "-"))
    if kind is None:
        raise UsageError(
            f"there is no descriptor {name!r}; choose from {', '.join(sorted(kinds))}, "
            f"or name the file of your own in {PLUGINS_VARIABLE}"
        )
    version = version or str(1 if is_stored else kind.version)
    if version != str(kind.version):
        raise UsageError(f"{kind.name} is at version {kind.version} here, and not {version}")
    known = {field.name: field for field in fields(kind) if field.name not in OF_READING}
    settings: dict[str, Any] = {}
    for item in filter(str.strip, re.split(r",|:(?=[\w-]+=)", listed)):
        key, equals, text = (piece.strip() for piece in item.partition("="))
        key = key.replace("-", "_")
        if key not in known or not equals:
            offer = f"write NAME=VALUE with one of {', '.join(known)}" if known else "it has none"
            raise UsageError(f"{kind.name} has no setting {item!r}; {offer}")
        settings[key] = parse_value(text, known[key].type)
    try:
        return kind(**settings)
    except TypeError as error:  # a setting that has no default is missing
        raise UsageError(f"{kind.name} needs more settings: {error}") from error
