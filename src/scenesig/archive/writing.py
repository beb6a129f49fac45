"""What one run leaves in an archive's state, and the further copies that the settings name."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from scenesig.archive.examples import changes_to_copies
from scenesig.archive.learnt import Learnt
from scenesig.archive.place import EXAMPLES, LABELS, LEARNT, MODEL, REPORT, RESULTS, THUMBNAILS
from scenesig.archive.settings import Settings, reading_of
from scenesig.archive.state import ChangedMeanwhile, State
from scenesig.collection import Extractor
from scenesig.files.undo_log import content_of, digest_of
from scenesig.labels.decisions import Decision, Medium
from scenesig.labels.results import Row
from scenesig.model.classifier import SceneClassifier
from scenesig.outputs import ClassificationReport, write_table
from scenesig.outputs.report import advice_on

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Writer:
    """The teaching is written before any tag or link, so a run that is stopped loses none of it.

    The results come last, as they hold a person's edits until then.
    """

    state: State
    settings: Settings
    model: SceneClassifier | None
    extractor: Extractor

    def write_teaching(self, decisions: Sequence[Decision], group: str) -> None:
        settings, state = self.settings, self.state
        state.write_decisions(decisions, settings.words)
        state.write_settings(replace(settings, group=group))
        sources = set(settings.sources()) - {str(state.path(LABELS))}  # which are in the archive
        examples = [x for x in decisions if x.source in sources and x.medium != Medium.LINK]
        reading = reading_of(settings, self.model)
        copies = changes_to_copies(examples, state.path(EXAMPLES), reading, self.extractor)
        for copy, jpeg, shown in copies:
            state.put(f"{EXAMPLES}/{copy.name}", jpeg, shown)

    def write_model(self, learnt: Learnt) -> None:
        state, model = self.state, self.model
        digest = state.write(MODEL, model.save) if model else state.put(MODEL, None)
        is_complete = self.settings.exhaustive or (model and model.head_.open_set)
        state.put(LEARNT, replace(learnt, model=digest, is_provisional=not is_complete).spelt())

    def write_results(
        self, rows: Sequence[Row], next_command: str, *, taken_in: str, force: bool
    ) -> dict[str, str]:
        """Return the digests of the further copies.

        `taken_in` is the digest of the copy of the results, if its edits have been read.
        """
        settings, state = self.settings, self.state
        page = ClassificationReport()
        try:
            state.write(RESULTS, partial(write_table, page.watch(rows), columns=Row._fields))
        except ChangedMeanwhile as error:
            log.warning("%s", error)
        write_report = partial(
            page.write,
            reading=reading_of(settings, self.model),
            next_step=advice_on(str(state.path(RESULTS))),
            next_command=next_command,
            cache=state.path(THUMBNAILS),
            extractor=self.extractor,
        )
        state.write(REPORT, write_report)
        if settings.out:
            is_taken_in = bool(taken_in) and taken_in == digest_of(content_of(settings.out))
            write_table(rows, settings.out, Row._fields, force=force or is_taken_in)
        if settings.report:
            write_report(settings.report, force=force)
        if settings.save_model and self.model:
            self.model.save(settings.save_model, force=force)
        copies = filter(None, [settings.out, settings.report, settings.save_model])
        return {os.fspath(path): digest_of(content_of(path)) for path in copies}
