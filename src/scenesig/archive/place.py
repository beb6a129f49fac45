"""Where an archive and its state are, and where a path has gone when they have moved."""

import hashlib
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import platformdirs

from scenesig.errors import InputError, OutputError, UsageError
from scenesig.files.atomic import clear_leftovers
from scenesig.files.locks import locked
from scenesig.files.packages import check_outside_packages
from scenesig.files.paths import StrPath

log = logging.getLogger(__name__)

STATE_NAME = ".scenesig"
SETTINGS, DECISIONS, MODEL, LEARNT = (
    "settings.toml",
    "decisions.csv",
    "archive.model",
    "learnt.json",
)
RESULTS, REPORT, EXAMPLES, HISTORY = "results.csv", "report.html", "examples", "history"
LABELS, SEEN, THUMBNAILS, _LOCK = "labels.csv", "seen.npz", "thumbnails", "lock"

_NAMES = SETTINGS, DECISIONS, MODEL, LEARNT, RESULTS, REPORT, EXAMPLES, HISTORY, LABELS


@dataclass(frozen=True)
class Archive:
    """A folder of photos, and the folder of its state."""

    folder: Path
    state: Path

    @classmethod
    def around(cls, folder: StrPath, state: StrPath | None = None) -> "Archive":
        """Return the archive that a folder is in; or else the one that it would begin."""
        if not os.path.isdir(folder):
            problem = "is no folder" if os.path.exists(folder) else "does not exist"
            raise InputError(f"{folder} {problem}; check the name, or mount its drive")
        real = Path(os.path.realpath(folder))
        if state:
            return cls(real, Path(os.path.realpath(state)))
        named = Path(os.path.abspath(folder))  # a sub-folder may be a link to another drive
        for above in map(Path.resolve, [named, *named.parents, *real.parents]):
            if found := _state_of(above):
                return cls(above, found)
        return cls(real, real / STATE_NAME)

    def claimed(self, recorded: str) -> "Archive":
        """Return the archive that this state is for, given the folder that it last had."""
        if self.state == self.folder / STATE_NAME or not os.path.isdir(recorded):
            return self
        if self.folder.is_relative_to(os.path.realpath(recorded)):
            return Archive(Path(os.path.realpath(recorded)), self.state)
        raise UsageError(
            f"{self.state} is the state of {recorded}; give {self.folder} a folder of its own. "
            f"If this is that archive's copy, change the folder in {self.state / SETTINGS}"
        )

    def check_holds_no_other(self, photos: Iterable[str]) -> None:
        """Two archives that share photos would undo each other's tags."""
        folders = {Path(folder) for folder in set(map(os.path.dirname, photos))}
        inner = {y for x in folders for y in [x, *x.parents] if self.folder in y.parents}
        for other in sorted(folder / STATE_NAME for folder in inner):
            if (other / SETTINGS).exists() and self.state.name == STATE_NAME:
                raise UsageError(
                    f"{other.parent} is an archive already. To extend it to all of {self.folder}, "
                    f"move {other} there, and set the folder in its {SETTINGS} to match"
                )

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait for any other run. A state that is still without settings afterwards is removed."""
        self.make_state()
        say_waiting = partial(log.warning, "Waiting for another run to finish with %s", self.folder)
        try:
            with locked(self.state / _LOCK, say_waiting):
                clear_leftovers(self.state)
                try:
                    yield
                finally:
                    self._tidy()
        finally:
            self.remove_if_empty()

    def remove_if_empty(self) -> None:
        with suppress(OSError):  # it holds something
            self.state.rmdir()

    def make_state(self) -> None:
        check_outside_packages(self.state)
        try:
            self.state.mkdir(exist_ok=True)
            names = {name for name in os.listdir(self.state) if not name.startswith(".")}
            if not os.access(self.state, os.W_OK):
                raise PermissionError(0, "it is read-only")
        except OSError as error:
            raise OutputError(
                f"cannot keep the state in {self.state}: {error.strerror}. For an archive that is "
                "read-only, name another place with `state='FOLDER'`"
            ) from error
        is_ours = self.state.name == STATE_NAME or not names.isdisjoint([SETTINGS, HISTORY, SEEN])
        if names - {_LOCK, LABELS} and not is_ours:
            raise UsageError(f"{self.state} holds other files; give the state a folder of its own")

    def _tidy(self) -> None:
        with suppress(OSError):
            if not (self.state / SETTINGS).exists():
                shutil.rmtree(self.state / THUMBNAILS, ignore_errors=True)
            elif self.state.name != STATE_NAME and not _state_of(self.folder):
                _pointer(self.folder).parent.mkdir(0o700, parents=True, exist_ok=True)
                _pointer(self.folder).write_bytes(os.fsencode(self.state))
        for name in EXAMPLES, HISTORY:
            with suppress(OSError):
                (self.state / name).rmdir()


def followed(path: str, old: str, new: StrPath) -> str:
    """Return where a path is now that the archive has gone from `old` to `new`.

    What lay outside has come along if it is in the same place beside it, and has left its old one
    or the archive was copied.
    """
    if not path or Path(old) == Path(new):
        return path
    with suppress(ValueError):  # on Windows, it may be on another drive
        moved = os.path.normpath(os.path.join(new, os.path.relpath(path, old)))
        has_come_along = os.path.exists(moved) and (os.path.exists(old) or not os.path.exists(path))
        if Path(path).is_relative_to(old) or has_come_along:
            return moved
    return path


def _state_of(folder: Path) -> Path | None:
    """Return a folder's own state, or the one that this account has first kept for it elsewhere."""
    places = [folder / STATE_NAME]
    with suppress(OSError):
        places.append(Path(os.fsdecode(_pointer(folder).read_bytes())))
    return next((x for x in places if any(os.path.exists(x / name) for name in _NAMES)), None)


def _pointer(folder: Path) -> Path:
    name = hashlib.sha256(os.fsencode(folder)).hexdigest()
    return platformdirs.user_state_path("scenesig") / "archives" / name
