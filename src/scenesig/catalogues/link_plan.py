"""What a run may change in a folder of links: only what it made, for photos that it looked at."""

import hashlib
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, partial
from pathlib import Path

from scenesig.catalogues.changes import Change
from scenesig.catalogues.link_names import folder_names, is_real_folder, with_free_names
from scenesig.files.guard import file_digest
from scenesig.files.link_record import LinkEntry, LinkRecord
from scenesig.files.locks import open_for_reading
from scenesig.files.stamps import stamp_of
from scenesig.images.walk import has_visible_entries
from scenesig.labels.identity import file_part, is_same_picture
from scenesig.labels.names import USER, is_same_label
from scenesig.labels.results import Row
from scenesig.learning.head import NONE

_SAMPLE_BYTES = 32 * 1024


class LinkPlan:
    """Sorts a folder's entries by what these rows say of them. It changes nothing.

    Attributes
    ----------
    current
        Entries that are right as they are.
    left
        Entries that stay although they are not, or of which this run knows nothing.
    stale, new
        Entries to remove, and to make.
    folders
        Each label's folder.
    notes
        What the user should know of the photos and entries that are left.
    """

    def __init__(
        self, root: Path, record: LinkRecord, rows: list[Row], searched: list[str], copy: bool
    ) -> None:
        self.current: list[LinkEntry] = []
        self.left: list[LinkEntry] = []
        self.notes: list[Change] = []
        self._root = root
        self._record = record
        self._real_folder = cache(os.path.realpath)
        self._is_real_folder = cache(partial(is_real_folder, root))
        self._digest_at = cache(lambda path, stamp: file_digest(path))

        labels = {row.label for row in rows if row.status != "none"}
        self.folders = folder_names(root, labels, record)
        self._rows = {self._located(os.path.abspath(row.path)): row for row in rows}
        self._wanted = self._wanted_entries(rows)
        self._lacking = {key: entry for key, entry in self._wanted.items() if entry.folder}
        seen = {photo for _, photo in self._wanted}
        self._outdated: list[LinkEntry] = []
        self._placed = set[tuple[str, str]]()
        orphans = []
        entries = list(filter(self._looks_as_made, record.files))
        for entry in entries:
            if entry.is_moved:
                self._review_moved(entry, copy)
        for entry in entries:
            if entry.is_moved:
                continue
            if self._located(entry.source) in seen:
                self._review(entry, copy)
            elif _is_missing(entry.source):
                orphans.append(entry)
            else:
                self.left.append(entry)
        self._review_orphans(orphans, searched)
        self._remake_dependants()

        self.stale: list[LinkEntry] = []
        for entry in self._outdated:
            if not self.is_unaltered(entry):
                # An edited copy stays in the record, or its guessed label would become an example.
                self.left.append(entry._replace(is_moved=False))
            elif reason := self.reason_to_keep(entry):
                self.left.append(entry._replace(is_moved=False))
                self.notes.append(Change("keep", entry.path(root), reason))
            else:
                self.stale.append(entry)
        lacking = sorted(self._lacking.values(), key=lambda entry: (entry.folder, entry.source))
        self.new = with_free_names(root, lacking, self.current + self.left, self.stale)

    def digest(self, path: str) -> str:
        """Return the SHA-256 of a file as it is now, or nothing if it cannot be read."""
        try:
            return self._digest_at(path, stamp_of(os.stat(path))) if os.path.isfile(path) else ""
        except OSError:
            return ""

    def is_unaltered(self, entry: LinkEntry) -> bool:
        """Tell whether this is still what we made. Once a person has changed it, it is theirs."""
        if not self._looks_as_made(entry):
            return False
        path = entry.path(self._root)
        if not entry.digest or self.digest(path) in (entry.digest, ""):
            return True
        # A de-duplicator has made it one with a photo, and the edit was meant for that.
        return _file_id(path) in self._photo_ids

    def reason_to_keep(self, entry: LinkEntry) -> str:
        """Say what would be lost with an outdated entry, if anything."""
        path = entry.path(self._root)
        has_successor = (entry.folder, entry.name, entry.sample) in self._successors
        sidecars = [
            f"{x}{ending}" for x in (path, os.path.splitext(path)[0]) for ending in (".xmp", ".XMP")
        ]
        if any(map(os.path.lexists, sidecars)) and not has_successor:
            return "it is out of date, but has a sidecar of its own, which may hold your edits"
        if os.path.islink(path):
            return ""
        if self.is_link_target(os.path.realpath(path)):
            return "it is out of date, but a photo is now a link to this copy"
        if not any(self._is_original(photo, entry) for photo in self._photos_like(path)):
            return "its original is gone or has changed, so this may be the only copy"
        return ""

    def is_link_target(self, real_path: str) -> bool:
        """Tell whether a photo, or an entry that stays, is a link to this file."""
        return real_path in self._link_targets

    def _wanted_entries(self, rows: list[Row]) -> dict[tuple[str, str], LinkEntry]:
        """Return the entry that each row calls for, by its folder and its photo.

        A photo in no category has no folder. It gets no link, but may be a copy's original.
        """
        samples = {(entry.source, entry.stamp): entry.sample for entry in self._record.files}
        wanted = {}
        for row in rows:
            source = os.path.abspath(row.path)
            try:
                status = os.stat(source)
                stamp = f"{status.st_size} {status.st_mtime_ns}"
                sample = samples.get((source, stamp)) or _sample(source)
            except OSError as error:
                self.notes.append(Change("skip", source, f"cannot read it now: {error.strerror}"))
                continue
            label = row.label if row.status == "ok" else ""
            folder = "" if row.status == "none" else self.folders[label]
            name = os.path.basename(source)
            entry = LinkEntry(folder, name, source, "", sample, stamp, row.content_id, row.revision)
            wanted[folder, self._located(source)] = entry
        return wanted

    def _review(self, entry: LinkEntry, copy: bool) -> None:
        """Sort an entry whose photo has a row."""
        key = self._record.home_of(entry.folder), self._located(entry.source)
        if key in self._lacking and self._is_up_to_date(entry, copy):
            wanted = self._lacking.pop(key)
            self.current.append(
                wanted._replace(
                    folder=entry.folder, name=entry.name, source=entry.source, digest=entry.digest
                )
            )
        else:
            self._outdated.append(entry)

    def _review_moved(self, entry: LinkEntry, copy: bool) -> None:
        """Sort an entry that a person has placed. Only a later decision takes it from there."""
        key = self._key_of_picture(entry)
        if key is None:
            self.left.append(entry)
            return
        row = self._rows[key[1]]
        is_decided = row.decided_by == USER and row.revision >= entry.revision
        is_agreed = is_same_label(row.label or NONE, self._record.label_of(entry.folder))
        is_elsewhere = key[0] != self._record.home_of(entry.folder)
        if key in self._placed or (is_decided and not is_agreed and is_elsewhere):
            self._outdated.append(entry)
            return
        self._placed.add(key)
        self._lacking.pop(key, None)
        revision = row.revision if is_decided else entry.revision
        placed = self._wanted[key]._replace(folder=entry.folder, revision=revision, is_moved=True)
        if key[1] == self._located(entry.source) and self._is_up_to_date(entry, copy):
            self.current.append(
                placed._replace(name=entry.name, source=entry.source, digest=entry.digest)
            )
        else:
            self._outdated.append(entry)
            self._lacking[key] = placed

    def _key_of_picture(self, entry: LinkEntry) -> tuple[str, str] | None:
        """Return the key of the wanted entry for the same picture, at the same path or another."""
        if key := self._keys.get(self._located(entry.source)):
            present = self._wanted[key].content_id
            if not (present and entry.content_id) or is_same_picture(present, entry.content_id):
                return key
        return self._keys.get(file_part(entry.content_id) or entry.sample)

    def _is_up_to_date(self, entry: LinkEntry, copy: bool) -> bool:
        if not entry.digest:
            return not copy
        return self.digest(entry.source) == self.digest(entry.path(self._root)) == entry.digest

    def _review_orphans(self, orphans: list[LinkEntry], searched: list[str]) -> None:
        """Sort the entries whose photo is not there.

        An absent drive looks like a missing or empty folder. So a photo counts as gone only if
        it has turned up elsewhere, or if this run searched its folder and found other files.
        """
        known = {(self._located(entry.source), entry.sample) for entry in self._record.files}
        arrivals = {
            entry.sample
            for (_, photo), entry in self._wanted.items()
            if (photo, entry.sample) not in known and (photo, "") not in known
        }
        roots = {*searched, *map(os.path.realpath, searched)}
        is_populated = cache(has_visible_entries)
        absent_folders = Counter[str]()
        for entry in orphans:
            folder = Path(self._located(entry.source)).parent
            named_folder = Path(entry.source).parent
            above = [folder, *folder.parents, named_folder, *named_folder.parents]
            was_searched = not roots.isdisjoint(map(str, above))
            has_moved = (entry.sample or _sample_if_any(entry.path(self._root))) in arrivals
            if has_moved or (was_searched and is_populated(folder)):
                self._outdated.append(entry)
            else:
                self.left.append(entry)
                if was_searched:
                    absent_folders[_outermost_absent(named_folder)] += 1
        for absent, count in absent_folders.items():
            note = (
                f"it is missing or empty, as if its drive were not mounted, so its {count:,} "
                f"entries in {self._root} stay; delete them yourself if it is gone for good"
            )
            self.notes.append(Change("keep", absent, note))

    def _remake_dependants(self) -> None:
        """A copy that a de-duplicator has linked to an outdated one would keep that for ever."""
        real_root = os.path.realpath(self._root)
        outdated = {entry.path(real_root) for entry in self._outdated if entry.digest}
        current = []
        for entry in self.current:
            path = entry.path(self._root)
            is_linked = entry.digest and outdated and os.path.realpath(path) in outdated
            if is_linked and os.path.realpath(entry.source) not in outdated:
                key = self._keys[self._located(entry.source)]
                self._lacking[key] = entry._replace(name=self._wanted[key].name, digest="")
                self._outdated.append(entry)
            else:
                current.append(entry)
        self.current = current

    def _looks_as_made(self, entry: LinkEntry) -> bool:
        """Check what can be checked without reading the file."""
        path = entry.path(self._root)
        if not self._is_real_folder(entry.folder):
            return False
        if entry.digest:  # a de-duplicator may have put a link in its place
            return os.path.islink(path) or os.path.isfile(path)
        return os.path.islink(path) and entry.leads_to_source(self._root)

    def _is_original(self, photo: str, entry: LinkEntry) -> bool:
        """Tell whether a photo is a separate, real file with the content of this copy."""
        path = entry.path(self._root)
        if os.path.realpath(photo) == os.path.realpath(path):
            return False
        if not self.digest(photo) or self.digest(photo) != self.digest(path):
            return False
        return not os.path.samefile(photo, path) or os.stat(path).st_nlink > 1

    def _photos_like(self, path: str) -> Iterable[str]:
        return self._photos_by_sample.get(_sample_if_any(path), ())

    @cached_property
    def _keys(self) -> dict[str, tuple[str, str]]:
        """The keys of the wanted entries, by their photos' paths, ids and samples."""
        return {
            name: key
            for key, entry in self._wanted.items()
            for name in filter(None, (key[1], file_part(entry.content_id), entry.sample))
        }

    @cached_property
    def _photos_by_sample(self) -> dict[str, list[str]]:
        photos = defaultdict(list)
        for entry in self._wanted.values():
            photos[entry.sample].append(entry.source)
        return photos

    @cached_property
    def _photo_ids(self) -> set[tuple[int, int] | None]:
        entries = [*self._record.files, *self._wanted.values()]
        return {_file_id(entry.source) for entry in entries} - {None}

    @cached_property
    def _successors(self) -> set[tuple[str, str, str]]:
        return {(entry.folder, entry.name, entry.sample) for entry in self._lacking.values()}

    @cached_property
    def _link_targets(self) -> set[str]:
        """Where known photos and lasting entries lead, if a de-duplicator made links of them."""
        paths = {entry.source for entry in [*self._record.files, *self._wanted.values()]}
        paths |= {entry.path(self._root) for entry in self.current + self.left}
        return {os.path.realpath(path) for path in paths if os.path.islink(path)}

    def _located(self, path: str) -> str:
        """Return one spelling for a file, by whichever linked folder it was reached."""
        folder, name = os.path.split(path)
        return os.path.join(self._real_folder(folder), name)


def _sample(path: str) -> str:
    """Return a digest of a file's size and ends, which spares reading a whole archive."""
    with open_for_reading(path) as stream:
        head = stream.read(_SAMPLE_BYTES)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - _SAMPLE_BYTES))
        return hashlib.sha256(b"%d " % size + head + stream.read()).hexdigest()[:32]


def _sample_if_any(path: str) -> str:
    try:
        return _sample(path) if os.path.isfile(path) else ""
    except OSError:
        return ""


def _file_id(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else None  # some drives have only 0


def _is_missing(path: str) -> bool:
    try:
        os.lstat(path)
    except OSError as error:  # any other error says only that we cannot look
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False


def _outermost_absent(folder: Path) -> str:
    while folder != folder.parent and not has_visible_entries(folder.parent):
        folder = folder.parent
    return str(folder)
