"""Atomic writes by temporary file and rename, and the cleaning up after killed runs."""

import os
import re
import secrets
import shutil
import stat
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from scenesig.errors import OutputError
from scenesig.files.access import give_owner, mode_within
from scenesig.files.locks import locked
from scenesig.files.packages import check_outside_packages
from scenesig.files.paths import StrPath

# Hidden, so that no walk finds it.
_TEMPORARY_STEM = re.compile(r"\.scenesig-[0-9a-f]{12}(?![^.-])")
_LOCK_ENDING = "-lock"
_RETRY_SECONDS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.8)
_ABANDONED_SECONDS = 24 * 3600


@contextmanager
def temporary_name(folder: StrPath, ending: str = "") -> Iterator[Path]:
    """Yield an unused name in a folder, whose file is removed afterwards.

    A lock beside it tells `clear_leftovers` that its run is alive. The lock is a file of its own
    because a lock on an SMB share would shut out the writer too.
    """
    stem = f".scenesig-{secrets.token_hex(6)}"
    path = Path(folder, stem + ending)
    os.stat(folder)  # filelock would make a missing folder, such as that of an absent drive
    with locked(Path(folder, stem + _LOCK_ENDING)):
        try:
            yield path
        finally:
            with suppress(OSError):
                path.unlink()


def turn_in(folder: StrPath) -> AbstractContextManager[bool]:
    """Have runs take turns in a folder. `clear_leftovers` knows the lock of one that was killed."""
    os.stat(folder)
    return locked(Path(folder, f".scenesig-{0:012}{_LOCK_ENDING}"))


def clear_leftovers(folder: StrPath, is_needed: Callable[[str], bool] = lambda path: False) -> None:
    """Remove the temporary files that killed runs left in a folder, but none of a live run.

    `is_needed` spares one by its real path: a de-duplicator may have linked a user's file to it.
    """
    names_by_stem = defaultdict[str, list[str]](list)
    with suppress(OSError):
        for name in os.listdir(folder):
            if stem := _TEMPORARY_STEM.match(name):
                names_by_stem[stem[0]].append(name)

    def leave_it() -> None:
        raise BlockingIOError

    real_folder = Path(os.path.realpath(folder))
    for stem_text, names in names_by_stem.items():
        lock = real_folder / (stem_text + _LOCK_ENDING)
        paths = [real_folder / name for name in names if name != lock.name]
        with suppress(OSError):
            # Without a lock, only its age says that nobody is writing it.
            may_be_live = lock.name not in names and any(map(_is_recent, paths))
            if may_be_live or any(is_needed(str(path)) for path in paths):
                continue
            with locked(lock, when_busy=leave_it) as is_abandoned:
                for path in paths if is_abandoned else ():
                    path.unlink(missing_ok=True)


def _is_recent(path: Path) -> bool:
    return time.time() - path.lstat().st_mtime < _ABANDONED_SECONDS


@contextmanager
def draft_of(
    target: StrPath, *, owned_like: StrPath | None = None, may_take_over: bool = False
) -> Iterator[tuple[Path, int]]:
    """Yield an empty, private file beside `target`, and the mode that a new file gets there.

    It has the owner of `target`. If there is no such file, it has that of `owned_like` if it can.
    """
    final = Path(os.path.realpath(target))
    check_outside_packages(target)
    try:
        if final.exists() and not final.is_file():
            raise OutputError(f"cannot write {target}: it is not an ordinary file")
        if not final.parent.is_dir():
            raise OutputError(f"cannot write {target}: there is no folder {final.parent}")
        with temporary_name(final.parent, final.suffix) as draft:  # some writers go by the ending
            draft.touch(exist_ok=False)
            usual_mode = stat.S_IMODE(draft.stat().st_mode)
            draft.unlink()  # someone may have opened it already
            draft.touch(0o600, exist_ok=False)
            if final.exists():
                if not give_owner(draft, final.stat()) and not may_take_over:
                    raise OutputError(
                        f"cannot write {target}: it belongs to another account, which would lose it"
                    )
            elif owned_like is not None:
                give_owner(draft, os.stat(owned_like))
            yield draft, usual_mode
    except OSError as error:
        raise OutputError(f"cannot write {target}: {error.strerror or error}") from error


@contextmanager
def replacing(
    target: StrPath,
    *,
    sources: Iterable[StrPath] = (),
    owned_like: StrPath | None = None,
    may_take_over: bool = False,
    check: Callable[[Path], None] | None = None,
    mode: int = 0,
) -> Iterator[Path]:
    """Yield an empty file beside `target`, which takes its place if the block succeeds.

    It keeps the owner and permissions of the file that it replaces, but is no more readable than
    `sources`, the files whose content it holds. With `may_take_over`, it is written even where
    the owner cannot be kept; that is for our own records, which a group may share.

    `check` raises `ValueError` if another program has written the target, which then stays.
    `mode` is for a new file, in place of the usual one.
    """
    final = Path(os.path.realpath(target))
    with draft_of(target, owned_like=owned_like, may_take_over=may_take_over) as (draft, usual):
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        mode = _inherit_attributes(draft, final) if final.exists() else mode or usual
        with suppress(OSError):  # some drives have no permissions
            draft.chmod(mode_within(mode, draft, sources))
        if check:
            _compare_and_swap(draft, final, check)
        else:
            _replace_patiently(draft, final)


def swap_content(
    target: StrPath,
    content: bytes | None,
    expected: bytes | None,
    *,
    mode: int = 0,
    owned_like: StrPath | None = None,
    sources: Iterable[StrPath] = (),
) -> None:
    """Give a file this content, or with none remove it; and a `mode`, if it has to be made anew.

    Raises `ValueError` if it no longer holds what is `expected`.
    """

    def check(path: Path) -> None:
        if (path.read_bytes() if path.exists() else None) != expected:
            raise ValueError("another program changed it meanwhile; run again")

    if content is None:
        check(Path(target))
        Path(target).unlink(missing_ok=True)
        return
    owner = owned_like if owned_like and os.path.exists(owned_like) else None
    with replacing(
        target,
        sources=sources,
        owned_like=owner,
        may_take_over=not owned_like,
        check=check,
        mode=mode,
    ) as draft:
        draft.write_bytes(content)


def _compare_and_swap(draft: Path, final: Path, check: Callable[[Path], None]) -> None:
    """Other programs heed no lock of ours, so a second name keeps a write that races the rename."""
    with suppress(OSError):  # the file is there, or its drive has no hard links
        if not os.path.lexists(final):
            check(final)
            os.link(draft, final)  # unlike a rename, it replaces nothing
            return
    displaced = draft.with_name(f"{draft.name}.old")
    with suppress(OSError):
        os.link(final, displaced)
    try:
        check(final)
        _replace_patiently(draft, final)
        if displaced.exists():
            try:
                check(displaced)
            except ValueError:
                displaced.replace(final)
                raise
    finally:
        displaced.unlink(missing_ok=True)


def is_held_open(path: StrPath) -> bool:
    """Tell whether a program keeps others from writing a file, as Excel does on Windows."""
    try:
        if os.path.isfile(path) and os.access(path, os.W_OK):
            os.close(os.open(path, os.O_WRONLY))
    except OSError as error:
        return isinstance(error, PermissionError)
    return False


def held_open(path: StrPath) -> OutputError:
    return OutputError(f"cannot write {path}: it is open in another program; close it there")


def _replace_patiently(draft: Path, final: Path) -> None:
    """On Windows, a virus scanner blocks a rename for as long as it looks at either file."""
    for seconds in _RETRY_SECONDS:
        with suppress(PermissionError):
            draft.replace(final)
            return
        if is_held_open(final):
            raise held_open(final)
        time.sleep(seconds)
    draft.replace(final)


def _inherit_attributes(draft: Path, earlier: Path) -> int:
    """Copy a file's access list and other attributes; return the mode that goes with them."""
    with suppress(OSError):
        shutil.copystat(earlier, draft)
        os.utime(draft)
    status = earlier.stat()
    mode = stat.S_IMODE(status.st_mode)
    return mode if status.st_gid == draft.stat().st_gid else mode_within(mode, draft, [earlier])
