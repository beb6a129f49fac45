"""The logs of an archive's last runs."""

from pathlib import Path

from scenesig.archive.place import HISTORY, Archive
from scenesig.files.undo_log import UndoLog

MOST_RUNS = 10


def logs_of(archive: Archive) -> list[Path]:
    """Return them, the oldest first."""
    logs = (x for x in (archive.state / HISTORY).glob("*.log") if x.stem.isdecimal())
    return sorted(logs, key=lambda path: int(path.stem))


def next_log(archive: Archive) -> UndoLog:
    number = max((int(path.stem) for path in logs_of(archive)), default=0) + 1
    return UndoLog(archive.state / HISTORY / f"{number}.log", archive.folder, archive.state)


def drop_old_logs(archive: Archive) -> None:
    for path in logs_of(archive)[:-MOST_RUNS]:
        path.unlink()
