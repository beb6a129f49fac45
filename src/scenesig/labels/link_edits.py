"""What a person means by moving links, or their folders, in a folder of links."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import PurePosixPath

from scenesig.files.link_moves import Whereabouts, find_entries
from scenesig.files.link_record import EVERY_OTHER, MADE_REAL, LinkEntry, LinkRecord
from scenesig.files.paths import StrPath
from scenesig.files.text import readable
from scenesig.labels.answers import Answer, only
from scenesig.labels.bulk_edits import Edit, bulk_edits
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.identity import content_id
from scenesig.labels.names import is_same_label, label_key, tidy_label
from scenesig.learning.head import is_none

log = logging.getLogger(__name__)


def current_record(root: StrPath, *, warn: bool = False) -> LinkRecord:
    """Return the record with each entry where it now is.

    An entry that is in another category's folder is marked as moved, and has a new revision. A
    folder that has been renamed keeps its category. Entries that were moved in any other bulk edit
    stay where they are, as the guesses that they were.
    """
    found = find_entries(root)
    record = found.record
    if not found.changed:
        return record
    renamed = _renamed_folders(found)
    labels = {renamed.get(folder, folder): label for folder, label in record.labels.items()}
    followed = record._replace(folders=[renamed.get(x, x) for x in record.folders], labels=labels)

    def edit_of(entry: LinkEntry) -> Edit:
        old = record.label_of(entry.folder)
        folder = found.changed.get(entry, entry).folder
        went_with_folder = PurePosixPath(folder).is_relative_to(renamed.get(entry.folder, "/"))
        return Edit(old, old if went_with_folder else followed.label_of(folder))

    edits = {entry: edit_of(entry) for entry in record.files}
    # To empty the folder of the unsure is what a review is for.
    bulk = bulk_edits((edit for edit in edits.values() if edit.old), set(labels.values()))
    for edit in bulk.values() if warn else ():
        log.warning(
            "In %s, %s. That looks like an edit of the whole category, so nothing is learnt from "
            "it. To rename, merge or drop a category, do so in your examples",
            *(root, edit),
        )

    revisions = defaultdict[str, int](int)
    for correction in record.corrections:
        revisions[correction.source] = max(revisions[correction.source], correction.revision)

    # If another link of its photo was deleted, nothing tells which of the two was moved.
    unchanged = (entry for entry in record.files if entry not in found.changed)
    in_doubt = {x.source for x in unchanged if not os.path.lexists(x.path(root))}

    def now(entry: LinkEntry) -> LinkEntry:
        placed = found.changed.get(entry, entry)
        edit = edits[entry]
        if edit.old == edit.new:
            return placed
        is_respelt = is_same_label(edit.old, edit.new)
        revision = (
            0 if edit in bulk else max(entry.revision, revisions[entry.source]) + (not is_respelt)
        )
        origin = "" if entry.source in in_doubt else edit.old
        origin = EVERY_OTHER if entry.moved_from == EVERY_OTHER else origin
        return placed._replace(is_moved=True, revision=revision, moved_from=origin)

    return followed._replace(files=list(map(now, record.files)))


def moved_links(root: StrPath, record: LinkRecord, categories: Collection[str]) -> list[Decision]:
    """Return a no and a yes for each link or copy that was moved to another category's folder."""
    root = os.path.abspath(root)
    decisions = []
    for entry in record.files:
        is_corrected = entry.is_moved and entry.revision
        label = folder_label(entry.folder, record, categories) if is_corrected else ""
        if label and os.path.lexists(entry.path(root)):
            is_last_copy = entry.digest and not os.path.exists(entry.source)
            path = entry.path(root) if is_last_copy else entry.source
            digest = bytes.fromhex(entry.digest.removeprefix(MADE_REAL))
            identifier = entry.content_id or content_id(digest)
            decision = Decision(path, label, Medium.LINK, identifier, source=root)
            decisions += decision.saying(answers_of_move(entry, label))
    return decisions


def answers_of_move(entry: LinkEntry, label: str) -> list[Answer]:
    """Return what a person says by moving an entry to this label's folder."""
    if entry.moved_from == EVERY_OTHER or is_none(label):
        return only(label, entry.revision)
    left = [Answer(entry.moved_from, False, entry.revision)] if entry.moved_from else []
    return [*left, Answer(label, True, entry.revision)]


def recorded_corrections(root: StrPath, record: LinkRecord) -> list[Decision]:
    """Return the corrections that earlier runs applied to these links."""
    source = os.path.abspath(root)
    return [
        Decision(
            x.source, x.label, Medium.RECORD, x.content_id, x.revision, source, is_yes=x.is_yes
        )
        for x in record.corrections
    ]


def written_labels(record: LinkRecord) -> set[str]:
    return {*record.labels.values(), *(x.label for x in record.corrections)} - {""}


def folder_label(folder: str, record: LinkRecord, categories: Collection[str]) -> str:
    """A renamed folder of links keeps its category, unless that has been renamed likewise."""
    name, label = (tidy_label(readable(x)) or x for x in (folder, record.label_of(folder)))
    keys = set(map(label_key, categories))
    return name if label and label_key(label) not in keys and label_key(name) in keys else label


def _renamed_folders(found: Whereabouts) -> dict[str, str]:
    """Return the new name of each category's folder that is gone."""
    labels = found.record.labels
    gone = labels.keys() - found.folders
    moves = [
        Edit(old.folder, new.folder) for old, new in found.changed.items() if old.folder in gone
    ]
    # On most file systems, a folder whose name differs only in case is another folder.
    respelt = {x.old: x.new for x in moves if label_key(x.old) == label_key(x.new)}
    renamed = {old: new for old, new in bulk_edits(moves, labels, gone) if not is_none(new)}
    return {old: new for old, new in (renamed | respelt).items() if new not in labels}
