"""One run on an archive: which photos it judges, and with which model."""

import logging
import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from scenesig.archive.changes import Changes
from scenesig.archive.learnt import Learnt, decisions_digest, settings_digest
from scenesig.archive.place import (
    MODEL,
    REPORT,
    RESULTS,
)
from scenesig.archive.results import Totals, new_and_gone, renewed
from scenesig.archive.seen import part_of
from scenesig.archive.settings import Settings
from scenesig.archive.state import State
from scenesig.archive.writing import Writer
from scenesig.catalogues.corrections import has_edited_tags
from scenesig.catalogues.publication import Publication
from scenesig.catalogues.sidecar_names import photo_of
from scenesig.collection import Extractor
from scenesig.errors import InputError
from scenesig.files.guard import check_writable
from scenesig.files.kinds import Kind
from scenesig.files.undo_log import content_of, digest_of
from scenesig.images.walk import FileListing
from scenesig.labels.earlier_guesses import EarlierGuesses
from scenesig.labels.names import label_key
from scenesig.labels.results import Row
from scenesig.labels.table import LabelTable, read_label_table
from scenesig.learning.head import is_none
from scenesig.model.classifier import SceneClassifier
from scenesig.search.words import parse_words
from scenesig.workflows.checks import check_outputs
from scenesig.workflows.classification import Classification
from scenesig.workflows.raw_pairs import raw_partners
from scenesig.workflows.remembering import Memory, Remembered
from scenesig.workflows.teaching import Teaching

log = logging.getLogger(__name__)


@dataclass
class Update:
    """An archive after `update`.

    Attributes
    ----------
    folder, results, report
        Where the archive is, and the table and the page in its state.
    photos, new, gone
        How many it has, and how many have come and gone since the last run.
    tags, changes
        For each category, how many photos have the tag, and how many more than before.
    unsure
        How many photos await review.
    has_learnt
        Whether the model was learnt again.
    publication
        What was done to the tags and links.
    """

    folder: Path
    results: Path
    report: Path
    photos: int
    tags: dict[str, int]
    unsure: int
    new: int = 0
    gone: int = 0
    changes: dict[str, int] = field(default_factory=dict)
    has_learnt: bool = False
    publication: Publication = field(default_factory=lambda: Publication([]))


@dataclass(frozen=True)
class Once:
    """What holds for one run only."""

    imported: list[str]
    dropped: Collection[str]
    confirmed: Collection[str]
    next_command: Callable[[Path], str]
    dry_run: bool
    force: bool


class ArchiveRun:
    """Looks at nothing, at the photos that have changed, or at all; and then writes."""

    def __init__(self, state: State, settings: Settings, once: Once, extractor: Extractor) -> None:
        self._state = state
        self._settings = settings
        self._once = once
        self._extractor = extractor
        self._rows: list[Row] = []
        self._teaching = self._taught()  # which refuses a run without any, before the walk
        self._changes = Changes(state, settings)
        self._listing = self._changes.listing

    def update(self) -> Update:
        state, once, changed = self._state, self._once, self._changes.photos
        if state.is_new:
            state.archive.check_holds_no_other(self._listing.paths)
        if changed is None or once.imported or once.dropped or once.force:
            return self._judge_all()
        if totals := self._changes.totals:
            return self._result(totals)

        partners = raw_partners(self._listing.paths)
        photos = part_of(self._listing, changed | {partners[x] for x in changed & partners.keys()})
        # What an edit of a tag means depends on what has become of all the others.
        if not has_edited_tags(photos.sidecars, state.learnt.group, state.learnt.categories):
            remembered = self._memory.gather(photos)
            if not self._must_learn(remembered):
                return self._judge(photos, remembered, must_learn=False)
        return self._judge_all()

    def _taught(self) -> Teaching:
        settings, state = self._settings, self._state
        model = settings.model
        if model and not os.path.exists(model) and model == state.settings.model:
            model = state.path(MODEL)  # it is away
        names = "tagged", "words", "descriptor", "classifier", "refine", "budget"
        options: dict[str, Any] = {name: getattr(settings, name) for name in names}
        examples = settings.sources() or self._once.imported
        if not (examples or settings.is_taught()):
            examples = [x.source for x in state.decisions if x.is_correction]
        return Teaching(examples=examples, model=model, **options)

    @cached_property
    def _memory(self) -> Memory:
        once, model = self._once, self._teaching.model
        fitted = SceneClassifier.load(model) if model else None
        asked = once.imported, fitted, once.dropped, once.confirmed
        return Memory(self._state, self._settings, *asked, self._extractor)

    @cached_property
    def _stored_model(self) -> SceneClassifier | None:
        """One that is damaged, or from a later release, is refused and not replaced."""
        if not self._state.digest(MODEL):
            return None
        try:
            return SceneClassifier.load(self._state.path(MODEL))
        except InputError as error:
            raise error.with_details(["Or delete it, and it is learnt again"]) from None

    @cached_property
    def _copy_of_results(self) -> LabelTable | None:
        """The table that `out` has named until now. It can be corrected too."""
        out = self._state.settings.out
        if not (out and os.path.isfile(out)):
            return None
        if os.fspath(out).lower().endswith(".jsonl"):
            return None
        table = read_label_table(out, self._settings.encoding)
        return table if table.is_of_results() else None

    def _judge_all(self) -> Update:
        tables = list(filter(None, [self._copy_of_results, self._state.results]))
        remembered = self._memory.gather(self._listing, tables)
        return self._judge(self._listing, remembered, must_learn=self._must_learn(remembered))

    def _must_learn(self, remembered: Remembered) -> bool:
        learnt, now = self._state.learnt, self._basis(remembered)
        if not self._stored_model or self._state.digest(MODEL) != learnt.model:
            return True
        digests = [(x.settings, x.decisions, x.given_model) for x in (learnt, now)]
        return digests[0] != digests[1] or learnt.is_outgrown(now.photos)

    def _basis(self, remembered: Remembered) -> Learnt:
        """Return what a model would now be learnt from."""
        model = self._settings.model
        given = model and (digest_of(content_of(model)) or self._state.learnt.given_model)
        return Learnt(
            settings_digest(self._settings),
            decisions_digest(remembered.stored),
            given or "",
            group=remembered.decisions.group,
            photos=len(self._listing.paths),
        )

    def _judge(self, photos: FileListing, remembered: Remembered, *, must_learn: bool) -> Update:
        settings, state, once = self._settings, self._state, self._once
        self._check_outputs()
        with self._extractor.indexed() as extractor:
            run, model = self._classification(photos, remembered, must_learn, extractor)
            writer = Writer(state, settings, model, self._extractor.uncounted())
            categories = self._categories(model)

            def before_publication(rows: Iterable[Row]) -> None:
                self._rows = list(renewed(state.rows, rows, self._listing.paths))
                if not once.dry_run:
                    writer.write_teaching(remembered.stored, remembered.decisions.group)
                if must_learn and not once.dry_run:
                    writer.write_model(replace(self._basis(remembered), categories=categories))

            is_published = bool(settings.links or settings.xmp or settings.lightroom)
            _, publication = run.write(
                before_publication,
                links=settings.links,
                copy=settings.copy,
                xmp=settings.xmp,
                lightroom=settings.lightroom,
                dry_run=once.dry_run and is_published,
                force=once.force,
            )
        totals = Totals.of(self._rows, categories)
        if not once.dry_run:
            self._conclude(writer, totals, publication)
        self._warn_of_unknown(publication)
        before = Totals.of(state.rows).tags
        new, gone = new_and_gone(state.rows, self._rows)
        changes = {x: totals.tags.get(x, 0) - before.get(x, 0) for x in totals.tags | before}
        news = {"new": new, "gone": gone, "changes": changes, "publication": publication}
        return self._result(totals, has_learnt=must_learn, **news)

    def _classification(
        self, photos: FileListing, remembered: Remembered, must_learn: bool, extractor: Extractor
    ) -> tuple[Classification, SceneClassifier | None]:
        """Return the run that gives the rows, and its model."""
        settings, state = self._settings, self._state
        judging = settings.exhaustive, settings.single, settings.min_confidence
        options = remembered.decisions, *judging, settings.reading(), extractor
        answered = state.rows
        if must_learn:
            self._memory.check_none_lost(remembered)
            learning = Classification(photos, self._teaching, *options, None, state.log)
            if (model := learning.classifier) is None:
                return learning, None
            answered = list(learning) if settings.words or settings.refine else []
        else:
            model = self._stored_model
            assert model
        # A threshold that a person has set holds exactly.
        is_steady = state.learnt.settings == settings_digest(settings)
        is_steady &= settings.min_confidence is None
        earlier = EarlierGuesses(state.rows, state.learnt.categories * is_steady, answered)
        return Classification(photos, model, *options, earlier, state.log), model

    def _check_outputs(self) -> None:
        settings = self._settings
        check_writable(self._state.path(RESULTS))
        is_taken_in = self._copy_of_results and self._copy_of_results.path == settings.out
        outputs = [(None if is_taken_in else settings.out, Kind.RESULTS)]
        outputs += [(settings.report, Kind.REPORT), (settings.save_model, Kind.MODEL)]
        own = [*self._state.digests, settings.model]
        check_outputs(
            outputs, self._once.force, inputs=own, examples=settings.examples, images=self._listing
        )

    def _categories(self, model: SceneClassifier | None) -> list[str]:
        names = [name for name, _ in parse_words(self._settings.words)]
        keys = {label_key(x): x for x in [*names, *map(str, model.classes_ if model else ())]}
        return [name for name in keys.values() if not is_none(name)]

    def _conclude(self, writer: Writer, totals: Totals, publication: Publication) -> None:
        once, context, copy = self._once, self._changes.context, self._copy_of_results
        command = once.next_command(self._state.archive.folder)
        taken_in = context.get(copy.path, "") if copy else ""
        context |= writer.write_results(self._rows, command, taken_in=taken_in, force=once.force)
        changes = (change for listed in publication.changes.values() for change in listed)
        skipped = [change.path for change in changes if change.action == "skip"]
        unread = (row.path for row in self._rows if row.status == "skipped")
        self._changes.note_dealt_with(totals, [*skipped, *map(photo_of, skipped), *unread])

    def _warn_of_unknown(self, publication: Publication) -> None:
        known = [x.label for x in self._state.decisions] + self._state.learnt.categories
        known += [label for tally in publication.tallies for label in tally.present]
        for name in self._once.dropped:
            if label_key(name) not in map(label_key, known):
                log.warning("The archive has no category %s to drop", name)

    def _result(self, totals: Totals, **news: Any) -> Update:
        state = self._state
        places = state.archive.folder, state.path(RESULTS), state.path(REPORT)
        return Update(*places, totals.photos, totals.tags, totals.unsure, **news)
