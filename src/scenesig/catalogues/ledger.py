"""Which tags scenesig has given on this account, noted in the user's state folder.

A catalogue can copy our keyword into a photo, or drop our record from a sidecar. Only this note
then tells that keyword from a person's. Each label has a file, with a line for each picture.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import platformdirs

from scenesig.labels.identity import picture_part
from scenesig.labels.names import label_key


def note_given(tags: Iterable[tuple[str, str, str]]) -> None:
    """Note the content id, group and label of each tag. Without a state folder, tagging goes on."""
    by_label = defaultdict[str, set[str]](set)
    for content_id, group, label in tags:
        if picture := picture_part(content_id):
            by_label[label].add(f"{picture} {label_key(group)}")
    for label, lines in by_label.items():
        path = _path(label)
        new = "".join(f"{line}\n" for line in sorted(lines.difference(_lines(path))))
        with suppress(OSError):
            path.parent.mkdir(0o700, parents=True, exist_ok=True)
            # One write to the end, so that two runs do not mix their lines.
            with open(path, "ab", buffering=0, opener=_privately) as stream:
                stream.write(new.encode())


def groups_given(label: str) -> dict[str, set[str]]:
    """Return the keys of the groups under which we gave a label, by each photo's `picture_part`."""
    groups = defaultdict[str, set[str]](set)
    for line in _lines(_path(label)):
        picture, _, group = line.partition(" ")
        groups[picture].add(group)
    return dict(groups)


def _path(label: str) -> Path:
    name = hashlib.sha256(label_key(label).encode(errors="surrogatepass")).hexdigest()
    return platformdirs.user_state_path("scenesig") / "tagged" / name


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text("utf-8", "replace").splitlines()
    except OSError:
        return []


def _privately(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
