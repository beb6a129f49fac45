"""The job of `update`: `classify` with a memory, on only the photos that have changed."""

import logging
import os
from collections.abc import Callable, Collection, Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from scenesig import __version__
from scenesig.archive.examples import changes_to_copies
from scenesig.archive.history import drop_old_logs
from scenesig.archive.learnt import Learnt, decisions_digest, settings_digest
from scenesig.archive.place import (
    EXAMPLES,
    LEARNT,
    MODEL,
    REPORT,
    RESULTS,
    SEEN,
    THUMBNAILS,
    Archive,
)
from scenesig.archive.results import Totals, new_and_gone, renewed
from scenesig.archive.seen import Seen, Snapshot, part_of, tree_digest
from scenesig.archive.settings import Settings, merged, real_place, with_paths, without
from scenesig.archive.state import ChangedMeanwhile, State
from scenesig.catalogues.corrections import has_edited_tags
from scenesig.catalogues.own_keywords import levels_of
from scenesig.catalogues.publication import Publication
from scenesig.catalogues.sidecar_names import photo_of
from scenesig.collection import Extractor
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors.spec import DEFAULT, DEFAULT_SPEC
from scenesig.errors import InputError, OutputError, UsageError
from scenesig.files.guard import check_writable
from scenesig.files.kinds import Kind
from scenesig.files.link_moves import is_as_recorded
from scenesig.files.link_record import RECORD_NAME
from scenesig.files.paths import StrPath
from scenesig.files.undo_log import content_of, digest_of
from scenesig.images.walk import FileListing, find_images
from scenesig.labels.decision_table import is_of_decisions
from scenesig.labels.decisions import Medium
from scenesig.labels.earlier_guesses import EarlierGuesses
from scenesig.labels.names import is_same_label, label_key
from scenesig.labels.results import Row
from scenesig.labels.table import LabelTable, read_label_table
from scenesig.learning.head import is_none
from scenesig.model.classifier import SceneClassifier
from scenesig.outputs import ClassificationReport, write_table
from scenesig.outputs.report import advice_on
from scenesig.search.words import parse_words
from scenesig.workflows.checks import check_outputs
from scenesig.workflows.classification import Classification
from scenesig.workflows.raw_pairs import raw_partners
from scenesig.workflows.remembering import Memory, Remembered, reading_of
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
        once = _Once(imported, dropped, confirmed, next_command, dry_run, force)
        try:
            return _Run(stored, chosen, once, extractor).update()
        finally:
            drop_old_logs(archive)


def _without_results(given: Settings) -> tuple[Settings, list[str]]:
    """Set apart the tables that other runs wrote. Their corrections are taken in once."""
    paths = given.sources()
    tables = (read_label_table(path, given.encoding) for path in paths if os.path.isfile(path))
    imported = [x.path for x in tables if x.is_of_results() or is_of_decisions(x)]
    return replace(given, examples=[path for path in paths if path not in imported]), imported


def _resolved(
    state: State, given: Settings, forget: Collection[str], dropped: Collection[str]
) -> Settings:
    """Return the run's settings, with nothing left to a default that could change or fall back."""
    settings = merged(without(state.settings, forget), given)
    keys = set(map(label_key, dropped))
    words = [x for x in settings.words if label_key(parse_words([x])[0][0]) not in keys]
    tagged = [x for x in settings.tagged if label_key(levels_of(x)[-1]) not in keys]
    settings = replace(settings, words=words, tagged=tagged)
    if not settings.model and (settings.descriptor or DEFAULT) == DEFAULT:
        settings = replace(settings, descriptor=DEFAULT_SPEC)
    group = state.learnt.group
    if group and not is_same_label(settings.group or group, group):
        raise UsageError(
            f"this archive's tags are of the group {group}. To ask another question, give it a "
            "state of its own with `state='FOLDER'`"
        )
    if settings.links and not given.links and not os.path.isdir(os.path.dirname(settings.links)):
        raise OutputError(
            f"there is no place for the links {settings.links}; mount its drive, name another with "
            "`links=`, or drop it with `forget=['link-into']`"
        )
    return replace(settings, group=group or settings.group)


@dataclass(frozen=True)
class _Once:
    """What holds for one run only."""

    imported: list[str]
    dropped: Collection[str]
    confirmed: Collection[str]
    next_command: Callable[[Path], str]
    dry_run: bool
    force: bool


class _Run:
    """Looks at nothing, at the photos that have changed, or at all; and then writes."""

    def __init__(self, state: State, settings: Settings, once: _Once, extractor: Extractor) -> None:
        self._state = state
        self._settings = settings
        self._once = once
        self._extractor = extractor
        self._rows: list[Row] = []
        self._teaching = self._taught()  # which refuses a run without any, before the walk
        self._listing = find_images(state.archive.folder)
        self._snapshot = Snapshot(self._listing)
        self._context = self._present_context()

    def update(self) -> Update:
        state = self._state
        seen = Seen.read(state.path(SEEN))
        if state.is_new:
            state.archive.check_holds_no_other(self._listing.paths)
        if not self._is_as_last_time(seen):
            return self._judge_all()
        unseen = set(self._snapshot.unseen(seen.marks))
        if not unseen and len(seen.marks) == len(self._listing.paths):
            return self._result(Totals(**seen.totals))

        partners = raw_partners(self._listing.paths)
        photos = part_of(self._listing, unseen | {partners[x] for x in unseen & partners.keys()})
        # What an edit of a tag means depends on what has become of all the others.
        if not has_edited_tags(photos.sidecars, state.learnt.group, state.learnt.categories):
            remembered = self._memory.gather(photos)
            if not self._must_learn(remembered):
                return self._judge(photos, remembered, must_learn=False)
        return self._judge_all()

    def _is_as_last_time(self, seen: Seen) -> bool:
        """Tell whether nothing has changed that bears on more than its own photo."""
        once, links = self._once, self._settings.links
        if once.imported or once.dropped or once.force or self._settings != self._state.settings:
            return False
        return seen.context == self._context and (not links or is_as_recorded(links))

    def _present_context(self) -> dict[str, str]:
        settings = self._settings
        inputs = settings.sources() + ([os.fspath(settings.model)] if settings.model else [])
        record = settings.links and os.path.join(settings.links, RECORD_NAME)
        outputs = filter(None, [record, settings.out, settings.report, settings.save_model])
        return {
            "version": __version__,
            "folder": str(self._state.archive.folder),
            "inputs": tree_digest(inputs),
            **self._state.digests,
            **{os.fspath(path): digest_of(content_of(path)) for path in outputs},
        }

    def _taught(self) -> Teaching:
        settings, state = self._settings, self._state
        model = settings.model
        if model and not os.path.exists(model) and model == state.settings.model:
            model = state.path(MODEL)  # it is away
        names = "tagged", "words", "descriptor", "classifier", "refine", "budget"
        options: dict[str, Any] = {name: getattr(settings, name) for name in names}
        examples = settings.sources() or self._once.imported
        if not (examples or model or settings.tagged or settings.words):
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
        """The table that `out` names, if an earlier run wrote it. It can be corrected too."""
        out = self._settings.out
        if not (out and out == self._state.settings.out and os.path.isfile(out)):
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

            def before_publication(rows: Iterable[Row]) -> None:
                self._rows = list(renewed(state.rows, rows, self._listing.paths))
                if not once.dry_run:
                    self._write_teaching(remembered, model, has_learnt=must_learn)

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
        totals = Totals.of(self._rows, self._categories(model))
        if not once.dry_run:
            self._write_results(model)
            self._write_seen(totals, publication)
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
        outputs = [(None if self._copy_of_results else settings.out, Kind.RESULTS)]
        outputs += [(settings.report, Kind.REPORT), (settings.save_model, Kind.MODEL)]
        own = [*self._state.digests, settings.model]
        check_outputs(
            outputs, self._once.force, inputs=own, examples=settings.examples, images=self._listing
        )

    def _categories(self, model: SceneClassifier | None) -> list[str]:
        names = [name for name, _ in parse_words(self._settings.words)]
        keys = {label_key(x): x for x in [*names, *map(str, model.classes_ if model else ())]}
        return [name for name in keys.values() if not is_none(name)]

    def _write_teaching(
        self, remembered: Remembered, model: SceneClassifier | None, *, has_learnt: bool
    ) -> None:
        """The decisions come first, so that a run which is stopped has lost none."""
        settings, state = self._settings, self._state
        sources = set(settings.sources())
        examples = [x for x in remembered.stored if x.source in sources and x.medium != Medium.LINK]
        reading = reading_of(settings, model)
        quietly = self._extractor.uncounted()
        state.write_decisions(remembered.stored, settings.words)
        state.write_settings(replace(settings, group=remembered.decisions.group))
        for copy, jpeg, shown in changes_to_copies(
            examples, state.path(EXAMPLES), reading, quietly
        ):
            state.put(f"{EXAMPLES}/{copy.name}", jpeg, shown)
        if has_learnt:
            learnt = replace(
                self._basis(remembered),
                model=state.write(MODEL, model.save) if model else state.put(MODEL, None),
                categories=self._categories(model),
                is_provisional=not (settings.exhaustive or (model and model.head_.open_set)),
            )
            state.put(LEARNT, learnt.spelt())

    def _write_results(self, model: SceneClassifier | None) -> None:
        settings, state, force = self._settings, self._state, self._once.force
        page = ClassificationReport()
        try:
            state.write(RESULTS, partial(write_table, page.watch(self._rows), columns=Row._fields))
        except ChangedMeanwhile as error:
            log.warning("%s", error)
        write_report = partial(
            page.write,
            reading=reading_of(settings, model),
            next_step=advice_on(str(state.path(RESULTS))),
            next_command=self._once.next_command(state.archive.folder),
            cache=state.path(THUMBNAILS),
            extractor=self._extractor.uncounted(),
        )
        state.write(REPORT, write_report)
        if out := settings.out:
            is_as_read = digest_of(content_of(out)) == self._context[os.fspath(out)]
            is_taken_in = bool(self._copy_of_results) and is_as_read
            write_table(self._rows, out, Row._fields, force=force or is_taken_in)
        if settings.report:
            write_report(settings.report, force=force)
        if settings.save_model and model:
            model.save(settings.save_model, force=force)
        for path in filter(None, [out, settings.report, settings.save_model]):
            self._context[os.fspath(path)] = digest_of(content_of(path))

    def _write_seen(self, totals: Totals, publication: Publication) -> None:
        """What could not be dealt with is not marked, and so is tried again."""
        written = self._state.log.written
        changes = (change for listed in publication.changes.values() for change in listed)
        skipped = {change.path for change in changes if change.action == "skip"}
        skipped |= {*map(photo_of, skipped), *(x.path for x in self._rows if x.status == "skipped")}
        self._snapshot.renew(written)
        context = {name: written.get(name, digest) for name, digest in self._context.items()}
        seen = Seen(self._snapshot.marks_without(skipped), context, asdict(totals))
        seen.write(self._state.path(SEEN))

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
