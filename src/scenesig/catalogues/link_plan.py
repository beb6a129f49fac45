"""What a run may change in a folder of links: only what it made, looked at and could judge."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache, cached_property, partial
from pathlib import Path

from scenesig.catalogues.changes import Change, Tally
from scenesig.catalogues.link_names import folder_names, is_real_folder, with_free_names
from scenesig.catalogues.sidecar_names import has_sidecar
from scenesig.files.guard import file_digest
from scenesig.files.link_record import (
    MADE_REAL,
    Correction,
    LinkEntry,
    LinkRecord,
    sample_if_any,
    sample_of,
)
from scenesig.files.stamps import stamp_of
from scenesig.images.walk import has_visible_entries
from scenesig.labels.decisions import supersedes
from scenesig.labels.identity import file_part, picture_part
from scenesig.labels.link_edits import answers_of_move
from scenesig.labels.names import is_same_label
from scenesig.labels.results import Row
from scenesig.learning.head import is_none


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
    corrections
        Those that the record is to keep.
    tally
        What each category gains and loses.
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

        labels = {row.label for row in rows if row.status == "unsure"}.union(*map(Row.tags, rows))
        self.folders = folder_names(root, labels, record)
        self._labels = {folder: label for label, folder in self.folders.items()}
        self._rows = {self._located(os.path.abspath(row.path)): row for row in rows}
        self._present_ids = rows[0].basis.present_ids if rows else {}
        self._wanted = self._wanted_entries(rows)
        self._lacking = {key: entry for key, entry in self._wanted.items() if entry.folder}
        self._photos = {photo: entry for (_, photo), entry in self._wanted.items()}
        self._folders_of = defaultdict[str, list[str]](list)
        for folder, photo in self._lacking:
            self._folders_of[photo].append(folder)
        self._outdated: list[LinkEntry] = []
        self._placed = set[tuple[str, str]]()
        orphans = []
        self.tally = Tally("links")
        entries = [self._compared(x) for x in record.files if self._looks_as_made(x)]
        self.corrections = self._standing_corrections(entries)
        for entry in sorted(entries, key=lambda entry: not entry.is_moved):
            if entry.is_moved and (placed := self._photo_of(entry)):
                self._review_moved(entry, placed, copy)
            elif not entry.is_moved and self._located(entry.source) in self._photos:
                self._review(entry, copy)
            elif _is_missing(entry.source) and not (entry.is_moved and entry.digest):
                orphans.append(entry)
            else:
                self.left.append(entry)
        self._review_orphans(orphans, searched, copy)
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
        self._count(entries)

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
        if has_sidecar(path) and not has_successor:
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
        """Return the entries that each row calls for, by their folders and their photo.

        A photo in no category has no folder. It gets no link, but may be a copy's original.
        """
        samples = {(entry.source, entry.stamp): entry.sample for entry in self._record.files}
        wanted = {}
        for row in rows:
            source = os.path.abspath(row.path)
            try:
                status = os.stat(source)
                stamp = f"{status.st_size} {status.st_mtime_ns}"
                sample = samples.get((source, stamp)) or sample_of(source)
            except OSError as error:
                self.notes.append(Change("skip", source, f"cannot read it now: {error.strerror}"))
                continue
            entry = LinkEntry(
                "", os.path.basename(source), source, "", sample, stamp, row.content_id
            )
            for label in row.tags() or [""]:
                folder = "" if row.status == "none" else self.folders[label]
                revision = row.revision_of(label) if label else 0
                wanted[folder, self._located(source)] = entry._replace(
                    folder=folder, revision=revision
                )
        return wanted

    def _compared(self, entry: LinkEntry) -> LinkEntry:
        """A link that was made real is a copy of its photo, or else one that has been edited."""
        if entry.digest != MADE_REAL:
            return entry
        return entry._replace(digest=self.digest(entry.source) or MADE_REAL)

    def _standing_corrections(self, entries: list[LinkEntry]) -> list[Correction]:
        """Return those of the record that no row overrules, and those of the rows.

        A tag that a standing correction rules out gets no link by a row that lacks it.
        """
        moved = (x for x in entries if x.is_moved and x.revision and _is_missing(x.source))
        of_absent = [
            Correction(x.source, x.content_id, *answer)
            for x in moved
            if (label := self._record.label_of(x.folder))
            for answer in answers_of_move(x, label)
        ]
        standing = []
        for correction in dict.fromkeys([*self._record.corrections, *of_absent]):
            photo = self._photo_of(correction)
            if photo and self._rows[photo].overrules(correction.label, correction.revision):
                continue
            if photo and (is_none(correction.label) or not correction.is_yes):
                self._withhold(photo, correction.label, correction.revision)
            standing.append(correction)
        return standing + [
            Correction(os.path.abspath(row.path), row.content_id, *answer)
            for row in self._rows.values()
            for answer in row.corrections()
        ]

    def _withhold(self, photo: str, label: str, revision: int = 0) -> None:
        """Make no link for a photo's tag, or with ``none`` for any, unless it was said later."""
        row = self._rows[photo]
        for folder in self._folders_of[photo]:
            own = self._labels[folder]
            is_meant = is_none(label) or is_same_label(own or row.label, label)
            if is_meant and self._wanted[folder, photo].revision <= revision:
                self._lacking.pop((folder, photo), None)

    def _review(self, entry: LinkEntry, copy: bool) -> None:
        """Sort an entry whose photo has a row."""
        photo = self._located(entry.source)
        key = self._record.home_of(entry.folder), photo
        row = self._rows[photo]
        if row.is_of(entry.content_id) and self._outlasts(entry, row):
            self._keep(entry, photo, copy)
        elif key in self._lacking and self._is_up_to_date(entry, copy):
            wanted = self._lacking.pop(key)
            self.current.append(
                wanted._replace(
                    folder=entry.folder, name=entry.name, source=entry.source, digest=entry.digest
                )
            )
        else:
            self._outdated.append(entry)

    def _outlasts(self, entry: LinkEntry, row: Row) -> bool:
        """Tell whether an entry has a label that this row of its picture cannot take away."""
        label = self._record.label_of(entry.folder)
        return bool(label) and not row.overrules(label, entry.revision)

    def _keep(self, entry: LinkEntry, photo: str, copy: bool) -> None:
        """Keep an entry's label. Its photo is then not among the unsure for that tag."""
        label = self._record.label_of(entry.folder)
        self._withhold(photo, label, entry.revision)
        self.tally.untaught.update([] if self._rows[photo].knows(label) else [label])
        self._place(entry, photo, entry.revision, copy)

    def _review_moved(self, entry: LinkEntry, photo: str, copy: bool) -> None:
        """Sort an entry that a person has placed. Only a later decision takes it from there."""
        row = self._rows[photo]
        label = self._record.label_of(entry.folder)
        is_answer = bool(label and entry.revision)
        of_origin = row.revision if is_none(entry.moved_from) else row.revision_of(entry.moved_from)
        revision = max(row.revision_of(label), 0 if is_answer else of_origin)
        is_decided = supersedes(revision, max(entry.revision, 1))
        is_agreed = row.has(label) or (is_none(label) and not row.tags())
        key = self._record.home_of(entry.folder), photo
        if key in self._placed or (is_decided and not is_agreed):
            self._outdated.append(entry)
            return
        self._placed.add(key)
        self._lacking.pop(key, None)
        self._withhold(photo, label, revision)
        if not is_decided:
            self._withhold(
                photo, entry.moved_from or row.label * (row.status == "unsure"), entry.revision
            )
        self._place(entry, photo, revision if is_decided else entry.revision, copy)

    def _place(self, entry: LinkEntry, photo: str, revision: int, copy: bool) -> None:
        """Leave an entry in its folder, and make it again if it no longer leads to its photo."""
        placed = self._photos[photo]._replace(
            folder=entry.folder,
            revision=revision,
            is_moved=entry.is_moved,
            moved_from=entry.moved_from * entry.is_moved,
        )
        if photo == self._located(entry.source) and self._is_up_to_date(entry, copy):
            self.current.append(
                placed._replace(name=entry.name, source=entry.source, digest=entry.digest)
            )
        else:
            self._outdated.append(entry)
            self._lacking[f"{entry.folder}/", photo] = placed  # apart from the row's own entry

    def _photo_of(self, entry: LinkEntry | Correction) -> str | None:
        """Return the photo of this run that is the same picture, at the same path or another."""
        photo = self._by_mark.get(self._located(entry.source))
        if photo and self._rows[photo].is_of(entry.content_id):
            return photo
        present = self._present_ids.get(entry.content_id, entry.content_id)
        names = [file_part(present) or getattr(entry, "sample", "")]
        if _is_missing(entry.source):  # else these may be the pixels of a separate photo
            names.append(picture_part(present))
        return next(filter(None, map(self._by_mark.get, names)), None)

    def _count(self, entries: list[LinkEntry]) -> None:
        """An entry that is only made again, as for a photo that has moved, is no loss."""

        def label_of(entry: LinkEntry) -> str:
            home = self._record.home_of(entry.folder)
            return self._labels.get(home, self._record.label_of(home))

        def marks(entry: LinkEntry) -> set[tuple[str, str]]:
            names = entry.source, entry.sample, picture_part(entry.content_id)
            return {(label_of(entry), name) for name in names if name}

        def is_refused(entry: LinkEntry) -> bool:
            row = self._rows.get(self._located(entry.source))
            return bool(row and row.revision_of(label_of(entry)))

        of_stale = set().union(*map(marks, self.stale))
        of_lasting = set().union(*map(marks, self.new))
        removed = [x for x in self.stale if of_lasting.isdisjoint(marks(x))]
        for counts, counted in [
            (self.tally.present, entries),
            (self.tally.added, [x for x in self.new if of_stale.isdisjoint(marks(x))]),
            (self.tally.removed, removed),
            (self.tally.refused, list(filter(is_refused, removed))),
        ]:
            counts.update(x for x in map(label_of, counted) if x and not is_none(x))

    def _is_up_to_date(self, entry: LinkEntry, copy: bool) -> bool:
        if not entry.digest:
            return not copy
        return self.digest(entry.source) == self.digest(entry.path(self._root)) == entry.digest

    def _review_orphans(self, orphans: list[LinkEntry], searched: list[str], copy: bool) -> None:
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
        linked = {(entry.folder, self._located(entry.source)) for entry in self._record.files}
        roots = {*searched, *map(os.path.realpath, searched)}
        is_populated = cache(has_visible_entries)
        absent_folders = Counter[str]()
        moved = {x for x in orphans if (x.sample or sample_if_any(x.path(self._root))) in arrivals}
        moved_folders = {os.path.dirname(entry.source) for entry in moved}
        endings = {Path(photo).parts[-2:] for _, photo in self._wanted}
        for entry in orphans:
            folder = Path(self._located(entry.source)).parent
            named_folder = Path(entry.source).parent
            above = [folder, *folder.parents, named_folder, *named_folder.parents]
            was_searched = not roots.isdisjoint(map(str, above))
            # A photo that was edited as well is known by its name, in a folder that has moved.
            is_among_moved = (
                str(named_folder) in moved_folders and Path(entry.source).parts[-2:] in endings
            )
            has_moved = entry in moved or is_among_moved
            photo = self._photo_of(entry)
            is_needed = (entry.folder, photo) not in linked
            if photo and is_needed and self._outlasts(entry, self._rows[photo]):
                linked.add((entry.folder, photo))
                self._keep(entry, photo, copy)
            elif has_moved or (was_searched and is_populated(folder)):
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
        """Relink the copies that a de-duplicator has pointed at one that is to be removed."""
        real_root = os.path.realpath(self._root)
        outdated = {entry.path(real_root) for entry in self._outdated if entry.digest}
        current = []
        for entry in self.current:
            path = entry.path(self._root)
            is_linked = entry.digest and outdated and os.path.realpath(path) in outdated
            if is_linked and os.path.realpath(entry.source) not in outdated:
                photo = self._located(entry.source)
                remade = entry._replace(name=self._photos[photo].name, digest="")
                self._lacking[f"{entry.folder}/", photo] = remade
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
        return self._photos_by_sample.get(sample_if_any(path), ())

    @cached_property
    def _by_mark(self) -> dict[str, str]:
        """This run's photos, by their paths, ids and samples."""
        return {
            name: photo
            for photo, entry in self._photos.items()
            for name in filter(None, (photo, *entry.content_id.split("-"), entry.sample))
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
