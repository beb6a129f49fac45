"""An output replaces only a result of ours that nobody has changed since.

A table has no place for a mark that would show an edit. So each file that we write leaves a
receipt, an empty file named by its SHA-256, in the user's state folder. Without one we refuse.
"""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from scenesig.atomic import StrPath, replacing
from scenesig.errors import OutputError


def check_writable(
    target: StrPath, *, force: bool = False, inputs: Iterable[StrPath] = (), size: int = 1
) -> None:
    """Find out before the work whether `target` can and may be written.

    `inputs` are the run's own files, which not even `force` replaces, and `size` is about the
    least number of bytes that the result needs.
    """
    path = Path(os.path.realpath(target))
    try:
        if path.exists():
            if not path.is_file():
                raise OutputError(f"cannot write {target}: it is not an ordinary file")
            if any(os.path.exists(other) and path.samefile(other) for other in inputs):
                raise OutputError(f"{target} is one of this run's inputs; choose another name")
            _check_replaceable(target, force)
        if not path.parent.is_dir():
            raise OutputError(f"cannot write {target}: there is no folder {path.parent}")
        with tempfile.TemporaryFile(dir=path.parent):
            if (free := shutil.disk_usage(path.parent).free) < size:
                raise OutputError(f"cannot write {target}: its disk is full ({free:,} bytes free)")
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror}") from error


@contextmanager
def guarded(target: StrPath, force: bool = False) -> Iterator[Path]:
    """Yield a temporary file that becomes `target`, unless that would lose someone's work."""
    check_writable(target, force=force)
    with replacing(target) as temporary:
        yield temporary
        _check_replaceable(target, force)  # again, as it may have been edited during a long run
        with suppress(OSError):  # without a receipt, the next run merely asks for --force
            receipt = _receipt(temporary)
            receipt.parent.mkdir(parents=True, exist_ok=True)
            receipt.touch()


def is_replaceable(target: StrPath) -> bool:
    """Tell whether there is nothing of that name, or only an unedited result of ours."""
    if not os.path.isfile(target):
        return not os.path.exists(target)
    return os.path.getsize(target) == 0 or _receipt(target).exists()


def _check_replaceable(target: StrPath, force: bool) -> None:
    if not force and not is_replaceable(target):
        raise OutputError(
            f"{target} has been edited, or was not written by scenesig on this account; "
            "choose another name, or replace it with --force"
        )


def file_digest(path: StrPath) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _receipt(path: StrPath) -> Path:
    return platformdirs.user_state_path("scenesig") / "written" / file_digest(path)
