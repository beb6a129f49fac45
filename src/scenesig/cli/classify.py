from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from typer import Context, Exit, Option

from scenesig.cli import options
from scenesig.cli.options import Common
from scenesig.errors import UsageError


def command(
    common: Common,
    *,
    context: Context,
    paths: options.Paths,
    examples: options.Examples = None,
    tagged: Annotated[
        list[str] | None,
        Option(metavar="KEYWORD,...", help="Learn from the photos that have these keywords."),
    ] = None,
    words: Annotated[
        list[str] | None,
        Option(
            metavar="NAME[=PHRASE]",
            help='A category in English, such as "pets=a dog or a cat". May be repeated.',
        ),
    ] = None,
    model: options.Model = None,
    group: options.Group = None,
    out: options.Table = None,
    report: options.Report = None,
    exhaustive: options.Exhaustive = False,
    min_confidence: options.MinConfidence = None,
    descriptor: options.Descriptor = None,
    classifier: options.Classifier = None,
    teacher_spec: Annotated[
        str | None,
        Option("--refine", metavar="dinov2", help="Send the least certain images to a network."),
    ] = None,
    budget: Annotated[
        float | None,
        Option(
            min=0, max=1, metavar="SHARE", help="The most that --refine may send. [default: 0.33]"
        ),
    ] = None,
    save_model: options.SaveModel = None,
    link_folder: Annotated[
        Path | None,
        Option("--link-into", metavar="DIR", help="Keep a folder of links for each category here."),
    ] = None,
    copy: Annotated[bool, Option("--copy", help="With --link-into, make copies instead.")] = False,
    xmp: Annotated[
        bool, Option("--xmp", help="Tag each ok photo in a photo.jpg.xmp sidecar.")
    ] = False,
    dry_run: options.DryRun = False,
    encoding: options.Encoding = None,
    dropped: options.Dropped = None,
    confirmed: options.Confirmed = None,
) -> None:
    """Label every image, from examples, words or a saved model.

    An image that fits no category gets the status none, and neither a tag nor a link.

    To teach it more, correct the label column of the results in a spreadsheet, and run the command
    that it prints. It also learns from our tags that you change, and links that you move.
    With --model, your labels outrank the model's, but it learns nothing.
    """
    from scenesig.catalogues.changes import check_removals
    from scenesig.catalogues.links import LinkUpdate, check_link_folder
    from scenesig.catalogues.sidecars import SidecarUpdate
    from scenesig.cli import run
    from scenesig.cli.next_command import next_step
    from scenesig.cli.terminal import by_reason, emit_table, log, show_changes, show_tallies
    from scenesig.collection.extraction import find_files
    from scenesig.descriptors import as_descriptor
    from scenesig.descriptors.spec import DEFAULT
    from scenesig.files.kinds import Kind
    from scenesig.images.walk import find_images
    from scenesig.learning.head import check_learner
    from scenesig.model.classifier import SceneClassifier
    from scenesig.outputs import ClassificationReport, write_model
    from scenesig.search.words import parse_words
    from scenesig.workflows import Row, classify_by_words, gather_decisions, refine
    from scenesig.workflows.cascade import DEFAULT_BUDGET
    from scenesig.workflows.classification import rows_of
    from scenesig.workflows.survey import Survey

    keywords = [word.strip() for text in tagged or () for word in text.split(",") if word.strip()]
    if words and (model or teacher_spec):
        raise UsageError("--words teaches a new model, so it takes no --model or --refine")
    named = [name for name, _ in parse_words(words or ())]
    run.check_model_source(
        bool(examples or keywords or words), model, descriptor, classifier, teacher_spec
    )
    check_learner(classifier or "default")
    for option, is_given, needed, is_met in [
        ("--budget", budget is not None, "--refine", teacher_spec),
        ("--copy", copy, "--link-into", link_folder),
        ("--dry-run", dry_run, "--link-into or --xmp", link_folder or xmp),
    ]:
        if is_given and not is_met:
            raise UsageError(f"{option} goes with {needed}")

    with run.running(common) as extractor:
        found = find_images(paths)
        outputs = [(out, Kind.RESULTS), (report, Kind.REPORT), (save_model, Kind.MODEL)]
        least_size = sum(map(len, found.paths))
        run.check_outputs(
            outputs,
            common,
            inputs=[model],
            examples=examples,
            images=found.paths,
            encoding=encoding,
            size=least_size,
        )
        if not model:
            run.check_default([descriptor], outputs, tags=bool(link_folder or xmp))
        teacher = as_descriptor(teacher_spec) if teacher_spec else None
        loaded = SceneClassifier.load(model) if model else None
        decisions = gather_decisions(
            examples or (),
            found,
            tagged=keywords,
            links=link_folder,
            group=loaded.group if loaded and group is None else group,
            categories=list(map(str, loaded.classes_)) if loaded else named,
            confirmed=confirmed or (),
            encoding=encoding,
            reading=common.reading(loaded.measurement_.reading if loaded else None),
            extractor=extractor,
        )
        decisions.dropped = dropped or ()
        if link_folder:
            check_link_folder(link_folder, found.paths, copy=copy, group=decisions.group)
        rows: Iterable[Row]
        fitted: SceneClassifier | None
        judging: dict[str, Any] = {"exhaustive": exhaustive, "extractor": extractor}
        learn = partial(run.learn, decisions, descriptor, classifier, common, extractor)
        if words:
            taught = classify_by_words(
                found,
                words,
                descriptor or DEFAULT,
                decisions=decisions,
                classifier=classifier or "default",
                min_confidence=min_confidence,
                reading=common.reading(),
                **judging,
            )
            rows, fitted = taught.rows, taught.classifier
            log.info("Sent %s images to siglip.", f"{taught.sent:,}")
        elif teacher:
            share = DEFAULT_BUDGET if budget is None else budget
            refined = refine(
                found, learn(), teacher, budget=share, min_confidence=min_confidence, **judging
            )
            rows, fitted = refined.rows, refined.classifier
            log.info("Sent %s images to %s.", f"{refined.sent:,}", teacher.title())
        else:
            fitted = loaded.set_params(group=decisions.group) if loaded else learn().classifier
            reading = common.reading(fitted.measurement_.reading)
            survey = Survey.of(find_files(found, extractor), fitted, reading=reading, **judging)
            rows, fitted = rows_of(survey, decisions, extractor, min_confidence), survey.classifier
        reading = common.reading(fitted.measurement_.reading if fitted else None)
        updates: dict[str, LinkUpdate | SidecarUpdate] = {}
        if link_folder or xmp:
            rows = list(rows)
        if link_folder:
            updates["Links"] = LinkUpdate(rows, link_folder, copy=copy, searched=paths)
        if xmp:
            updates["Sidecars"] = SidecarUpdate.of_rows(rows)
        tallies = [update.tally for update in updates.values()]
        if not (dry_run or common.force):
            check_removals(tallies)
        show_tallies(tallies, dry_run)
        page = ClassificationReport()
        shown = Row._fields.index("note") + 1
        emit_table(page.watch(rows), Row._fields, out, force=common.force, shown=shown)
        advice, command_line = next_step(context, decisions.shown)
        if save_model and fitted:
            write_model(fitted, save_model, force=common.force)
        elif save_model:
            log.warning("Too few images match to learn from, so no model is saved")
        if report:
            page.write(
                report,
                reading,
                next_step=advice,
                next_command=command_line,
                extractor=extractor,
                force=common.force,
            )
        totals = page.totals()
        del totals["skipped"]
        log.info("Labelled %s.", by_reason(totals))
        is_complete = True
        for title, update in updates.items():
            changes = update.changes if dry_run else update.apply(force=common.force)
            is_complete &= show_changes(title, changes, dry_run)
        if dry_run:
            log.info("No link or sidecar was changed. To change them, leave out --dry-run.")
        elif out:
            log.info("%s", advice)
            log.info("  %s", command_line)
    if not is_complete:
        raise Exit(run.SOME_SKIPPED)
