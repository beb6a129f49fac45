"""The job of `classify`: from a person's teaching to a row for every image, and the outputs."""

import logging
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

from scenesig.catalogues.links import check_link_folder
from scenesig.catalogues.publication import Publication
from scenesig.collection import Extractor
from scenesig.descriptors import as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import UsageError
from scenesig.files.kinds import Kind
from scenesig.files.paths import Paths, StrPath, path_list
from scenesig.files.undo_log import UndoLog
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import FileListing, find_images
from scenesig.labels.decisions import Decisions
from scenesig.labels.earlier_guesses import EarlierGuesses
from scenesig.labels.results import Row
from scenesig.learning.verdicts import Verdict
from scenesig.model.classifier import SceneClassifier
from scenesig.model.training import Training, classifier_of, decisions_of
from scenesig.model.unlabelled import warn_of_limits
from scenesig.outputs import ClassificationReport, write_table
from scenesig.outputs.report import TITLE
from scenesig.search.words import parse_words
from scenesig.workflows.cascade import DEFAULT_BUDGET, refine
from scenesig.workflows.checks import Outputs, check_outputs
from scenesig.workflows.distillation import Refinement
from scenesig.workflows.gathering import gather_decisions
from scenesig.workflows.survey import Survey
from scenesig.workflows.teaching import Teaching
from scenesig.workflows.training import train
from scenesig.workflows.words import classify_by_words

log = logging.getLogger(__name__)


def classify(
    paths: Paths,
    model: Teaching | Training | SceneClassifier,
    *,
    decisions: Decisions | None = None,
    exhaustive: bool = False,
    single: bool = False,
    min_confidence: float | None = None,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> "Classification":
    """Return an iterator of a row for each image under `paths`, in a stable order.

    Then come `skipped` rows for any corrections of other photos, so that a table keeps them all.
    The command and the labelling page call this too. It does its work as the rows are asked for, in
    bounded memory.

    Parameters
    ----------
    paths
        Files, or folders to search.
    model
        How to get one; or a fitted classifier; or the result of `train`, whose examples keep their
        labels.
    decisions
        From `gather_decisions`; they outrank the model, and replace any that `model` carries.
    exhaustive
        Every image is in exactly one category. Otherwise a model that has seen no collection like
        this one first learns from a sample of it what is in none.
    single
        Give an image at most one tag, unless a person has given it more.
    min_confidence
        Rows below this are unsure; by default, the model's own threshold.
    reading
        Bands and range, if not those of the model.
    extractor
        Where and how to describe the files.

    Examples
    --------
    >>> from scenesig.workflows import classify, train
    >>> (row,) = classify("photos/open-10.jpg", train("examples", "scene"), exhaustive=True)
    >>> row.label, row.status
    ('open', 'ok')
    """
    searched = paths if isinstance(paths, FileListing) else path_list(paths)
    judging = exhaustive, single, min_confidence
    return Classification(searched, model, decisions, *judging, reading or AS_STORED, extractor)


class Written(NamedTuple):
    """What `Classification.write` did: the rows by their status, and the tags and links."""

    statuses: Counter[str]
    publication: Publication


@dataclass(eq=False, repr=False)
class Classification(Iterator[Row]):
    """One run, as `classify` returns it. Each step is taken once, when it is first needed."""

    _paths: Paths
    _model: Teaching | Training | SceneClassifier
    _given_decisions: Decisions | None
    _exhaustive: bool
    _single: bool
    _min_confidence: float | None
    _chosen_reading: Reading
    _given_extractor: Extractor | None
    # These are an archive's. With the first, the model is used as it is.
    _earlier: EarlierGuesses | None = None
    _undo_log: UndoLog | None = None

    def __post_init__(self) -> None:
        self._teaching = self._model if isinstance(self._model, Teaching) else None
        self._extractor = self._given_extractor or Extractor()
        self._depth = 0  # of `_working` blocks
        self._rows = self._generate_rows()

    def __next__(self) -> Row:
        return next(self._rows)

    def close(self) -> None:
        """Stop early."""
        self._rows.close()

    @cached_property
    def decisions(self) -> Decisions:
        """What a person has decided, which outranks the model."""
        if self._given_decisions:
            return self._given_decisions
        if not isinstance(teaching := self._model, Teaching):
            return decisions_of(teaching)
        fitted = self._fitted
        with self._working():
            return gather_decisions(
                teaching.examples,
                self._listing,
                tagged=teaching.tagged,
                links=teaching.links,
                group=fitted.group if fitted and teaching.group is None else teaching.group,
                categories=list(map(str, fitted.classes_))
                if fitted
                else [x for x, _ in parse_words(teaching.words)],
                dropped=teaching.dropped,
                confirmed=teaching.confirmed,
                encoding=teaching.encoding,
                reading=self._reading(fitted),
                extractor=self._extractor,
            )

    @property
    def classifier(self) -> SceneClassifier | None:
        """The model as it judges this collection; none if words matched too few images."""
        return self._learnt.classifier

    def verdicts(self) -> Iterator[tuple[str, Verdict]]:
        """Yield the path and the model's own verdict of each image that can be read."""
        if not isinstance(survey := self._learnt, Survey):
            raise UsageError("a teacher's answers are only in the rows")
        with self._working(), closing(survey.judged(self._min_confidence)) as judged:
            yield from ((image.key, verdict) for image, verdict in judged if verdict)

    def write(
        self,
        out: StrPath | Callable[[Iterable[Row]], None],
        *,
        report: StrPath | None = None,
        title: str = TITLE,
        save_model: StrPath | None = None,
        links: StrPath | None = None,
        copy: bool = False,
        xmp: bool = False,
        lightroom: bool = False,
        dry_run: bool = False,
        force: bool = False,
        next_step: Callable[[], tuple[str, str]] = lambda: ("", ""),
    ) -> Written:
        """Run it, and write what the command's options of these names would.

        Whatever cannot be written is refused before the work. Nothing is written if too many tags
        or links would go.

        Parameters
        ----------
        out
            The results table, or a function that takes all the rows instead.
        title
            The report's.
        next_step
            Gives the report's advice, and the command that follows it, once the table is written.
        """
        if copy and not links:
            raise UsageError("`copy=True` goes with `links=`")
        xmp |= lightroom
        if dry_run and not (links or xmp):
            raise UsageError("`dry_run=True` goes with `links=` or `xmp=True`")
        if links and self._teaching and not self._teaching.links:  # learn from the moved ones
            self._model = self._teaching = replace(self._teaching, links=links)
        table = None if callable(out) else out
        outputs = [(table, Kind.RESULTS), (report, Kind.REPORT), (save_model, Kind.MODEL)]
        self._check(outputs, force, tags=bool(links or xmp))
        if links:
            check_link_folder(links, self._listing.paths, copy=copy, group=self.decisions.group)
        classifier = self.classifier  # a mistake in the teaching shows before any output starts
        kept = list(self) if links or xmp else []
        publication = Publication(
            kept,
            links=links,
            copy=copy,
            xmp=xmp,
            lightroom=lightroom,
            searched=self._listing.roots or self._listing,
        )
        if not (dry_run or force):
            publication.check()

        page = ClassificationReport()
        rows = page.watch(kept or self)
        if callable(out):
            out(rows)
        else:
            write_table(rows, out, Row._fields, force=force)
        if save_model and classifier:
            classifier.save(save_model, force=force)
        elif save_model:
            log.warning("Too few images match to learn from, so no model is saved")
        if report:
            advice, command = next_step()
            with self._working():
                page.write(
                    report,
                    self._reading(classifier),
                    title=title,
                    next_step=advice,
                    next_command=command,
                    extractor=self._extractor,
                    force=force,
                )
        if not dry_run:
            publication.apply(force=force, log=self._undo_log)
        return Written(page.totals(), publication)

    def _check(self, outputs: Outputs, force: bool, *, tags: bool) -> None:
        teaching = self._teaching
        images = self._listing.paths
        check_outputs(
            outputs,
            force,
            inputs=[teaching.model] if teaching else [],
            examples=teaching.examples if teaching else (),
            images=images,
            encoding=teaching.encoding if teaching else None,
            size=sum(map(len, images)),
            descriptors=[teaching.descriptor] if teaching and not teaching.model else [],
            tags=tags,
        )

    @cached_property
    def _listing(self) -> FileListing:
        return find_images(self._paths)

    @cached_property
    def _fitted(self) -> SceneClassifier | None:
        """The model that was given, if there is nothing to learn from the examples."""
        if not isinstance(self._model, Teaching):
            return classifier_of(self._model)
        return SceneClassifier.load(self._model.model) if self._model.model else None

    @cached_property
    def _learnt(self) -> Survey | Refinement:
        with self._working():
            learnt = self._fitted or self._learn()
            if isinstance(learnt, Refinement):
                return learnt
            if self._teaching:
                learnt.group = self.decisions.group
            files = self._extractor.files_in(self._listing)
            reading = self._reading(learnt)
            return Survey.of(
                files,
                learnt,
                self._extractor,
                exhaustive=self._exhaustive,
                reading=reading,
                may_learn=not self._earlier,
            )

    def _learn(self) -> SceneClassifier | Refinement:
        teaching = self._teaching
        assert teaching
        descriptor = teaching.descriptor or DEFAULT
        teacher = as_descriptor(teaching.refine) if teaching.refine else None
        learner = teaching.classifier or "default"
        reading, extractor = self._chosen_reading, self._extractor
        if teaching.words:
            return classify_by_words(
                self._listing,
                teaching.words,
                descriptor,
                decisions=self.decisions,
                classifier=learner,
                exhaustive=self._exhaustive,
                single=self._single,
                min_confidence=self._min_confidence,
                reading=reading,
                extractor=extractor,
            )
        training = train(
            self.decisions, descriptor, classifier=learner, reading=reading, extractor=extractor
        )
        if not teacher:
            return training.classifier
        return refine(
            self._listing,
            training,
            teacher,
            budget=DEFAULT_BUDGET if teaching.budget is None else teaching.budget,
            exhaustive=self._exhaustive,
            single=self._single,
            min_confidence=self._min_confidence,
            extractor=extractor,
        )

    def _generate_rows(self) -> Generator[Row, None, None]:
        with self._working():
            learnt = self._learnt
            if isinstance(learnt, Survey):
                yield from learnt.rows(
                    self.decisions, self._min_confidence, self._single, earlier=self._earlier
                )
            else:
                yield from learnt.rows

    def _reading(self, model: SceneClassifier | None) -> Reading:
        return self._chosen_reading.over(model.measurement_.reading if model else AS_STORED)

    @contextmanager
    def _working(self) -> Iterator[None]:
        """Close an executor that we created when the outermost block ends. It restarts if used."""
        self._depth += 1
        try:
            yield
        finally:
            self._depth -= 1
            if not (self._depth or self._given_extractor):
                self._extractor.executor.close()


def learn_collection(
    paths: Paths,
    model: Training | SceneClassifier,
    *,
    reading: Reading | None = None,
    extractor: Extractor | None = None,
) -> SceneClassifier:
    """Return the model as `classify` would use it on these images, to be saved or used again.

    Once it has seen enough of them, an image's row no longer depends on the rest of a run.
    """
    classifier = classify(paths, model, reading=reading, extractor=extractor).classifier
    assert classifier
    warn_of_limits(classifier.head_, classifier.measurement_.title)
    return classifier
