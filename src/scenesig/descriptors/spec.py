"""From text such as ``ridgelet:size=64+colour`` to a descriptor."""

import re
from dataclasses import fields
from typing import Any

from scenesig.descriptors.base import Descriptor, Joined
from scenesig.descriptors.colour import Colour
from scenesig.descriptors.covariance import Covariance
from scenesig.descriptors.dinov2 import Dinov2
from scenesig.descriptors.edge_histogram import EdgeHistogram
from scenesig.descriptors.gist import Gist
from scenesig.descriptors.high_order import HighOrder
from scenesig.descriptors.homogeneous_texture import HomogeneousTexture
from scenesig.descriptors.patterns import Patterns
from scenesig.descriptors.phase_coupling import PhaseCoupling
from scenesig.descriptors.ridgelet import Ridgelet
from scenesig.descriptors.ridgelet_pyramid import RidgeletPyramid
from scenesig.descriptors.scene import Scene
from scenesig.errors import UsageError

DEFAULT = "scene"
KINDS: dict[str, type[Descriptor]] = {
    kind.name: kind
    for kind in (
        Scene,
        Covariance,
        Patterns,
        RidgeletPyramid,
        Dinov2,
        Colour,
        Ridgelet,
        HighOrder,
        PhaseCoupling,
        Gist,
        EdgeHistogram,
        HomogeneousTexture,
    )
}

_MAX_PARTS = 32
_WORDS = {"true": True, "yes": True, "false": False, "no": False, "none": None}


def as_descriptor(spec: str | Descriptor) -> Descriptor:
    """Build and check a descriptor from ``name[:setting=value,...]`` terms joined by ``+``."""
    return (spec if isinstance(spec, Descriptor) else parse_spec(spec)).fit()


def parse_spec(spec: str) -> Descriptor:
    """Build a descriptor without checking its settings, which may fetch a network's weights."""
    terms = spec.split("+")
    if len(terms) > _MAX_PARTS:
        raise UsageError(f"at most {_MAX_PARTS} descriptors can be joined, got {len(terms)}")
    members = [_parse_term(term) for term in terms]
    return members[0] if len(members) == 1 else Joined(members)


def _parse_term(term: str) -> Descriptor:
    name, _, listed = term.partition(":")
    kind = KINDS.get(name.strip().lower().replace("_", "-"))
    if kind is None:
        raise UsageError(f"there is no descriptor {name!r}; choose from {', '.join(KINDS)}")
    known = {field.name: field for field in fields(kind)}
    settings: dict[str, Any] = {}
    for item in filter(str.strip, re.split(r",|:(?=[\w-]+=)", listed)):
        key, equals, text = (piece.strip() for piece in item.partition("="))
        key = key.replace("-", "_")
        if key not in known or not equals:
            offer = f"write NAME=VALUE with one of {', '.join(known)}" if known else "it has none"
            raise UsageError(f"{kind.name} has no setting {item!r}; {offer}")
        settings[key] = text if known[key].type is str else _parse_value(text)
    return kind(**settings)


def _parse_value(text: str) -> Any:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else _WORDS.get(text.lower(), text)
