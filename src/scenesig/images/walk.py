"""The one walk through folders: which files are images, in a stable order."""

import os
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field

from scenesig.errors import InputError
from scenesig.files.link_moves import find_entries
from scenesig.files.link_record import RECORD_NAME, read_record
from scenesig.files.locks import is_open_database
from scenesig.files.packages import is_package
from scenesig.files.path_collections import PathList
from scenesig.files.paths import Paths, StrPath, file_identity, path_list
from scenesig.images.formats import HEAD_BYTES, IMAGE_ENDINGS, RAW_ENDINGS, format_of, is_named_raw

OWN_OUTPUT = "scenesig's own output"
PACKAGE = "a catalogue's own package"
NO_MEDIA = "folder marked .nomedia"

_LITTER = "hidden or system file"
_VIDEO = "video"

_SYSTEM_NAMES = frozenset(
    {"thumbs.db", "ehthumbs.db", "desktop.ini", "@eadir", "__macosx", "#recycle", "#snapshot"}
    | {"@recycle", "@recently-snapshot", "$recycle.bin", "system volume information", "lost+found"}
)
# Some of these hold a picture, such as a video's thumbnail or a raster's overviews.
_SIDECAR_ENDINGS = frozenset({".xmp", ".aae", ".thm", ".ovr", ".msk", ".pp3", ".dop", ".xml"})
_VIDEO_ENDINGS = frozenset(
    ".mp4 .mov .m4v .avi .mkv .mts .m2ts .mpg .mpeg .3gp .wmv .webm .flv .vob .lrv .mxf".split()
)


@dataclass
class FileListing:
    """Absolute paths worth reading, and how many entries were left out, by reason.

    A broken link or an unreadable folder is among `paths`, so that reading it reports it.
    """

    paths: PathList = field(default_factory=PathList)
    left_out: Counter[str] = field(default_factory=Counter)
    ours: set[str] = field(default_factory=set)  # links and copies that scenesig made
    sidecars: PathList = field(default_factory=PathList)
    roots: list[str] = field(default_factory=list)  # the files and folders that were named

    def __iter__(self) -> Iterator[str]:
        """A listing can be given wherever paths can, and is then not searched again."""
        return iter(self.paths)


def find_images(roots: Paths) -> FileListing:
    """Search files and folders; each must exist, and each folder must hold an image."""
    if isinstance(roots, FileListing):
        return roots
    found = FileListing()
    visited = set[Hashable]()
    named = set[str]()  # only these can come twice
    for root in path_list(roots):
        path = _existing(root)
        found.roots.append(path)
        if not os.path.isdir(path):
            named.add(path)
            found.paths.append(path)
            continue
        before = len(found.paths)
        left_out_before = found.left_out.copy()
        is_new = file_identity(path) not in visited
        walk_folder(path, found, visited)
        inside = path.rstrip(os.sep) + os.sep
        is_empty = is_new and before == len(found.paths)
        if is_empty and not any(known.startswith(inside) for known in found.paths):
            raise _no_images_in(root, found.left_out - left_out_before)
    if named:
        found.paths = PathList(_without_repeats(found.paths, named))
    return found


def _without_repeats(paths: Iterable[str], named: set[str]) -> Iterator[str]:
    seen = set()
    for path in paths:
        if path not in seen:
            yield path
        if path in named:
            seen.add(path)


def find_sidecars(roots: Paths) -> list[str]:
    """Return the XMP files in folders, and those of files that are named; even without a photo."""
    found = FileListing()
    for root in path_list(roots):
        path = _existing(root)
        if os.path.isdir(path):
            walk_folder(path, found, set())
        else:
            found.sidecars.append(f"{path.removesuffix('.xmp')}.xmp")
            if is_named_raw(path) and os.path.isfile(short := f"{os.path.splitext(path)[0]}.xmp"):
                found.sidecars.append(short)
    return list(dict.fromkeys(found.sidecars))


def has_visible_entries(folder: StrPath) -> bool:
    """Tell a folder in use from a missing one, or the bare mount point of an absent drive."""
    try:
        with os.scandir(folder) as entries:
            return not all(is_litter(entry.name) for entry in entries)
    except OSError:
        return False


def is_litter(name: str) -> bool:
    """Tell the hidden files and folders that systems leave among photos."""
    return name.startswith(".") or name.lower() in _SYSTEM_NAMES


def walk_folder(root: str, found: FileListing, visited: set[Hashable]) -> None:
    """Add what is under `root`: a folder's files by name, then its folders, then linked ones."""
    pending = [root]
    linked: list[str] = []
    link_folders = []
    while pending or linked:
        folder = pending.pop() if pending else linked.pop(0)
        try:
            identity = file_identity(folder)
            if identity in visited:
                continue
            visited.add(identity)
            with os.scandir(folder) as listing:
                entries = sorted(listing, key=lambda entry: entry.name)
        except OSError:
            found.paths.append(folder)
            continue
        if folder != root and any(entry.name == ".nomedia" for entry in entries):
            found.left_out[NO_MEDIA] += 1
            visited.remove(identity)  # it may yet be named
            continue
        if any(entry.name == RECORD_NAME for entry in entries):
            link_folders.append(folder)
            found.ours |= find_entries(folder).paths(folder)
        below = []
        for entry in entries:
            if is_litter(entry.name):
                found.left_out[_LITTER] += 1
            elif entry.path in found.ours:
                found.left_out[OWN_OUTPUT] += 1
            elif is_package(entry.name):
                found.left_out[PACKAGE] += 1
            elif entry.is_dir(follow_symlinks=False):
                below.append(entry.path)
            elif entry.is_symlink() and os.path.isdir(entry.path):
                linked.append(entry.path)
            elif reason := _reason_to_leave_out(entry):
                found.left_out[reason] += 1
                if entry.name.endswith((".xmp", ".XMP")):
                    found.sidecars.append(entry.path)
            else:
                found.paths.append(entry.path)
        pending += reversed(below)
    for folder in link_folders:  # another run may have added to it during the walk
        found.ours |= read_record(folder).paths(folder)
    if link_folders:
        found.paths = PathList(path for path in found.paths if path not in found.ours)


def _no_images_in(root: StrPath, left_out: Counter[str]) -> InputError:
    if left_out[PACKAGE] or left_out[NO_MEDIA]:
        place = PACKAGE if left_out[PACKAGE] else f"a {NO_MEDIA}"
        return InputError(f"{root} holds no images but in {place}; name that to read it")
    if videos := left_out[_VIDEO]:
        count = "a video" if videos == 1 else f"{videos:,} videos"
        return InputError(f"{root} holds {count} and no images; scenesig reads only still images")
    if others := left_out - Counter({_LITTER: left_out[_LITTER]}):
        kinds = ", ".join(f"{reason}: {count:,}" for reason, count in others.most_common())
        return InputError(f"{root} holds no images, but only other files ({kinds})")
    return InputError(f"{root} holds no images; check the name, or mount its drive")


def _existing(path: StrPath) -> str:
    if not os.path.lexists(path):
        raise InputError(f"{path} does not exist; check the name, or mount its drive")
    return os.path.abspath(path)


def _reason_to_leave_out(entry: os.DirEntry[str]) -> str:
    ending = entry.name[entry.name.rfind(".") :].lower()
    if ending in _SIDECAR_ENDINGS:
        return "sidecar"
    if ending.endswith("_original"):
        return "ExifTool's backup"
    if ending in _VIDEO_ENDINGS:
        return _VIDEO
    if not entry.is_file(follow_symlinks=False) and not os.path.isfile(entry.path):
        return "pipe or device" if os.path.exists(entry.path) else ""
    if ending in IMAGE_ENDINGS or ending in RAW_ENDINGS:
        return ""
    if is_open_database(entry.path):
        return OWN_OUTPUT
    try:
        with open(entry.path, "rb") as stream:
            head = stream.read(HEAD_BYTES)
            # A bare JPEG XL has a signature of two bytes, which any data may start with.
            return "" if format_of(head) and head[:2] != b"\xff\x0a" else "not an image"
    except OSError:
        return ""
