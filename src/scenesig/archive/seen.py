"""What the last run saw, so that the next looks only at what has changed. It is only a cache."""

import hashlib
import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, compress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.errors import OutputError
from scenesig.files.atomic import replacing
from scenesig.files.path_collections import PathList
from scenesig.files.stamps import current_stamp
from scenesig.files.undo_log import content_of, digest_of
from scenesig.images.walk import FileListing, walk_folder

Marks = NDArray[np.uint64]


@dataclass
class Seen:
    """A mark for each photo that was dealt with, and a digest of each thing that bears on all."""

    marks: Marks = field(default_factory=lambda: np.empty(0, np.uint64))
    context: dict[str, str] = field(default_factory=dict)
    totals: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Seen":
        """Return one that has seen nothing, if the file is missing or damaged."""
        with (
            suppress(OSError, ValueError, TypeError, KeyError, EOFError, zipfile.BadZipFile),
            path.open("rb") as stream,
        ):
            arrays = np.load(stream)
            return cls(arrays["marks"], *json.loads(arrays["rest"].tobytes()))
        return cls()

    def write(self, path: Path) -> None:
        rest = np.frombuffer(json.dumps([self.context, self.totals]).encode(), np.uint8)
        with suppress(OutputError), replacing(path, may_take_over=True) as draft:
            np.savez(draft, marks=self.marks, rest=rest)


class Snapshot:
    """The stamps of an archive's photos and sidecars, from before any of them is read."""

    def __init__(self, listing: FileListing) -> None:
        self._listing = listing
        self._of_photos = _hashes(f"{path} {current_stamp(path)}" for path in listing.paths)
        self._of_sidecars = {path[:-4]: current_stamp(path) for path in listing.sidecars}

    def marks(self) -> Marks:
        """Return for each photo a number that changes with its path, its file and its sidecars."""
        stamp = self._of_sidecars.get
        stamps = (f"{stamp(x, '')} {stamp(x.rpartition('.')[0], '')}" for x in self._listing.paths)
        marks: Marks = self._of_photos ^ _hashes(stamps)
        return marks

    def renew(self, written: Mapping[str, str], stamps_before: Mapping[str, str]) -> None:
        """Take the new stamp of each sidecar that only this run has changed.

        `written` has the digests that it gave them.
        """
        for path in (path for path in written if path.lower().endswith(".xmp")):
            stamp = current_stamp(path)
            was_as_seen = stamps_before[path] == self._of_sidecars.get(path[:-4], "")
            with suppress(OSError):
                if was_as_seen and digest_of(content_of(path)) == written[path]:
                    self._of_sidecars[path[:-4]] = stamp

    def unseen(self, marks: Marks) -> list[str]:
        return list(compress(self._listing.paths, np.isin(self.marks(), marks, invert=True)))

    def marks_without(self, photos: set[str]) -> Marks:
        return self.marks().compress([path not in photos for path in self._listing.paths])


def part_of(listing: FileListing, photos: set[str]) -> FileListing:
    """Return a listing of some of the photos, and their sidecars."""
    stems = photos | {os.path.splitext(path)[0] for path in photos}
    paths = PathList(path for path in listing.paths if path in photos)
    sidecars = PathList(path for path in listing.sidecars if path[:-4] in stems)
    return FileListing(paths, listing.left_out, listing.ours, sidecars, listing.roots)


def tree_digest(roots: Iterable[str]) -> str:
    """Return what changes with any of these files, or any file in these folders."""
    paths = chain.from_iterable(map(_files_under, roots))
    return digest_of(_hashes(f"{path} {current_stamp(path)}" for path in paths).tobytes())


def _files_under(root: str) -> Iterator[str]:
    yield root * os.path.isfile(root)
    found = FileListing()
    if os.path.isdir(root):
        walk_folder(root, found, set())
    yield from found.paths


def _hashes(texts: Iterable[str]) -> Marks:
    digests = (hashlib.blake2s(x.encode(errors="surrogatepass")).digest()[:8] for x in texts)
    return np.frombuffer(b"".join(digests), np.uint64)
