"""Saving a Matplotlib figure."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from scenesig.errors import UsageError
from scenesig.files.guard import guarded
from scenesig.files.kinds import SOFTWARE, Kind
from scenesig.files.paths import StrPath

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_ENDINGS = (".png", ".svg", ".pdf")


def check_ending(path: StrPath) -> str:
    """Return the format that a figure's name asks for."""
    if (ending := Path(path).suffix.lower()) not in _ENDINGS:
        raise UsageError(f"a figure's name must end in {', '.join(_ENDINGS)}; got {path}")
    return ending[1:]


def write_figure(
    figure: "Figure", path: StrPath, *, force: bool = False, sources: Iterable[StrPath] = ()
) -> None:
    """Save a figure as PNG, SVG or PDF, marked so that later runs do not take it for a photo.

    It is no more readable than `sources`, the images that it shows.
    """
    file_format = check_ending(path)
    with guarded(path, Kind.FIGURE, force=force, sources=sources) as draft:
        metadata = {"Software" if file_format == "png" else "Creator": SOFTWARE}
        figure.savefig(draft, format=file_format, dpi=110, metadata=metadata)
