from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from scenesig.cli import options
from scenesig.cli.options import Common
from scenesig.errors import UsageError

if TYPE_CHECKING:
    from scenesig.learning.places import PlaceAccuracy


def command(
    common: Common,
    *,
    rasters: Annotated[
        list[str],
        Argument(
            metavar="RASTER...",
            help="Whatever GDAL reads: one raster, a file for each band, or adjoining scenes.",
        ),
    ],
    out: Annotated[Path, Option("--out", metavar="FILE.tif", help="Write the map here.")],
    examples: options.Examples = None,
    model: options.Model = None,
    layer: Annotated[
        str | None, Option(metavar="NAME", help="Of the examples, if their file has several.")
    ] = None,
    label_field: Annotated[
        str | None, Option(metavar="NAME", help="The field with each site's class or code.")
    ] = None,
    aoi: Annotated[
        Path | None, Option(metavar="VECTOR", help="Map only what lies in these polygons.")
    ] = None,
    reference: Annotated[
        Path | None,
        Option(metavar="FILE", help="True classes, as a raster or sites, to measure accuracy by."),
    ] = None,
    reference_layer: Annotated[
        str | None, Option(metavar="NAME", help="Of the reference. [default: --layer]")
    ] = None,
    report: options.Report = None,
    colours: Annotated[
        list[str] | None,
        Option("--colour", metavar="CLASS=COLOUR", help="Such as water=navy. May be repeated."),
    ] = None,
    tile: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Map windows of this side. [default: the examples' size]"),
    ] = None,
    stride: Annotated[
        int | None,
        Option(min=1, metavar="N", help="The side of a window map's cells. [default: --tile]"),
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
    """Make a land-cover map of a raster of any size.

    With points or polygons as examples (GeoPackage, Shapefile or GeoJSON), every pixel is
    classified from all bands. With folders of tiles, or --tile, whole windows are.
    """
    from scenesig.cli import run
    from scenesig.cli.terminal import by_reason, log
    from scenesig.descriptors.spec import DEFAULT
    from scenesig.files.kinds import Kind
    from scenesig.geo.datasets import files_of
    from scenesig.geo.map_files import MapFiles, write_map
    from scenesig.geo.reference import check_reference, error_matrix
    from scenesig.geo.sites import ENDINGS, taught_area
    from scenesig.geo.stack import Stack
    from scenesig.model.pixel_file import load_map_model, save_pixel_model
    from scenesig.model.pixel_model import PixelModel
    from scenesig.outputs import write_model
    from scenesig.outputs.map_report import Assessment, write_accuracy_table, write_map_report
    from scenesig.workflows import map_raster, train_on_pixels, train_on_raster
    from scenesig.workflows.mapping import remember_raster, tiles_reading

    if examples and model:
        raise UsageError("give either --examples, to learn from, or --model, a file from train")
    run.check_model_source(bool(examples), model, descriptor, classifier)
    are_sites = {path.suffix.lower() in ENDINGS for path in examples or ()}
    if len(are_sites) > 1:
        raise UsageError(
            "give points and polygons as examples, or folders and tables, but not both"
        )
    sites = examples if are_sites == {True} else None
    palette = dict(text.rpartition("=")[::2] for text in colours or ())
    files = MapFiles.beside(out, geojson)
    table = out.with_suffix(".accuracy.csv") if reference else None
    report = report or (out.with_suffix(".html") if reference else None)
    fields: dict[str, Any] = {"layer": layer, "label_field": label_field}
    of_reference = fields | {"layer": reference_layer or layer}

    with run.running(common) as extractor:
        sources = files_of(rasters)
        outputs = [
            *files.with_kinds(),
            (save_model, Kind.MODEL),
            (table, Kind.TABLE),
            (report, Kind.REPORT),
        ]
        run.check_outputs(
            outputs,
            common,
            inputs=[model, aoi, reference, *sources],
            examples=examples,
            encoding=encoding,
        )
        if not common.force:
            files.check_companions()
        if reference:
            check_reference(reference, Stack.open(rasters), **of_reference)

        reading = common.reading()
        if model:
            fitted = load_map_model(model)
        elif sites and not (tile or stride or classifier):
            fitted = train_on_pixels(
                rasters, sites, descriptor, reading=reading, extractor=extractor, **fields
            )
            log.info("Learnt %s.", fitted)
            _say_accuracy(fitted.accuracy)
        elif sites:
            run.check_default([descriptor], outputs)
            training = train_on_raster(
                rasters,
                sites,
                descriptor or DEFAULT,
                tile=tile,
                classifier=classifier or "default",
                reading=reading,
                extractor=extractor,
                **fields,
            )
            log.info("Learnt %s.", training)
            _say_accuracy(training.accuracy_by_place())
            fitted = training.classifier
        else:
            run.check_default([descriptor], outputs)
            decisions = run.gather(examples or (), common, extractor, encoding=encoding)
            of_tiles = tiles_reading(rasters, list(decisions.to_learn()), reading)
            fitted = run.learn(
                decisions, descriptor, classifier, common, extractor, reading=of_tiles
            ).classifier

        land_use = map_raster(
            rasters,
            fitted,
            tile=tile,
            stride=stride,
            aoi=aoi,
            resolution=resolution,
            min_confidence=min_confidence,
            reading=reading,
            extractor=extractor,
        )
        land_use.legend.colours = palette
        written = write_map(land_use, out, geojson=geojson, force=common.force)
        if save_model and isinstance(fitted, PixelModel):
            save_pixel_model(fitted, save_model, force=common.force)
        elif save_model and not isinstance(fitted, PixelModel):
            remember_raster(fitted, rasters, reading, resolution)
            write_model(fitted, save_model, force=common.force)
        cells = Counter(
            dict(zip(land_use.legend.names()[1:], written.cells[1:].tolist(), strict=True))
        )
        log.info("Cells: %s; nodata %s.", by_reason(+cells), by_reason(+land_use.empty))

        assessment = None
        if reference and table:
            taught = taught_area(sites, land_use, layer) if sites else None
            matrix = error_matrix(out, land_use.legend, reference, taught=taught, **of_reference)
            assessment = Assessment.of(matrix, written)
            write_accuracy_table(assessment, table, force=common.force)
            log.info("Overall accuracy by %s, with its 95%% interval: %s", reference, assessment)
        if report:
            imagery = Stack.open(rasters).picture(land_use, written.preview.shape, reading.bands)
            write_map_report(
                land_use, written, imagery, assessment, report, sources=sources, force=common.force
            )
        log.info("Wrote %s.", ", ".join(str(path) for path in [*files, table, report] if path))


def _say_accuracy(accuracy: "PlaceAccuracy | None") -> None:
    from scenesig.cli.terminal import log

    if accuracy is None:
        log.warning("The accuracy is unknown: the sites are too few, or lie too close together")
        return
    log.info("Expected accuracy, with whole places held out: %s", accuracy)
    if accuracy.untested:
        names = ", ".join(accuracy.untested)
        log.warning(
            "That leaves out %s: a class needs two places that lie apart to be tested", names
        )
