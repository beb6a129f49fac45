"""A map's accuracy and areas, as a table and as a page that shows it beside its imagery."""

import base64
import io
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenesig.files.paths import StrPath
from scenesig.geo.areas import AreaEstimates, estimate_areas
from scenesig.geo.land_use import LandUseMap
from scenesig.geo.map_files import WrittenMap
from scenesig.geo.reference import ErrorMatrix
from scenesig.learning.intervals import Tally, estimate_share
from scenesig.outputs.report import write_page
from scenesig.outputs.tables import write_table

_MANY = 10**15  # points that could have been sampled


class ClassFigures(NamedTuple):
    """A margin is half of a 95% interval. What cannot be told is `None`."""

    category: str
    mapped_hectares: float | None
    estimated_hectares: float | None
    hectares_margin: float | None
    users_accuracy: float | None
    users_margin: float | None
    producers_accuracy: float | None
    producers_margin: float | None


class Assessment(NamedTuple):
    matrix: ErrorMatrix
    estimates: AreaEstimates
    classes: list[ClassFigures]

    @classmethod
    def of(cls, matrix: ErrorMatrix, written: WrittenMap) -> "Assessment":
        known = written.cells if written.hectares is None else written.hectares
        mapped = np.pad(known[1:].astype(float), (0, len(matrix.names) - len(known) + 1))
        estimates = estimate_areas(matrix.counts, mapped)
        areas = np.array([mapped, *estimates.areas]) * (math.nan if written.hectares is None else 1)
        columns = np.vstack([areas, *estimates.users, *estimates.producers]).T.tolist()
        classes = [
            ClassFigures(name, *(None if math.isnan(x) else x for x in figures))
            for name, figures in zip(matrix.names, columns, strict=True)
        ]
        return cls(matrix, estimates, classes)

    def __str__(self) -> str:
        value, margin = self.estimates.overall
        counts = self.matrix.counts
        if counts.trace() < counts.sum() or not counts.any():
            return f"{value:.1%} ± {100 * margin:.1f}"
        # A sample without a mistake has no spread, but it is no proof that the map has none.
        strata = zip(self.estimates.shares.sum(axis=1), counts.sum(axis=1), strict=True)
        tallies = [Tally(int(share * _MANY), drawn, drawn) for share, drawn in strata if share]
        return f"{value:.1%} (at least {estimate_share(tallies).low:.1%})"

    def unsampled(self, written: WrittenMap) -> list[str]:
        """Return the classes on the map that the reference misses."""
        pairs = zip(written.cells[1:], self.matrix.counts.sum(axis=1), strict=False)
        return [
            self.matrix.names[at] for at, (cells, size) in enumerate(pairs) if cells and not size
        ]


def write_accuracy_table(assessment: Assessment, path: StrPath, *, force: bool = False) -> None:
    """Write a row for each class, which ends in its row of the error matrix, and one for all."""
    matrix = assessment.matrix
    columns = [*ClassFigures._fields, *(f"reference: {name}" for name in matrix.names)]

    def rows() -> Iterator[list[Any]]:
        for figures, counts in zip(assessment.classes, matrix.counts.tolist(), strict=True):
            yield [*figures, *counts]
        overall = list(map(float, assessment.estimates.overall))
        yield ["overall", None, None, None, *overall, *overall, *matrix.counts.sum(axis=0).tolist()]

    write_table(rows(), path, columns, force=force)


def write_map_report(
    land_use: LandUseMap,
    written: WrittenMap,
    imagery: NDArray[np.uint8],
    assessment: Assessment | None,
    path: StrPath,
    *,
    sources: list[str],
    force: bool = False,
) -> None:
    """`imagery` is RGBA at the preview's size. The page is no more readable than `sources`."""
    palette = land_use.legend.palette()
    legend = zip(land_use.legend.names(), land_use.legend.values().tolist(), palette, strict=True)
    hectares = [None] * len(palette) if written.hectares is None else written.hectares.tolist()
    shares = (written.cells / max(1, written.cells[1:].sum())).tolist()
    write_page(
        path,
        "map.html",
        force,
        title="Land cover",
        thumbnails=dict.fromkeys(sources),
        pictures={"The imagery": _address(imagery), "The map": _address(palette[written.preview])},
        legend=[
            (name, code, f"#{bytes(colour[:3]).hex()}", area, share)
            for (name, code, colour), area, share in zip(legend, hectares, shares, strict=True)
        ][1:],
        assessment=assessment,
        unsampled=assessment.unsampled(written) if assessment else [],
    )


def _address(rgba: NDArray[np.uint8]) -> str:
    buffer = io.BytesIO()
    Image.fromarray(rgba).save(buffer, "PNG")
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
