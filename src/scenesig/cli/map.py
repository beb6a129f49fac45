from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenesig.cli import options
from scenesig.cli.options import Common
from scenesig.errors import UsageError


def command(
    common: Common,
    *,
    raster: Annotated[Path, Argument(metavar="RASTER", help="A GeoTIFF, or whatever GDAL reads.")],
    out: Annotated[Path, Option("--out", metavar="FILE.tif", help="Write the map here.")],
    examples: options.Examples = None,
    model: options.Model = None,
    tile: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The window's side. [default: the examples' size]"),
    ] = None,
    stride: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The side of the map's cells. [default: --tile]"),
    ] = None,
    resolution: Annotated[
        float | None,
        Option(metavar="METRES", help="The examples' pixel size, if their files do not say."),
    ] = None,
    geojson: Annotated[bool, Option("--geojson", help="Also write the map as polygons.")] = False,
    save_model: options.SaveModel = None,
    min_confidence: options.MinConfidence = None,
    descriptor: options.Descriptor = None,
    classifier: options.Classifier = None,
    encoding: options.Encoding = None,
) -> None:
    """Map a large raster, window by window.

    Examples can also be GeoJSON points or polygons on the raster, each with a label property.
    """
    from scenesig.cli import run
    from scenesig.cli.terminal import by_reason, log
    from scenesig.descriptors.spec import DEFAULT
    from scenesig.files.kinds import Kind
    from scenesig.geo.annotations import ENDINGS
    from scenesig.geo.datasets import open_raster
    from scenesig.geo.map_files import MapFiles, write_map
    from scenesig.model.classifier import SceneClassifier
    from scenesig.outputs import write_model
    from scenesig.workflows.mapping import map_raster, train_on_raster

    if examples and model:
        raise UsageError("give either --examples, to learn from, or --model, a file from train")
    run.check_model_source(bool(examples), model, descriptor, classifier)
    are_annotations = {path.suffix.lower() in ENDINGS for path in examples or ()}
    if len(are_annotations) > 1:
        raise UsageError("give GeoJSON examples, or folders and tables, but not both")
    files = MapFiles.beside(out, geojson)
    with run.running(common) as extractor:
        with open_raster(raster) as dataset:
            outputs = [*files.with_kinds(), (save_model, Kind.MODEL)]
            run.check_outputs(
                outputs,
                common,
                inputs=[model, *dataset.files],
                examples=examples,
                encoding=encoding,
            )
        if not common.force:
            files.check_companions()
        if examples and are_annotations == {True}:
            training = train_on_raster(
                raster,
                examples,
                descriptor or DEFAULT,
                tile=tile,
                classifier=classifier or "default",
                reading=common.reading(),
                extractor=extractor,
            )
            log.info("Learnt %s.", training)
            if expected := training.expected_accuracy(extractor.progress):
                log.info(
                    "Expected accuracy, with whole places held out: %s", expected.balanced_accuracy
                )
            fitted = training.classifier
        elif model:
            fitted = SceneClassifier.load(model)
        else:
            decisions = run.gather(examples or (), common, extractor, encoding=encoding)
            fitted = run.learn(decisions, descriptor, classifier, common, extractor).classifier
        land_use = map_raster(
            raster,
            fitted,
            tile=tile,
            stride=stride,
            resolution=resolution,
            min_confidence=min_confidence,
            reading=common.reading(fitted.measurement_.reading),
            extractor=extractor,
        )
        counts = write_map(land_use, out, geojson=geojson, force=common.force)
        if save_model:
            if resolution:
                fitted.measurement_.ground_resolution = resolution, resolution
            write_model(fitted, save_model, force=common.force)
        log.info("Cells: %s; nodata %s.", by_reason(+Counter(counts)), by_reason(land_use.empty))
        log.info("Wrote %s.", ", ".join(str(path) for path in files if path))
