from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenesig.cli import options
from scenesig.cli.options import Common


def command(
    common: Common,
    *,
    queries: Annotated[
        list[Path], Argument(metavar="QUERY...", readable=False, help="Images, or folders of them.")
    ],
    folders: Annotated[
        list[Path], Option("--in", metavar="FOLDER", help="Where to look. May be repeated.")
    ],
    top: Annotated[int, Option(min=1, metavar="N", help="Matches for each query.")] = 10,
    model: Annotated[
        Path | None,
        Option(metavar="FILE", help="Keep to the category that this model gives the query."),
    ] = None,
    category: Annotated[
        str | None, Option(metavar="NAME", help="With --model, keep to this category instead.")
    ] = None,
    out: options.Table = None,
    report: options.Report = None,
    descriptor: options.Descriptor = None,
) -> None:
    """Find the images that look most like each query."""
    from scenesig.cli import run
    from scenesig.cli.terminal import emit_table
    from scenesig.files.kinds import Kind
    from scenesig.images.walk import find_images
    from scenesig.model.classifier import SceneClassifier
    from scenesig.outputs import SearchReport
    from scenesig.search.collection import check_category
    from scenesig.workflows import Collection, Match

    with run.running(common) as extractor:
        classifier = SceneClassifier.load(model) if model else None
        check_category(category, classifier)
        reading = common.reading(classifier.measurement_.reading if classifier else None)
        asked = find_images(queries)
        found = find_images(folders)
        outputs = [(out, Kind.TABLE), (report, Kind.REPORT)]
        run.check_outputs(outputs, common, inputs=[model], images=asked.paths + found.paths)
        images = Collection(
            found, descriptor, model=classifier, reading=reading, extractor=extractor
        )
        page = SearchReport()
        matches = page.watch(images.search_files(asked, top, category=category))
        emit_table(matches, Match._fields, out, force=common.force)
        if report:
            page.write(report, reading, extractor=extractor, force=common.force)
