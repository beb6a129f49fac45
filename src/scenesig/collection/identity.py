"""Which content a file has: its SHA-256, and the stamp under which that is known to hold."""

import hashlib
import os
import time
from typing import IO, NamedTuple

from scenesig.collection.workers import each_within
from scenesig.errors import UnreadableImage
from scenesig.images.formats import HEAD_BYTES, format_of
from scenesig.images.reader import open_file

# A file can change again without a new time while its clock's tick lasts; FAT's is 2 s.
_SETTLING_NS = 2_000_000_000


class Identity(NamedTuple):
    path: str
    stamp: str = ""
    digest: bytes = b""  # nothing if it is not known
    is_settled: bool = False  # whether any later change is sure to alter the stamp


def stamp_of(status: os.stat_result) -> str:
    """Return what changes whenever a file does. No program can set the change time back."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


def identify(stream: IO[bytes], known: Identity) -> Identity:
    """Hash an open file, unless it still has the stamp that it had when it was hashed."""
    status = os.fstat(stream.fileno())
    if known.digest and known.is_settled and known.stamp == stamp_of(status):
        return known
    is_settled = time.time_ns() - status.st_ctime_ns > _SETTLING_NS
    stream.seek(0)
    digest = hashlib.file_digest(stream, "sha256").digest()  # type: ignore[call-overload]
    return Identity(known.path, stamp_of(status), digest, is_settled)


def identify_files(paths: list[str], time_limit: float | None) -> list[Identity]:
    """Hash each image file. What is wrong with any other is reported when it is described."""
    identities = list(map(Identity, paths))
    for position, path in each_within(time_limit, enumerate(paths)):
        try:
            with open_file(path) as stream:
                if format_of(stream.read(HEAD_BYTES)):
                    identities[position] = identify(stream, identities[position])
        except UnreadableImage:
            continue
    return identities
