"""The files of an archive's state, as one run reads them and then replaces them."""

import logging
import os
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path

from scenesig.archive.history import next_log
from scenesig.archive.learnt import Learnt, parse_learnt
from scenesig.archive.place import (
    DECISIONS,
    LEARNT,
    MODEL,
    REPORT,
    RESULTS,
    SETTINGS,
    STATE_NAME,
    Archive,
    followed,
)
from scenesig.archive.results import checked, rows_as_written
from scenesig.archive.settings import OPTIONS, Settings, with_paths, without
from scenesig.archive.settings_file import SettingsFile, parse_settings, spell_settings
from scenesig.errors import OutputError
from scenesig.files.atomic import swap_content, temporary_name
from scenesig.files.undo_log import Kind, UndoLog, content_of, digest_of
from scenesig.labels.decision_table import COLUMNS, decision_rows, read_decisions
from scenesig.labels.decisions import Decision
from scenesig.labels.results import Row
from scenesig.labels.table import LabelTable, read_label_table
from scenesig.outputs.tables import write_table
from scenesig.search.words import parse_words

log = logging.getLogger(__name__)


class ChangedMeanwhile(OutputError):
    """A person has saved a file of the state during the run."""


class State:
    """Use it during the archive's turn. Every path that it gives is where that now is.

    Attributes
    ----------
    digests
        Those of its files, from before any of them was read.
    """

    def __init__(self, archive: Archive) -> None:
        path = archive.state / SETTINGS
        self._settings_content = content = content_of(path)
        stored = SettingsFile(Settings(), str(archive.folder))
        stored = stored if content is None else parse_settings(content, path)
        self.archive = archive.claimed(stored.folder)
        self._stored = stored
        self.is_new = content is None
        self.followed = partial(followed, old=stored.folder, new=self.archive.folder)
        self.settings = with_paths(stored.settings, self.followed)
        names = DECISIONS, MODEL, LEARNT, RESULTS, REPORT
        self.digests = {str(self.path(x)): digest_of(content_of(self.path(x))) for x in names}
        self.digests[str(path)] = digest_of(content)

    def own_settings(self) -> Settings:
        """Return them; but if this is a copy of an archive, without the outputs of the first."""
        first = Path(self._stored.folder, STATE_NAME, SETTINGS)
        if not first.exists() or self._stored.folder == str(self.archive.folder):
            return self.settings
        stored, present = self._stored.settings.chosen(), self.settings.chosen()
        outputs = {x: OPTIONS[x].name for x in ("link-into", "out", "report", "save-model")}
        shared = [key for key, x in outputs.items() if x in stored and stored[x] == present[x]]
        if shared:
            log.warning(
                "This is a copy of %s, which keeps its %s. Give the copy its own",
                *(self._stored.folder, " and ".join(shared)),
            )
        return without(self.settings, shared)

    def path(self, name: str) -> Path:
        return self.archive.state / name

    def digest(self, name: str) -> str:
        return self.digests[str(self.path(name))]

    @cached_property
    def log(self) -> UndoLog:
        return next_log(self.archive)

    @cached_property
    def learnt(self) -> Learnt:
        return parse_learnt(content_of(self.path(LEARNT)), self.path(LEARNT))

    @cached_property
    def decisions(self) -> list[Decision]:
        if not self.digest(DECISIONS):
            return []
        stored = read_decisions(read_label_table(self.path(DECISIONS), self.settings.encoding))
        return [
            x._replace(path=self.followed(x.path), source=self.followed(x.source)) for x in stored
        ]

    @cached_property
    def results(self) -> LabelTable | None:
        path = self.path(RESULTS)
        return (
            checked(read_label_table(path, self.settings.encoding))
            if self.digest(RESULTS)
            else None
        )

    @cached_property
    def rows(self) -> list[Row]:
        """The last run's results."""
        return rows_as_written(self.results) if self.results else []

    def write_settings(self, settings: Settings) -> None:
        new = SettingsFile(settings, str(self.archive.folder))
        self.put(SETTINGS, spell_settings(new, self._settings_content, self.path(SETTINGS)))

    def write_decisions(self, decisions: Iterable[Decision], words: Iterable[str]) -> None:
        rows = decision_rows(decisions, parse_words(list(words)), str(self.path(DECISIONS)))
        self.write(DECISIONS, partial(write_table, rows, columns=COLUMNS))

    def write(self, name: str, writer: Callable[[Path], object]) -> str:
        """Replace a file by what a function writes to a draft; return its digest."""
        with temporary_name(self.archive.state, Path(name).suffix) as draft:
            try:
                writer(draft)
            except OutputError as error:
                raise OutputError(str(error).replace(draft.name, name)) from error
            return self.put(name, draft.read_bytes(), sources=[str(draft)])

    def put(self, name: str, content: bytes | None, sources: Iterable[str] = ()) -> str:
        """Give a file this content, or remove it, so that it can be undone; return its digest."""
        path = self.path(name)
        before = content_of(path)
        try:
            if digest_of(before) != self.digests.get(str(path), digest_of(before)):
                raise ValueError("another program changed it meanwhile; run again")
            if content != before:
                self.log.note(Kind.STATE, path, before, content)
                os.makedirs(path.parent, exist_ok=True)
                swap_content(path, content, before, sources=sources)
        except ValueError as error:
            raise ChangedMeanwhile(f"{path} was left as it is: {error}") from error
        return digest_of(content)
