from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

from typer import Option

from scenesig.cli import options
from scenesig.cli.options import Common
from scenesig.errors import UsageError


def command(
    common: Common,
    paths: options.Paths,
    examples: options.Examples = None,
    model: options.Model = None,
    out: options.Table = None,
    report: options.Report = None,
    min_confidence: options.MinConfidence = None,
    descriptor: options.Descriptor = None,
    classifier: options.Classifier = None,
    deep: Annotated[
        str | None,
        Option("--refine", metavar="dinov2", help="Send the least certain images to a deep model."),
    ] = None,
    budget: Annotated[
        float | None,
        Option(
            min=0, max=1, metavar="SHARE", help="The most that --refine may send. [default: 0.33]"
        ),
    ] = None,
    save_model: Annotated[
        Path | None,
        Option(metavar="FILE", help="Save the model; with --refine, the retrained fast one."),
    ] = None,
) -> None:
    """Label every image, from examples or a saved model.

    To teach it more, correct the label column of the results in a spreadsheet, and pass that
    table back with --examples. Only the rows that a person decided count.
    """
    from scenesig.cli import run
    from scenesig.cli.terminal import by_reason, emit_table, log
    from scenesig.images.walk import find_images
    from scenesig.learning.classifier import SceneClassifier
    from scenesig.outputs import ClassificationReport, write_model
    from scenesig.workflows import Row, Training, classify, refine
    from scenesig.workflows.cascade import DEFAULT_BUDGET

    run.check_model_source(examples, model, descriptor, classifier, deep)
    if budget is not None and not deep:
        raise UsageError("--budget goes with --refine")
    with run.running(common) as extractor:
        found = find_images(paths)
        inputs, least_size = [model, *found.paths], sum(map(len, found.paths))
        run.check_outputs([out, report, save_model], common, inputs, examples, least_size)
        source: Training | SceneClassifier
        if model:
            source = fitted = SceneClassifier.load(model)
            reading = common.reading(fitted.model_.reading)
        else:
            source = run.learn(examples or (), descriptor, classifier, common, extractor)
            fitted, reading = source.classifier, source.examples.reading

        rows: Iterable[Row]
        if deep and isinstance(source, Training):
            share = DEFAULT_BUDGET if budget is None else budget
            refined = refine(
                found,
                source,
                deep,
                budget=share,
                min_confidence=min_confidence,
                extractor=extractor,
            )
            rows, fitted = refined.rows, refined.classifier
            log.info("Sent %s images to %s.", f"{refined.sent:,}", deep)
        else:
            rows = classify(
                found, source, min_confidence=min_confidence, reading=reading, extractor=extractor
            )
        if save_model:
            write_model(fitted, save_model, force=common.force)
        page = ClassificationReport()
        emit_table(page.watch(rows), Row._fields, out, common.force)
        if report:
            page.write(report, reading, extractor=extractor, force=common.force)
        totals = page.totals()
        log.info("Labelled %s.", by_reason(+Counter(ok=totals["ok"], unsure=totals["unsure"])))
