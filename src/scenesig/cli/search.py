import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenesig.cli import options
from scenesig.cli.options import Common
from scenesig.errors import InputError, UsageError


def command(
    common: Common,
    *,
    queries: Annotated[
        list[Path] | None,
        Argument(metavar="[QUERY...]", readable=False, help="Images, or folders of them."),
    ] = None,
    phrases: Annotated[
        list[str] | None,
        Option("--text", metavar="PHRASE", help="Look for these words. May be repeated."),
    ] = None,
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
    """Find the images that look most like each query, or that show what some words say."""
    from scenesig.cli import run
    from scenesig.cli.terminal import emit_table
    from scenesig.files.kinds import Kind
    from scenesig.images.options import AS_STORED
    from scenesig.images.walk import find_images
    from scenesig.model.classifier import SceneClassifier
    from scenesig.outputs import SearchReport
    from scenesig.search.collection import check_category
    from scenesig.workflows import Collection, Match
    from scenesig.workflows.checks import check_outputs

    if bool(queries) == bool(phrases) or (phrases and model):
        raise UsageError("give images to search by, or else --text, which takes no --model")
    for query in queries or ():
        if not os.path.lexists(query):
            raise InputError(
                f"{query} does not exist; check the name, or search by words with --text"
            )
    with run.running(common) as extractor:
        classifier = SceneClassifier.load(model) if model else None
        check_category(category, classifier)
        reading = common.reading().over(
            classifier.measurement_.reading if classifier else AS_STORED
        )
        asked = find_images(queries or ())
        found = find_images(folders)
        outputs = [(out, Kind.TABLE), (report, Kind.REPORT)]
        read = [*asked.paths, *found.paths]
        used = [] if model else [descriptor]
        check_outputs(outputs, common.force, inputs=[model], images=read, descriptors=used)
        images = Collection(
            found, descriptor, model=classifier, reading=reading, extractor=extractor
        )
        page = SearchReport()
        by_words = (match for phrase in phrases or () for match in images.search_text(phrase, top))
        by_images = images.search_files(asked, top, category=category)
        matches = page.watch(by_words if phrases else by_images)
        emit_table(matches, Match._fields, out, force=common.force)
        if report:
            page.write(report, reading, extractor=extractor, force=common.force)
