"""Names in a folder of links that no file system refuses, and that never collide."""

import os
import re
from pathlib import Path

from scenesig.files.link_record import UNSURE, LinkEntry, LinkRecord
from scenesig.files.packages import is_package

# What some file system forbids, hides or strips, and the device names of Windows.
_UNSAFE = re.compile(
    r'[\x00-\x1f/\\:*?"<>|%]|^[. ]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)$).', re.I
)
_LONGEST_STEM_BYTES = 200


def folder_names(root: Path, labels: set[str], record: LinkRecord) -> dict[str, str]:
    """Give each label, and the empty one for unsure, a folder of its own inside `root`.

    A folder keeps its category under whatever name a person has given it.
    """
    names = {
        label: folder
        for folder, label in record.labels.items()
        if (label in labels or folder not in labels) and is_real_folder(root, folder)
    }
    for label in sorted({"", *labels} - names.keys()):
        safe = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label) if label else UNSURE
        name = _shorten(safe)
        number = 1
        while (
            name.casefold() in map(str.casefold, names.values())
            or is_package(name)
            or (root / name).is_symlink()
            or (root / name).is_file()
        ):
            number += 1
            mark = "category" if (safe.casefold(), number) == (UNSURE, 2) else number
            name = f"{_shorten(safe)} ({mark})"
        names[label] = name
    return names


def is_real_folder(root: Path, folder: str) -> bool:
    """Tell whether it is there, and is not reached through a link that could lead outside."""
    path = root / folder
    return path.is_dir() and path.resolve() == root.resolve() / folder


def with_free_names(
    root: Path, entries: list[LinkEntry], kept: list[LinkEntry], removed: list[LinkEntry]
) -> list[LinkEntry]:
    """Return new entries with a number in each name that is taken."""
    taken = {(entry.folder, entry.name.casefold()) for entry in kept}
    freed = {(entry.folder, entry.name) for entry in removed}
    last_numbers: dict[tuple[str, str], int] = {}

    def is_taken(folder: str, name: str) -> bool:
        if (folder, name.casefold()) in taken:
            return True
        return (folder, name) not in freed and os.path.lexists(root / folder / name)

    named = []
    for entry in entries:
        name = entry.name
        stem, ending = os.path.splitext(name)
        key = entry.folder, name.casefold()
        while is_taken(entry.folder, name):
            last_numbers[key] = last_numbers.get(key, 1) + 1
            name = f"{_shorten(stem)} ({last_numbers[key]}){ending}"
        taken.add((entry.folder, name.casefold()))
        named.append(entry._replace(name=name))
    return named


def _shorten(stem: str) -> str:
    data = os.fsencode(stem)
    if len(data) <= _LONGEST_STEM_BYTES:
        return stem
    return data[:_LONGEST_STEM_BYTES].decode(errors="ignore")
