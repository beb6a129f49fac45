"""Taking back what a run did to a sidecar or a folder of links, but nothing that a person did."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from scenesig.catalogues.changes import Change
from scenesig.catalogues.darktable import Library
from scenesig.catalogues.hidden import read_sidecar
from scenesig.catalogues.links import Overtaken, make_entry, turn_at_links
from scenesig.catalogues.sidecar import Sidecar
from scenesig.catalogues.sidecar_names import has_sidecar
from scenesig.catalogues.xmp_packet import Packet
from scenesig.catalogues.xmp_record import XmpRecord, take_record
from scenesig.files.atomic import swap_content
from scenesig.files.guard import file_digest
from scenesig.files.link_moves import is_as_recorded
from scenesig.files.link_record import (
    RECORD_NAME,
    LinkEntry,
    LinkRecord,
    checked_record,
    write_record,
)
from scenesig.files.undo_log import Entry, content_of, digest_of
from scenesig.labels.answers import join_cell, spell_answers
from scenesig.labels.link_edits import current_record
from scenesig.labels.results import Row


def undo_sidecar(
    entry: Entry, before: bytes | None, group: str, categories: Collection[str], darktable: Library
) -> list[Change]:
    """Put back its bytes; or, if it has been changed since, only the tags that it had."""
    path, photo = entry.path, entry.details
    now = read_sidecar(Path(path))
    is_gone = entry.after and before is not None
    if now is None and (is_gone or not os.path.exists(photo)):
        return [Change("keep", path, "it has been moved or deleted since, so any tags in it stay")]
    if now == before:
        return []
    if digest_of(now) == entry.after and not os.path.islink(path):
        if before is not None:
            darktable.check_edits_saved(photo, Packet(before))
        swap_content(path, before, now, mode=entry.mode, owned_like=photo)
        return [Change("update" if before is not None else "remove", path, "as it was before")]
    sidecar = Sidecar(photo, path, (), darktable)
    if os.path.islink(path) or sidecar.has_additions(group, categories):
        return [Change("keep", path, "its keywords have been changed since, so it stays as it is")]
    changes = sidecar.tag(_row_shown_by(before, photo, group))
    sidecar.commit()
    return changes


def _row_shown_by(content: bytes | None, photo: str, group: str) -> Row:
    packet = Packet(content)
    tags = (take_record(packet) or XmpRecord()).tagging(packet, group).tags
    tags = [tag for tag in tags if not (tag.is_detached or tag.gone)]
    label, *others = [tag.label for tag in tags if tag.is_keyword] or [""]
    answers = [answer for tag in tags for answer in tag.answers()]
    row = Row(photo, label, label, 1.0, "ok" if label else "none", "", "", join_cell(others), group)
    return row._replace(
        content_id=next((tag.content_id for tag in tags), ""),
        answers=spell_answers(answers),
        revision=max((answer.revision for answer in answers), default=0),
    )


def undo_links(entry: Entry, before: bytes | None) -> list[Change]:
    """Remove the entries that the run made, and make again those that it removed."""
    root = Path(entry.path).parent
    if not (root / RECORD_NAME).is_file():
        return []
    stale, new = ([LinkEntry(*fields) for fields in listed] for listed in entry.details)
    checked_record(LinkRecord(stale + new, [], {}))
    with turn_at_links(root):
        now = content_of(entry.path)
        record = current_record(root)
        is_untouched = digest_of(now) == entry.after and is_as_recorded(root)
        made = {(x.folder, x.name, x.source) for x in new}
        changes, staying = [], []
        for link in record.files:
            if (link.folder, link.name, link.source) not in made:
                staying.append(link)
            elif _is_spare(link, root):
                os.unlink(link.path(root))
                changes.append(Change("remove", link.path(root), link.source))
            elif os.path.lexists(link.path(root)):
                staying.append(link)
                changes.append(Change("keep", link.path(root), "it or its photo has changed since"))
                is_untouched = False
        # If a person has moved a photo's new link, that stands in place of its old one.
        placed = {x.source for x in staying if x.is_moved} & {x.source for x in new}
        wanted = [x for x in stale if x.source not in placed and not os.path.lexists(x.path(root))]
        if changes or wanted:  # recorded first, so that a kill leaves nothing that we would disown
            write_record(root, record._replace(files=list(dict.fromkeys(staying + wanted))))
        for link in wanted:
            with suppress(Overtaken, FileNotFoundError):
                make_entry(root, link, copy=bool(link.digest))
                changes.append(Change("add", link.path(root), link.source))
        for folder in record.folders:
            with suppress(OSError):  # it still holds something
                (root / folder).rmdir()
        if is_untouched:
            swap_content(entry.path, before, content_of(entry.path))
    with suppress(OSError):
        root.rmdir()
    return changes


def _is_spare(link: LinkEntry, root: Path) -> bool:
    """Tell whether nothing is lost with an entry: a copy needs a separate, equal original."""
    path = link.path(root)
    try:
        if has_sidecar(path):
            return False
        if not link.digest:
            return link.leads_to_source(root)
        is_separate = os.path.realpath(link.source) != os.path.realpath(path)
        return is_separate and file_digest(path) == file_digest(link.source) == link.digest
    except OSError:
        return False
