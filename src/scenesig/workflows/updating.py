"""The job of `update`: `classify` with a memory, on only the photos that have changed."""

import os
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path

from scenesig.archive.history import drop_old_logs
from scenesig.archive.place import (
    DECISIONS,
    LABELS,
    SETTINGS,
    Archive,
)
from scenesig.archive.settings import Settings, merged, real_place, with_paths, without
from scenesig.archive.state import State
from scenesig.catalogues.own_keywords import levels_of
from scenesig.collection import Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors.spec import DEFAULT, DEFAULT_SPEC
from scenesig.errors import InputError, OutputError, UsageError
from scenesig.files.paths import StrPath
from scenesig.labels.names import is_same_label, label_key
from scenesig.labels.table import read_label_table
from scenesig.search.words import parse_words
from scenesig.workflows.archive_run import ArchiveRun, Once, Update


def update(
    folder: StrPath,
    settings: Settings | None = None,
    *,
    state: StrPath | None = None,
    forget: Collection[str] = (),
    dropped: Collection[str] = (),
    confirmed: Collection[str] = (),
    next_command: Callable[[Path], str] = lambda folder: "",
    dry_run: bool = False,
    force: bool = False,
    extractor: Extractor | None = None,
) -> Update:
    """Tag an archive's new photos, learn from all corrections, and remember it for the next run.

    Parameters
    ----------
    folder
        The archive, or any folder in it.
    settings
        What is to be remembered. Examples, keywords and words add to those that it has.
    state
        Where it is kept, in place of the archive's folder ``.scenesig``.
    forget
        Options to drop, such as ``"xmp"``; or one value, as in ``"words=beach"``.
    dropped, confirmed
        As in `gather_decisions`, for this run only.
    next_command
        Gives the one that the report shows, from the archive's folder.
    dry_run
        Change nothing.
    force
        Look at every photo again, and allow many tags or links to be removed.

    Examples
    --------
    >>> from scenesig.workflows import Settings, update
    >>> first = update("photos", Settings(examples="examples", descriptor="scene", xmp=True))
    >>> first.new, update("photos").new
    (20, 0)
    """
    archive = Archive.around(folder, state)
    with archive.turn(), extractor_or_new(extractor) as extractor:
        stored = State(archive)
        given, imported = _without_results(with_paths(settings or Settings(), real_place))
        chosen = _resolved(stored, given, forget, dropped)
        once = Once(imported, dropped, confirmed, next_command, dry_run, force)
        try:
            return ArchiveRun(stored, chosen, once, extractor).update()
        finally:
            drop_old_logs(archive)


def _without_results(given: Settings) -> tuple[Settings, list[str]]:
    """Set apart the results tables of other runs. Their corrections are taken in once."""
    paths = given.sources()
    tables = (read_label_table(path, given.encoding) for path in paths if os.path.isfile(path))
    imported = [x.path for x in tables if x.is_of_results()]
    return replace(given, examples=[path for path in paths if path not in imported]), imported


def _resolved(
    state: State, given: Settings, forget: Collection[str], dropped: Collection[str]
) -> Settings:
    """Return the run's settings, with nothing left to a default that could change or fall back."""
    settings = merged(without(state.own_settings(), forget), given)
    if state.path(LABELS).exists():  # the page's answers
        settings = merged(settings, Settings(examples=str(state.path(LABELS))))
    if state.is_new and state.digest(DECISIONS) and not settings.is_taught():
        raise InputError(
            f"{state.path(SETTINGS)} is missing. Put it back, or give the options of the first run "
            "again; the archive's decisions are still there"
        )
    keys = set(map(label_key, dropped))
    words = [x for x in settings.words if label_key(parse_words([x])[0][0]) not in keys]
    tagged = [x for x in settings.tagged if label_key(levels_of(x)[-1]) not in keys]
    settings = replace(settings, words=words, tagged=tagged)
    if not settings.model and (settings.descriptor or DEFAULT) == DEFAULT:
        settings = replace(settings, descriptor=DEFAULT_SPEC)
    group = state.learnt.group
    if group and not is_same_label(settings.group or group, group):
        raise UsageError(
            f"this archive's tags are of the group {group}. To ask another question, name a "
            "new folder in `state=` too. If this archive was begun by a slip, undo its runs"
        )
    if settings.links and not given.links and not os.path.isdir(os.path.dirname(settings.links)):
        raise OutputError(
            f"there is no place for the links {settings.links}; mount its drive, name another with "
            "`links=`, or drop it with `forget=['link-into']`"
        )
    return replace(settings, group=group or settings.group)
