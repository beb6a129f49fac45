from collections import Counter

from scenesig.cli import options


def command(
    paths: options.Paths,
    examples: options.Examples = None,
    model: options.Model = None,
    out: options.Table = None,
    report: options.Report = None,
    min_confidence: options.MinConfidence = None,
    descriptor: options.Descriptor = None,
    classifier: options.Classifier = None,
    bands: options.Bands = None,
    value_range: options.Range = None,
    jobs: options.Jobs = None,
    force: options.Force = False,
    quiet: options.Quiet = False,
) -> None:
    """Label every image, from examples or a saved model.

    To teach it more, correct the label column of the results in a spreadsheet, and pass that
    table back with --examples. Only the rows that a person decided count.
    """
    from scenesig.cli import run
    from scenesig.cli.terminal import by_reason, emit_table, log
    from scenesig.images.walk import find_images
    from scenesig.outputs import ClassificationReport
    from scenesig.workflows import Row, classify

    run.check_model_source(examples, model, descriptor, classifier)
    with run.running(jobs, quiet) as extractor:
        found = find_images(paths)
        least_size = sum(map(len, found.paths))
        run.check_outputs([out, report], force, [model, *found.paths], examples, least_size)
        source, reading = run.obtain_model(
            examples, model, descriptor, classifier, bands, value_range, extractor
        )
        rows = classify(
            found, source, min_confidence=min_confidence, reading=reading, extractor=extractor
        )
        page = ClassificationReport()
        emit_table(page.watch(rows), Row._fields, out, force)
        if report:
            page.write(report, reading, extractor=extractor, force=force)
        totals = page.totals()
        log.info("Labelled %s.", by_reason(+Counter(ok=totals["ok"], unsure=totals["unsure"])))
