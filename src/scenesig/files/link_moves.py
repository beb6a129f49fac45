"""Finding where the entries of a folder of links are now."""

import os
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from scenesig.files.guard import file_digest
from scenesig.files.link_record import MADE_REAL, LinkEntry, LinkRecord, read_record, sample_if_any
from scenesig.files.paths import StrPath

Place = tuple[str, str]  # a folder under the root, and a name in it


class Whereabouts(NamedTuple):
    """A record as it was stored, what has become of the entries that changed, and the folders."""

    record: LinkRecord
    changed: dict[LinkEntry, LinkEntry]
    folders: set[str]

    def paths(self, root: StrPath) -> set[str]:
        return {self.changed.get(entry, entry).path(root) for entry in self.record.files}


def find_entries(root: StrPath) -> Whereabouts:
    """Follow the links and copies that were moved or renamed, and the links that became files."""
    record = read_record(root)
    if not record.files:
        return Whereabouts(record, {}, set())
    folders, strangers = _listing(root)
    changed = {}
    absent = []
    for entry in record.files:
        if (entry.folder, entry.name) in strangers and _is_in_place(root, entry):
            strangers.remove((entry.folder, entry.name))
            if (now := _as_found(root, entry)) != entry:
                changed[entry] = now
        else:
            absent.append(entry)
    places = _new_places(root, absent, strangers) if absent else {}
    strangers -= set(places.values())
    unplaced = [x for x in absent if x not in places and x.folder not in folders]
    files = {x for x in strangers if not os.path.islink(os.path.join(root, *x))}
    places |= _namesakes(unplaced, {x for x in files if x[0] not in record.labels})
    for entry, (folder, name) in places.items():
        changed[entry] = _as_found(root, entry._replace(folder=folder, name=name))
    return Whereabouts(record, changed, folders)


def is_as_recorded(root: StrPath) -> bool:
    """Tell whether no entry has been moved or deleted."""
    entries = read_record(root).files
    return all(os.path.lexists(x.path(root)) and _is_in_place(root, x) for x in entries)


def _as_found(root: StrPath, entry: LinkEntry) -> LinkEntry:
    is_made_real = not entry.digest and not os.path.islink(entry.path(root))
    return entry._replace(digest=MADE_REAL) if is_made_real else entry


def _listing(root: StrPath) -> tuple[set[str], set[Place]]:
    folders = set()
    places = set[Place]()
    for path, below, names in os.walk(root):
        below[:] = [name for name in below if not name.startswith(".")]  # such as a rubbish bin
        folder = Path(path).relative_to(root).as_posix()
        if folder != ".":
            folders.add(folder)
            places.update((folder, name) for name in names if not name.startswith("."))
    return folders, places


def _is_in_place(root: StrPath, entry: LinkEntry) -> bool:
    """A link may have been moved over another of the same name."""
    try:
        return bool(entry.digest) or entry.leads_to_source(root)
    except OSError:  # it is no link
        return True


def _new_places(
    root: StrPath, absent: list[LinkEntry], strangers: set[Place]
) -> dict[LinkEntry, Place]:
    """Know a link by where it leads, a copy by its content, and a link made real by its sample."""
    waiting = defaultdict[str, dict[str, list[LinkEntry]]](lambda: defaultdict(list))
    for entry in absent:
        is_copy = entry.digest not in ("", MADE_REAL)
        for key in [entry.digest] if is_copy else [os.path.realpath(entry.source), entry.sample]:
            waiting[key][entry.name].append(entry)
    waiting.pop("", None)
    has_copies = any(entry.digest for entry in absent)
    places: dict[LinkEntry, Place] = {}
    for place in sorted(strangers):
        path = os.path.join(root, *place)
        key = os.path.realpath(path)
        if key not in waiting and not os.path.islink(path):
            key = sample_if_any(path)
        if key not in waiting and has_copies and os.path.isfile(path) and os.access(path, os.R_OK):
            key = file_digest(path)
        by_name = waiting.get(key, {})
        while by_name:
            name = place[1] if place[1] in by_name else next(iter(by_name))
            entry = by_name[name].pop()
            if not by_name[name]:
                del by_name[name]
            if entry not in places:
                places[entry] = place
                break
    return places


def _namesakes(entries: list[LinkEntry], strangers: set[Place]) -> dict[LinkEntry, Place]:
    """A copy that has been edited is known only by its name."""
    by_name = defaultdict(list)
    for place in sorted(strangers):
        by_name[place[1]].append(place)
    return {entry: by_name[entry.name].pop() for entry in entries if by_name[entry.name]}
