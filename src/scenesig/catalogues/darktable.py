"""What darktable keeps in its own library, and how that bears on a sidecar.

It writes a sidecar's keywords from that library. If it held the photo before we made the sidecar,
and has not been told to read that, it drops our tag unasked. If it is told to, the sidecar's edit
history replaces the library's, even an empty one.
"""

import logging
import os
import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from scenesig.catalogues.xmp_packet import Packet, tag_of
from scenesig.files.sqlite import read_only_uri

log = logging.getLogger(__name__)

# darktable adds these to every history that it loads.
_ALWAYS_APPLIED = frozenset(
    "colorin colorout demosaic flip gamma highlights rawprepare temperature".split()
)
_YEAR_1_TO_1970 = 62_135_596_800  # seconds


class _History(NamedTuple):
    operations: Counter[str]
    changed: int  # when a person last edited it, in darktable's own unit; -1 if never


class Library:
    """The edit histories in this account's darktable libraries, which are only read."""

    def check_edits_saved(self, photo: str, sidecar: Packet) -> None:
        """Raise `ValueError` if darktable would lose edits by loading this sidecar."""
        history = self._histories.get(os.path.realpath(photo)) if self._histories else None
        if history and not _is_saved(history, sidecar):
            raise ValueError(
                "darktable has edits of this photo that are in no sidecar, and would lose them by "
                'loading ours. In darktable, select the photos and press "write sidecar files" in '
                "the history stack module; then quit it, and run again"
            )

    @cached_property
    def _histories(self) -> dict[str, _History]:
        histories: dict[str, _History] = {}
        for path in filter(os.path.isfile, _library_paths()):
            try:
                histories.update(_edited_photos(path))
            except sqlite3.Error as error:
                log.warning(
                    "Cannot read darktable's library %s (%s). Have darktable write its sidecar "
                    "files before it loads ours, or it loses its edits",
                    *(path, error),
                )
        return histories


def import_time(packet: Packet) -> float | None:
    """Return when darktable imported the photo, if it has written this sidecar."""
    for text in packet.items("darktable:import_timestamp"):
        if text.strip().isdecimal():
            value = int(text)
            # Since version 4.0 it counts microseconds from the year 1.
            return value / 1e6 - _YEAR_1_TO_1970 if value > _YEAR_1_TO_1970 else value
    return 0 if packet.items("darktable:xmp_version") else None


def _is_saved(history: _History, sidecar: Packet) -> bool:
    stack = sidecar.properties().get(tag_of("darktable:history"))
    if stack is None:
        return False
    operation = tag_of("darktable:operation")
    saved = Counter(x.get(operation) or x.findtext(operation) for x in stack.element.iter("*"))
    times = [
        int(x) for x in sidecar.items("darktable:change_timestamp") if re.fullmatch(r"-?\d+", x)
    ]
    is_current = max(times, default=-1) >= history.changed
    return is_current and _ALWAYS_APPLIED.issuperset(history.operations - saved)


def _library_paths() -> Iterator[Path]:
    """Yield where a package, a Flatpak, a Snap and the installers for macOS and Windows keep it."""
    home = Path(os.path.expanduser("~"))
    folders = [os.environ.get(name) for name in ("XDG_CONFIG_HOME", "LOCALAPPDATA")]
    folders += [f"{home}/.config", f"{home}/.var/app/org.darktable.Darktable/config"]
    folders += [f"{home}/snap/darktable/current/.config"]
    for folder in dict.fromkeys(Path(x, "darktable").absolute() for x in folders if x):
        names = ["library.db"]
        with suppress(OSError):
            settings = (folder / "darktablerc").read_text("utf-8", "surrogateescape")
            names = re.findall(r"^database=(.+)$", settings, re.MULTILINE) or names
        yield folder / names[0]


def _edited_photos(library: Path) -> Iterator[tuple[str, _History]]:
    """Yield the real path and history of each photo that has more than darktable's own defaults."""
    with closing(sqlite3.connect(read_only_uri(library), uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        connection.text_factory = os.fsdecode
        operations = defaultdict[int, Counter[str]](Counter)
        for image, operation in connection.execute("SELECT imgid, operation FROM history"):
            operations[image][operation] += 1
        with suppress(sqlite3.OperationalError):  # the table came with version 3.2
            query = "SELECT imgid FROM history_hash WHERE current_hash IN (basic_hash, auto_hash)"
            for (image,) in connection.execute(query):
                operations.pop(image, None)
        query = "SELECT images.*, folder FROM images JOIN film_rolls ON film_id = film_rolls.id"
        for row in map(dict, connection.execute(query)):
            if row["id"] in operations and not row.get("version"):  # duplicates have other sidecars
                path = os.path.realpath(os.path.join(row["folder"], row["filename"]))
                yield path, _History(operations[row["id"]], row.get("change_timestamp") or -1)
