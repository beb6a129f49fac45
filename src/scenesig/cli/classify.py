from functools import cache, partial

from typer import Context, Exit

from scenesig.cli import options
from scenesig.cli.options import Common


def command(
    common: Common,
    *,
    context: Context,
    paths: options.Paths,
    examples: options.Examples = None,
    tagged: options.Tagged = None,
    words: options.Words = None,
    model: options.Model = None,
    group: options.Group = None,
    out: options.Table = None,
    report: options.Report = None,
    exhaustive: options.Exhaustive = False,
    single: options.Single = False,
    min_confidence: options.MinConfidence = None,
    descriptor: options.Descriptor = None,
    classifier: options.Classifier = None,
    teacher_spec: options.Refine = None,
    budget: options.Budget = None,
    save_model: options.SaveModel = None,
    link_folder: options.Links = None,
    copy: options.Copy = False,
    xmp: options.Xmp = False,
    lightroom: options.Lightroom = False,
    dry_run: options.DryRun = False,
    encoding: options.Encoding = None,
    dropped: options.Dropped = None,
    confirmed: options.Confirmed = None,
) -> None:
    """Tag every image once, from examples, words or a saved model.

    An image gets every tag that is sure: the best under label, and the others under also. One that
    fits no category gets the status none, and neither a tag nor a link.

    To teach it more, correct those two columns of the results in a spreadsheet, and run the command
    that it prints. It also learns from our tags that you change, and links that you move.
    With --model, your labels outrank the model's, but it learns nothing.
    """
    from scenesig.cli.next_command import next_step
    from scenesig.cli.run import SOME_SKIPPED, running
    from scenesig.cli.terminal import by_reason, emit_table, log, show_changes, show_tallies
    from scenesig.workflows import Row, Teaching, classify

    teaching = Teaching(
        examples=examples or (),
        tagged=options.keywords(tagged),
        words=words or (),
        model=model,
        group=group,
        descriptor=descriptor,
        classifier=classifier,
        refine=teacher_spec,
        budget=budget,
        dropped=dropped or (),
        confirmed=confirmed or (),
        encoding=encoding,
    )
    to_terminal = partial(emit_table, columns=Row._fields, shown=Row._fields.index("also") + 1)
    with running(common) as extractor:
        run = classify(
            paths,
            teaching,
            exhaustive=exhaustive,
            single=single,
            min_confidence=min_confidence,
            reading=common.reading(),
            extractor=extractor,
        )
        advise = cache(lambda: next_step(context, run.decisions.shown))
        statuses, publication = run.write(
            out or to_terminal,
            report=report,
            save_model=save_model,
            links=link_folder,
            copy=copy,
            xmp=xmp,
            lightroom=lightroom,
            dry_run=dry_run,
            force=common.force,
            next_step=advise,
        )
        show_tallies(publication.tallies, dry_run)
        del statuses["skipped"]
        log.info("Labelled %s.", by_reason(statuses))
        are_complete = [show_changes(*pair, dry_run) for pair in publication.changes.items()]
        if dry_run:
            log.info("No link or sidecar was changed. To change them, leave out --dry-run.")
        elif out:
            advice, command_line = advise()
            log.info("%s", advice)
            log.info("  %s", command_line)
    if not all(are_complete):
        raise Exit(SOME_SKIPPED)
