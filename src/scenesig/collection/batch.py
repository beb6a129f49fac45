"""The work done on one batch of files, wherever it runs."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.collection.workers import deadline
from scenesig.descriptors import Descriptor
from scenesig.errors import UnreadableImage
from scenesig.images.options import Reading
from scenesig.images.picture import WORKING_SIDE, Floats
from scenesig.images.reader import decode, open_file


@dataclass
class Described:
    """What is known of one file. With a `problem`, only its path is."""

    path: str
    problem: UnreadableImage | None = None
    digest: bytes = b""  # SHA-256 of the file
    size: tuple[int, int] = (0, 0)  # rows and columns
    fingerprint: bytes = b""
    caveat: str = ""  # why no label for it can be trusted
    is_own_output: bool = False
    parts: dict[str, Floats] = field(default_factory=dict)  # features, by each descriptor's spec

    def features(self, specs: list[str]) -> Floats:
        """Return these descriptors' features, side by side."""
        return np.concatenate([self.parts[spec] for spec in specs])


def describe_files(
    paths: list[str], parts: dict[str, Descriptor], reading: Reading, time_limit: float | None
) -> list[Described]:
    """Decode each file once, and compute every part's features for those that could be read."""
    results, readable = [], []
    prepared: dict[str, list[NDArray[Any]]] = {spec: [] for spec in parts}
    for path in paths:
        try:
            with deadline(time_limit), open_file(path) as stream:
                picture, is_own_output = decode(stream, reading, WORKING_SIDE)
                stream.seek(0)
                digest = hashlib.file_digest(stream, "sha256").digest()  # type: ignore[arg-type]
        except UnreadableImage as problem:
            results.append(Described(path, problem.without_traceback()))
            continue
        facts = picture.size, picture.fingerprint(), picture.caveat(), is_own_output
        results.append(Described(path, None, digest, *facts))
        readable.append(results[-1])
        for spec, part in parts.items():
            prepared[spec].append(part.prepare(picture))
    for spec, part in parts.items() if readable else ():
        for result, features in zip(readable, part.describe(prepared[spec]), strict=True):
            result.parts[spec] = features
    return results
