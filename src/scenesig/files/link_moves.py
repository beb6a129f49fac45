"""Following what a person has moved and renamed in a folder of links."""

import os
from collections import Counter, defaultdict
from pathlib import Path, PurePosixPath

from scenesig.files.guard import file_digest
from scenesig.files.link_record import LinkEntry, LinkRecord, read_record
from scenesig.paths import StrPath

Place = tuple[str, str]  # a folder under the root, and a name in it


def current_record(root: StrPath) -> LinkRecord:
    """Return the record with each entry where it now is.

    An entry that is in another category's folder is marked as moved. A folder that has been
    renamed or moved whole keeps its category, and its entries stay the guesses that they were.
    """
    record = read_record(root)
    if not record.files:
        return record
    folders, strangers = _listing(root)
    absent = []
    for entry in record.files:
        if (entry.folder, entry.name) in strangers and _is_in_place(root, entry):
            strangers.remove((entry.folder, entry.name))
        else:
            absent.append(entry)
    places = _new_places(root, absent, strangers) if absent else {}
    strangers -= set(places.values())
    unplaced = [x for x in absent if x not in places and x.digest and x.folder not in folders]
    places |= _namesakes(unplaced, {x for x in strangers if x[0] not in record.labels})
    renamed = _renamed_folders(record, places, folders)

    labels = {renamed.get(folder, folder): label for folder, label in record.labels.items()}
    followed = record._replace(folders=[renamed.get(x, x) for x in record.folders], labels=labels)

    def now(entry: LinkEntry) -> LinkEntry:
        if entry not in places:
            return entry
        folder, name = places[entry]
        moved = entry._replace(folder=folder, name=name)
        went_with_folder = PurePosixPath(folder).is_relative_to(renamed.get(entry.folder, "/"))
        if went_with_folder or followed.label_of(folder) == record.label_of(entry.folder):
            return moved
        return moved._replace(is_moved=True, revision=entry.revision + 1)

    return followed._replace(files=list(map(now, record.files)))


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
    """Know a link by where it leads, and a copy by its content."""
    waiting = defaultdict(list)
    for entry in absent:
        waiting[entry.digest or os.path.realpath(entry.source)].append(entry)
    has_copies = any(entry.digest for entry in absent)
    places = {}
    for place in sorted(strangers):
        path = os.path.join(root, *place)
        key = os.path.realpath(path)
        if key not in waiting and has_copies and os.path.isfile(path) and os.access(path, os.R_OK):
            key = file_digest(path)
        if entries := waiting.get(key):
            entry = next((x for x in entries if x.name == place[1]), entries[0])
            entries.remove(entry)
            places[entry] = place
    return places


def _namesakes(entries: list[LinkEntry], strangers: set[Place]) -> dict[LinkEntry, Place]:
    """A copy that has been edited is known only by its name."""
    by_name = defaultdict(list)
    for place in sorted(strangers):
        by_name[place[1]].append(place)
    return {entry: by_name[entry.name].pop() for entry in entries if by_name[entry.name]}


def _renamed_folders(
    record: LinkRecord, places: dict[LinkEntry, Place], existing: set[str]
) -> dict[str, str]:
    """Return the new name of each folder that is gone, if most of its entries are in a new one."""
    arrivals = defaultdict[str, Counter[str]](Counter)
    for entry, (folder, _) in places.items():
        if entry.folder not in existing and entry.folder in record.labels:
            arrivals[entry.folder][folder] += 1
    commonest = {old: counts.most_common(1)[0][0] for old, counts in arrivals.items()}
    return {old: new for old, new in commonest.items() if new not in record.labels}
