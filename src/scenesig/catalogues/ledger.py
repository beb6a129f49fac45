"""Which tags scenesig has given on this account, and where, noted in the user's state folder.

A catalogue can copy our keyword into a photo, or drop our record from a sidecar. Only this note
then tells that keyword from a person's. It also leads a run on a sub-folder to a keyword's other
photos. Each label has a file, with a JSON line for each picture and group, and for each folder.
"""

import hashlib
import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import platformdirs

from scenesig.labels.identity import picture_part
from scenesig.labels.names import label_key

_FOLDER = "folder"


class Given(NamedTuple):
    label: str
    group: str
    content_id: str
    folder: str


def note_given(tags: Iterable[Given]) -> None:
    """Note these tags. Without a state folder, tagging goes on."""
    by_label = defaultdict[str, set[tuple[str, str]]](set)
    for tag in tags:
        by_label[tag.label].add((_FOLDER, tag.folder))
        if picture := picture_part(tag.content_id):
            by_label[tag.label].add((picture, label_key(tag.group)))
    for label, pairs in by_label.items():
        path = _path(label)
        new = "".join(f"{json.dumps(pair)}\n" for pair in sorted(pairs.difference(_pairs(label))))
        with suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # One write to the end, so that two runs do not mix their lines.
            with open(path, "ab", buffering=0, opener=_privately) as stream:
                stream.write(new.encode())


def pictures_given(label: str) -> set[tuple[str, str]]:
    """Return the `picture_part` of each photo that we gave a label, with the key of the group."""
    return {pair for pair in _pairs(label) if pair[0] != _FOLDER}


def folders_given(label: str) -> set[str]:
    """Return the folders in which we gave a label."""
    return {folder for kind, folder in _pairs(label) if kind == _FOLDER}


def _path(label: str) -> Path:
    name = hashlib.sha256(label_key(label).encode(errors="surrogatepass")).hexdigest()
    return platformdirs.user_state_path("scenesig") / "tagged" / name


def _pairs(label: str) -> Iterator[tuple[str, str]]:
    with suppress(OSError):
        for line in _path(label).read_bytes().splitlines():
            with suppress(ValueError, TypeError):  # a full disk may have cut it short
                first, second = json.loads(line)
                yield first, second


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
