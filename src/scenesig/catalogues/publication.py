"""A run's tags and links as one plan, so that neither is written if the other must stop."""

from collections.abc import Sequence

from scenesig.catalogues.changes import Change, check_removals
from scenesig.catalogues.links import LinkUpdate
from scenesig.catalogues.sidecars import SidecarUpdate
from scenesig.files.paths import Paths, StrPath
from scenesig.files.undo_log import UndoLog
from scenesig.labels.results import Row


class Publication:
    """What some rows would do to a folder of `links` and, with `xmp`, to their sidecars.

    Attributes
    ----------
    changes
        Under ``Links`` and ``Sidecars``: what `apply` would do, or has done.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        *,
        links: StrPath | None = None,
        copy: bool = False,
        xmp: bool = False,
        lightroom: bool = False,
        searched: Paths | None = None,
    ) -> None:
        self._updates: dict[str, LinkUpdate | SidecarUpdate] = {}
        if links:
            self._updates["Links"] = LinkUpdate(rows, links, copy=copy, searched=searched)
        if xmp:
            self._updates["Sidecars"] = SidecarUpdate.of_rows(rows, lightroom=lightroom)
        self.tallies = [update.tally for update in self._updates.values()]
        self.changes: dict[str, list[Change]] = {x: y.changes for x, y in self._updates.items()}

    def check(self) -> None:
        """Refuse to remove many of a category's tags or links."""
        check_removals(self.tallies)

    def apply(self, *, force: bool, log: UndoLog | None = None) -> None:
        self.changes = {name: x.apply(force=force, log=log) for name, x in self._updates.items()}
