"""The work done on one batch of files, wherever it runs."""

import os
from collections import defaultdict
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.collection.identity import Identity, identify, stamp_of
from scenesig.collection.workers import each_within
from scenesig.descriptors import Descriptor
from scenesig.errors import UnreadableImage
from scenesig.images.formats import out_of_memory
from scenesig.images.options import Reading
from scenesig.images.picture import WORKING_SIDE, Floats, Picture
from scenesig.images.reader import decode, open_file


@dataclass
class Described:
    """What is known of one file. With a `problem`, only its path is."""

    identity: Identity
    problem: UnreadableImage | None = None
    size: tuple[int, int] = (0, 0)  # rows and columns
    fingerprint: bytes = b""
    caveat: str = ""  # why no label for it can be trusted
    is_own_output: bool = False
    parts: dict[str, Floats] = field(default_factory=dict)  # features, by each descriptor's spec
    prepared: dict[str, NDArray[Any]] = field(default_factory=dict)  # for the caller to compute

    @classmethod
    def of(cls, identity: Identity, picture: Picture, parts: dict[str, Descriptor]) -> "Described":
        """Note a picture's facts, and prepare it for these parts."""
        prepared = {spec: part.prepare(picture) for spec, part in parts.items()}
        return cls(
            identity, None, picture.size, picture.fingerprint(), picture.caveat(), prepared=prepared
        )

    @property
    def path(self) -> str:
        return self.identity.path

    @property
    def digest(self) -> bytes:
        return self.identity.digest

    def features(self, specs: list[str]) -> Floats:
        """Return these descriptors' features, side by side."""
        return np.concatenate([self.parts[spec] for spec in specs])


class Request(NamedTuple):
    """A file, and the parts that are already stored for the content that it is thought to have."""

    identity: Identity
    stored: frozenset[str] = frozenset()


def describe_files(
    requests: list[Request],
    parts: dict[str, Descriptor],
    reading: Reading,
    time_limit: float | None,
    left_to_caller: frozenset[str] = frozenset(),
) -> list[Described]:
    """Decode each file once, and compute the parts that it lacks.

    The parts in `left_to_caller` are only prepared: they run on a GPU, or hold a network.
    """
    results = []
    for known, stored in each_within(time_limit, requests):
        try:
            with open_file(known.path) as stream:
                identity, picture, is_own_output = _read(stream, known, reading)
        except UnreadableImage as problem:
            results.append(Described(Identity(known.path), problem.without_traceback()))
            continue
        lacking = parts.keys() - stored if identity.digest == known.digest else parts
        try:
            results.append(Described.of(identity, picture, {x: parts[x] for x in lacking}))
        except MemoryError:
            results.append(Described(Identity(known.path), out_of_memory()))
        results[-1].is_own_output = is_own_output
    compute_prepared(results, {spec: parts[spec] for spec in parts.keys() - left_to_caller})
    return results


def compute_prepared(
    images: list[Described], parts: dict[str, Descriptor], device: str = "cpu"
) -> None:
    """Replace what is prepared for these parts by their features."""
    waiting = defaultdict[str, list[Described]](list)
    for image in images:
        for spec in image.prepared.keys() & parts.keys():
            waiting[spec].append(image)
    for spec, batch in waiting.items():
        features = parts[spec].describe([image.prepared.pop(spec) for image in batch], device)
        for image, row in zip(batch, features, strict=True):
            image.parts[spec] = row


def _read(stream: IO[bytes], known: Identity, reading: Reading) -> tuple[Identity, Picture, bool]:
    before = stamp_of(os.fstat(stream.fileno()))
    picture, is_own_output = decode(stream, reading, WORKING_SIDE)
    identity = identify(stream, known)
    if stamp_of(os.fstat(stream.fileno())) != before:
        raise UnreadableImage("changed while it was read", "run again when it is complete")
    return identity, picture, is_own_output
