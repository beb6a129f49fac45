from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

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
) -> None:
    """Label every image, from examples or a saved model.

    An image that fits no category gets the status none, and neither a tag nor a link.

    To teach it more, correct the label column of the results in a spreadsheet, and run the command
    that it prints. It also learns from our tags that you change, and links that you move.
    With --model, your labels outrank the model's, but it learns nothing.
    """
    from scenesig.catalogues.links import check_link_folder
    from scenesig.cli import run
    from scenesig.cli.next_command import next_step
    from scenesig.cli.terminal import by_reason, emit_table, log, show_changes
    from scenesig.collection.extraction import find_files
    from scenesig.descriptors import as_descriptor
    from scenesig.files.kinds import Kind
    from scenesig.images.walk import find_images
    from scenesig.learning.head import check_learner
    from scenesig.model.classifier import SceneClassifier
    from scenesig.outputs import ClassificationReport, link_into, write_model, write_sidecars
    from scenesig.workflows import Row, gather_decisions, refine
    from scenesig.workflows.cascade import DEFAULT_BUDGET
    from scenesig.workflows.classification import rows_of
    from scenesig.workflows.survey import Survey

    keywords = [word.strip() for text in tagged or () for word in text.split(",") if word.strip()]
    run.check_model_source(bool(examples or keywords), model, descriptor, classifier, teacher_spec)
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
        teacher = as_descriptor(teacher_spec) if teacher_spec else None
        loaded = SceneClassifier.load(model) if model else None
        decisions = gather_decisions(
            examples or (),
            found,
            tagged=keywords,
            links=link_folder,
            group=loaded.group if loaded and group is None else group,
            categories=list(map(str, loaded.classes_)) if loaded else (),
            encoding=encoding,
            reading=common.reading(loaded.measurement_.reading if loaded else None),
            extractor=extractor,
        )
        if link_folder:
            check_link_folder(link_folder, found.paths, copy=copy, group=decisions.group)
        if loaded:
            training = None
            fitted = loaded.set_params(group=decisions.group)
        else:
            training = run.learn(
                decisions, descriptor, classifier, common, extractor, dropped=dropped
            )
            fitted = training.classifier
        reading = common.reading(fitted.measurement_.reading)

        rows: Iterable[Row]
        if teacher and training:
            share = DEFAULT_BUDGET if budget is None else budget
            refined = refine(
                found,
                training,
                teacher,
                budget=share,
                exhaustive=exhaustive,
                min_confidence=min_confidence,
                extractor=extractor,
            )
            rows = refined.rows
            fitted = refined.classifier
            log.info("Sent %s images to %s.", f"{refined.sent:,}", teacher.title())
        else:
            files = find_files(found, extractor)
            survey = Survey.of(files, fitted, extractor, exhaustive=exhaustive, reading=reading)
            rows = rows_of(survey, decisions, extractor, min_confidence)
            fitted = survey.classifier
        if link_folder or xmp:
            rows = list(rows)
        page = ClassificationReport()
        shown = Row._fields.index("note") + 1
        emit_table(page.watch(rows), Row._fields, out, force=common.force, shown=shown)
        advice, command_line = next_step(context, decisions.shown)
        if save_model:
            write_model(fitted, save_model, force=common.force)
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
        if link_folder:
            changes = link_into(rows, link_folder, copy=copy, dry_run=dry_run, searched=paths)
            is_complete &= show_changes("Links", changes, dry_run)
        if xmp:
            is_complete &= show_changes("Sidecars", write_sidecars(rows, dry_run=dry_run), dry_run)
        if out:
            log.info("%s", advice)
            log.info("  %s", command_line)
    if not is_complete:
        raise Exit(run.SOME_SKIPPED)
