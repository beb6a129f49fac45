"""A folder for each category, of links to the originals."""

import os
import re
import shutil
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from scenesig.atomic import StrPath, replacing
from scenesig.errors import OutputError
from scenesig.images.link_record import UNSURE, Made, Record, read_record, write_record
from scenesig.outputs.changes import Change
from scenesig.outputs.guard import file_digest
from scenesig.workflows import Row

# What some file system forbids, hides or strips, and the device names of Windows.
_UNSAFE = re.compile(
    r'[\x00-\x1f/\\:*?"<>|%]|^[. ]|[. ]$|^(?=(?:con|prn|aux|nul|com\d|lpt\d)$).', re.I
)
_LONGEST_STEM_BYTES = 200


def link_into(
    rows: Iterable[Row], folder: StrPath, *, copy: bool = False, dry_run: bool = False
) -> list[Change]:
    """Bring `folder` up to date with these rows, and return what changed, or would.

    Only what an earlier call made, and nobody has altered, is ever removed. Copies are made with
    `copy`, and wherever links cannot be.
    """
    root, labelled = Path(folder).absolute(), [row for row in rows if row.status != "skipped"]
    check_link_folder(root, (row.path for row in labelled))
    try:
        before = read_record(root)
        ours = [made for made in before.files if _is_as_made(root, made)]
        homes = _folder_names(root, {row.label for row in labelled})
        wanted = {(homes[row.label if row.status == "ok" else None], row.path) for row in labelled}
        current, last_copies, stale = _sort_out(ours, wanted, copy)
        kept = current + last_copies
        new = _plan(root, wanted - {(made.folder, made.source) for made in current}, kept, stale)
        note = "its original is gone or has changed, so this may be the only copy"
        changes = [Change("keep", _place(root, made), note) for made in last_copies]
        changes += [Change("remove", _place(root, made), made.source) for made in stale]
        changes += [Change("add", _place(root, made), made.source) for made in new]
        if not dry_run:
            _apply(root, before.folders, kept, stale, new, copy)
    except OSError as error:
        raise OutputError(f"cannot update {root}: {error}") from error
    return changes


def check_link_folder(folder: StrPath, images: Iterable[str]) -> None:
    """Find out before the work whether links to these images can go here."""
    nearest = next(x for x in [Path(folder), *Path(folder).absolute().parents] if x.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise OutputError(f"cannot make links in {folder}: {nearest} is not a writable folder")
    ours, real_folder = read_record(folder).paths(os.path.realpath(folder)), cache(os.path.realpath)
    for path in images if ours else ():
        if os.path.join(real_folder(os.path.dirname(path)), os.path.basename(path)) in ours:
            raise OutputError(
                f"{path} is one of the links or copies in {folder}, which this run would replace; "
                "classify the originals, or link into another folder"
            )


def _sort_out(
    ours: list[Made], wanted: set[tuple[str, str]], copy: bool
) -> tuple[list[Made], list[Made], list[Made]]:
    """Return what is up to date, the copies of which no original is known, and what can go."""
    current, last_copies, stale, digest = [], [], [], cache(_digest)
    originals = {digest(path) for _, path in wanted} if any(x.digest for x in ours) else set()
    for made in ours:
        is_true = made.digest == digest(made.source) if made.digest else not copy
        if (made.folder, made.source) in wanted and is_true:
            current.append(made)
        elif made.digest and not is_true and made.digest not in originals:
            last_copies.append(made)
        else:
            stale.append(made)
    return current, last_copies, stale


def _plan(
    root: Path, wanted: set[tuple[str, str]], kept: list[Made], stale: list[Made]
) -> list[Made]:
    """Name each new link after its original, with a number where that name is taken."""
    taken = {(made.folder, made.name.casefold()) for made in kept}
    freed, new = {made[:2] for made in stale}, []
    numbers: dict[tuple[str, str], int] = {}
    for folder, source in sorted(wanted):
        name = os.path.basename(source)
        stem, ending = os.path.splitext(name)
        key = folder, name.casefold()
        while (folder, name.casefold()) in taken or (
            (folder, name) not in freed and os.path.lexists(root / folder / name)
        ):
            numbers[key] = numbers.get(key, 1) + 1
            name = f"{_shorten(stem)} ({numbers[key]}){ending}"
        taken.add((folder, name.casefold()))
        new.append(Made(folder, name, source, ""))
    return new


def _apply(
    root: Path, folders: list[str], kept: list[Made], stale: list[Made], new: list[Made], copy: bool
) -> None:
    root.mkdir(parents=True, exist_ok=True)
    copy = copy or (bool(new) and not _can_link(root))
    new = [made._replace(digest=_digest(made.source)) for made in new] if copy else new
    folders = sorted({*folders, *(x.folder for x in new if not (root / x.folder).exists())})
    # Recorded first, so that a run which is killed leaves nothing that the next would disown.
    write_record(root, Record(kept + stale + new, folders))
    for made in stale:
        os.unlink(_place(root, made))
    for made in new:
        (root / made.folder).mkdir(exist_ok=True)
        if copy:
            with replacing(_place(root, made)) as temporary:
                shutil.copyfile(made.source, temporary)
            status = os.stat(made.source)
            os.utime(_place(root, made), ns=(status.st_atime_ns, status.st_mtime_ns))
        else:
            os.symlink(made.source, _place(root, made))
    for name in folders:
        with suppress(OSError):  # it still holds something
            (root / name).rmdir()
    write_record(root, Record(kept + new, [name for name in folders if (root / name).exists()]))


def _folder_names(root: Path, labels: set[str]) -> dict[str | None, str]:
    """Give each label, and `None` for unsure, a folder of its own that lies inside `root`."""
    names: dict[str | None, str] = {}
    for label in [None, *sorted(labels)]:
        safe = _UNSAFE.sub(lambda match: f"%{ord(match[0]):02X}", label) if label else UNSURE
        name, number = _shorten(safe), 1
        while (
            name.casefold() in map(str.casefold, names.values())
            or (root / name).is_symlink()
            or (root / name).is_file()
        ):
            number += 1
            mark = "category" if (safe.casefold(), number) == (UNSURE, 2) else number
            name = f"{_shorten(safe)} ({mark})"
        names[label] = name
    return names


def _is_as_made(root: Path, made: Made) -> bool:
    path = _place(root, made)
    if (root / made.folder).is_symlink():
        return False
    if os.path.islink(path):
        return not made.digest and os.readlink(path).removeprefix("\\\\?\\") == made.source
    return bool(made.digest) and _digest(path) == made.digest


def _can_link(root: Path) -> bool:
    probe = root / f".scenesig-probe-{os.getpid()}"
    try:
        os.symlink("nowhere", probe)
    except OSError:
        return False
    probe.unlink()
    return True


def _place(root: Path, made: Made) -> str:
    return os.path.join(root, made.folder, made.name)


def _shorten(stem: str) -> str:
    data = os.fsencode(stem)
    return (
        stem
        if len(data) <= _LONGEST_STEM_BYTES
        else data[:_LONGEST_STEM_BYTES].decode(errors="ignore")
    )


def _digest(path: str) -> str:
    return file_digest(path) if os.path.isfile(path) else "missing"
