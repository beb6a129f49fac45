"""The job of `untag`."""

import logging
import os
from contextlib import ExitStack
from pathlib import Path

from scenesig.archive.history import drop_old_logs, next_log
from scenesig.archive.place import SETTINGS, Archive
from scenesig.archive.settings import real_place
from scenesig.catalogues.changes import Change
from scenesig.catalogues.sidecars import SidecarUpdate
from scenesig.files.paths import Paths, StrPath, path_list

log = logging.getLogger(__name__)


def untag(
    paths: Paths, *, group: str | None = None, category: str | None = None, dry_run: bool = False
) -> list[Change]:
    """Do as `scenesig.outputs.remove_tags`. In an archive it is a run, which `undo` takes back."""
    named = path_list(paths)
    archive = _archive_of(named)
    with ExitStack() as stack:
        if archive:
            named = [_in_real_folder(path) for path in named]
            stack.enter_context(archive.turn())
            stack.callback(drop_old_logs, archive)
        update = SidecarUpdate.untagging(named, group, category)
        if category and not update.changes:
            others = ", ".join(sorted(update.tally.present)) or "none"
            log.warning("No sidecar has our tag %s; they have %s", category, others)
        if dry_run:
            return update.changes
        changes = update.apply(force=True, log=next_log(archive) if archive else None)
    if archive and changes:
        log.info(
            "The next update gives these tags again. To stop that, run it with `%s`",
            f"dropped={[category]}" if category else "forget=['xmp']",
        )
    return changes


def _archive_of(paths: list[StrPath]) -> Archive | None:
    """Return the one that holds them all, if there is one."""
    places = [Path(_in_real_folder(path)) for path in paths]
    if not places or not all(map(os.path.exists, places)):
        return None
    archive = Archive.around(places[0] if places[0].is_dir() else places[0].parent)
    is_within = all(place.is_relative_to(archive.folder) for place in places)
    return archive if is_within and (archive.state / SETTINGS).exists() else None


def _in_real_folder(path: StrPath) -> str:
    """A photo that is a link has its sidecar beside the link."""
    return os.path.realpath(path) if os.path.isdir(path) else real_place(path)
