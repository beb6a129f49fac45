from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from scenesig.cli.options import Common, Encoding
from scenesig.errors import UsageError


class Figure(StrEnum):
    transforms = "transforms"
    signature = "signature"
    reconstructions = "reconstructions"
    spectra = "spectra"
    surfaces = "surfaces"
    slices = "slices"


def command(
    common: Common,
    kind: Annotated[Figure, Argument(metavar="KIND", help=", ".join(Figure))],
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="An image, or categories.")],
    out: Annotated[Path, Option("--out", metavar="FILE", help="A .png, .svg or .pdf file.")],
    encoding: Encoding = None,
) -> None:
    """Draw a figure from one of the two papers.

    \b
    Of one image:
      transforms       its Radon and ridgelet transforms
      signature        its ridgelet signature, by angle and scale
      reconstructions  what its phase, TOSS and FOSS restore
    Of categories (EXAMPLES, or one folder of images for each):
      spectra          the mean power spectrum
      surfaces         the mean TOSS and FOSS
      slices           their radial and normal slices
    """
    from scenesig.cli import run
    from scenesig.collection.pictures import load_picture
    from scenesig.files.figures import check_ending
    from scenesig.files.kinds import Kind
    from scenesig.outputs import plots
    from scenesig.workflows import averages
    from scenesig.workflows.checks import check_outputs

    of_image = {
        Figure.transforms: plots.plot_transforms,
        Figure.signature: plots.plot_signature,
        Figure.reconstructions: plots.plot_reconstructions,
    }
    of_categories = {
        Figure.spectra: (averages.mean_power_spectra, plots.plot_spectra),
        Figure.surfaces: (averages.mean_surfaces, plots.plot_surfaces),
        Figure.slices: (averages.mean_surfaces, plots.plot_slices),
    }
    check_ending(out)
    reading = common.reading()
    with run.running(common) as extractor:
        if kind in of_image:
            if len(paths) > 1 or paths[0].is_dir():
                raise UsageError(f"plot {kind} takes one image file")
            check_outputs([(out, Kind.FIGURE)], common.force, inputs=paths)
            figure = of_image[kind](load_picture(paths[0], reading, extractor))
        else:
            labels = averages.labelled_files(paths, encoding)
            check_outputs([(out, Kind.FIGURE)], common.force, inputs=[*paths, *labels])
            average, draw = of_categories[kind]
            figure = draw(average(labels, reading=reading, extractor=extractor))
        shown = paths if kind in of_image else []
        plots.write_figure(figure, out, force=common.force, sources=shown)
