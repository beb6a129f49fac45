"""The job of `themes`: what is in a collection, with no examples."""

from typing import NamedTuple

from scenesig.collection import Extractor
from scenesig.collection.describer import Describer
from scenesig.collection.extractor import extractor_or_new
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import UsageError
from scenesig.files.kinds import Kind
from scenesig.files.paths import Paths, StrPath
from scenesig.images.options import AS_STORED, Reading
from scenesig.images.walk import find_images
from scenesig.outputs import write_table
from scenesig.outputs.report import embed_thumbnails, write_page
from scenesig.search.theme_names import suggest_names
from scenesig.search.themes import MOST_THEMES, find_clusters, looks_of
from scenesig.search.vectors import embed_files
from scenesig.workflows.checks import check_outputs

COLUMNS = "path", "theme", "name"

_SHOWN = 16


class Theme(NamedTuple):
    """A group of alike photos, the most typical first. Its `name` is a suggestion, or empty."""

    number: int
    name: str
    paths: list[str]

    def rows(self) -> list[tuple[str, int, str]]:
        """Return its part of the table."""
        return [(path, self.number, self.name) for path in self.paths]


def themes(
    paths: Paths,
    descriptor: str | Descriptor = DEFAULT,
    *,
    most: int = MOST_THEMES,
    names: bool = True,
    out: StrPath | None = None,
    report: StrPath | None = None,
    force: bool = False,
    reading: Reading = AS_STORED,
    extractor: Extractor | None = None,
) -> list[Theme]:
    """Group a collection into at `most` so many themes, the clearest first.

    With `names`, SigLIP suggests them if it has been fetched before. `out` is a table to write, and
    `report` a page.

    Examples
    --------
    >>> from scenesig.workflows import themes
    >>> sum(len(theme.paths) for theme in themes("examples", "scene", names=False))
    40
    """
    if most < 1:
        raise UsageError(f"`most=` must be at least 1, got {most}")
    listing = find_images(paths)
    outputs = [(out, Kind.TABLE), (report, Kind.REPORT)]
    check_outputs(outputs, force, images=listing.paths, descriptors=[descriptor])
    whole = as_descriptor(descriptor)
    reading = reading.over(whole.reading())
    with extractor_or_new(extractor) as extractor:
        describer = Describer(looks_of(whole)[0], reading, extractor)
        files, vectors, _ = embed_files(extractor.files_in(listing), describer)
        groups = [[files[row] for row in x.rows.tolist()] for x in find_clusters(vectors, most)]
        suggested = suggest_names(groups, describer) if names else [""] * len(groups)
        found = [Theme(at, *x) for at, x in enumerate(zip(suggested, groups, strict=True), 1)]
        if out:
            write_table((row for theme in found for row in theme.rows()), out, COLUMNS, force=force)
        if report:
            shown = (path for group in groups for path in group[:_SHOWN])
            values = {"themes": found, "shown": _SHOWN, "total": len(files)}
            thumbnails = embed_thumbnails(shown, reading, extractor)
            write_page(
                report, "themes.html", force, title="Themes", thumbnails=thumbnails, **values
            )
    return found
