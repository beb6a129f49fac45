"""The manifest, in a folder of links, of what scenesig itself put there."""

import hashlib
import json
import os
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from scenesig.errors import InputError
from scenesig.files.atomic import replacing
from scenesig.files.locks import open_for_reading
from scenesig.files.paths import StrPath

RECORD_NAME = ".scenesig-links.json"
FORMAT_VERSION = 4
UNSURE = "unsure"
EVERY_OTHER = "none"
"""Stands for all of a photo's other tags, as the label ``none`` does."""

MADE_REAL = "?"
"""The digest of a file that lies where we made a link, as after ``cp -rL``."""

_SAMPLE_BYTES = 32 * 1024


class LinkEntry(NamedTuple):
    """One link or copy, at ``folder/name``. Earlier formats lack the later fields."""

    folder: str
    name: str
    source: str
    digest: str = ""  # of a copy; nothing for a link
    sample: str = ""  # a digest of part of the photo, by which it is known after a move
    stamp: str = ""  # the photo's size and time when `sample` was taken
    content_id: str = ""
    revision: int = 0  # of its label
    is_moved: bool = False  # by a person, to another category's folder
    moved_from: str = ""  # the label that it had, or `EVERY_OTHER`

    def path(self, root: StrPath) -> str:
        return os.path.join(root, *self.folder.split("/"), self.name)

    def leads_to_source(self, root: StrPath) -> bool:
        """Tell whether the link that is at this entry's path still leads to its photo."""
        path = self.path(root)
        if os.readlink(path).removeprefix("\\\\?\\") == self.source:
            return True
        return os.path.realpath(path) == os.path.realpath(self.source)  # it was made relative


class Correction(NamedTuple):
    """A person's answer as a run last applied it. It outlasts the link, and a no has none."""

    source: str
    content_id: str
    label: str
    is_yes: bool
    revision: int


class LinkRecord(NamedTuple):
    files: list[LinkEntry]
    folders: list[str]  # those that we made
    labels: dict[str, str]  # the category of each folder; nothing for the unsure
    group: str = ""
    corrections: Sequence[Correction] = ()

    def home_of(self, folder: str) -> str:
        """Return the category's folder that holds this one."""
        path = PurePosixPath(folder)
        return next((x for x in map(str, [path, *path.parents]) if x in self.labels), path.parts[0])

    def label_of(self, folder: str) -> str:
        home = self.home_of(folder)
        return self.labels.get(home, home)

    def paths(self, root: StrPath) -> set[str]:
        return {entry.path(root) for entry in self.files}


def read_record(root: StrPath) -> LinkRecord:
    """Return what earlier runs made in this folder."""
    path = Path(root, RECORD_NAME)
    try:
        data = json.loads(path.read_bytes())
        if data["format"] <= FORMAT_VERSION:
            files = [LinkEntry(*fields) for fields in data["files"]]
            labels = data["labels"] if data["format"] > 2 else _labels_by_name(files)
            record = LinkRecord(files, data["folders"], labels, data.get("group", ""))
            if data["format"] < FORMAT_VERSION:
                return checked_record(_with_one_label_each(record))
            return checked_record(
                record._replace(corrections=[Correction(*x) for x in data["corrections"]])
            )
    except FileNotFoundError:
        return LinkRecord([], [], {})
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is damaged ({error}); move its folder away from the photos, and link into a "
            "new one. Look through it before you delete it: a copy there may be a photo's last"
        ) from error
    raise InputError(f"{path} is from a newer scenesig; upgrade scenesig")


def write_record(root: StrPath, record: LinkRecord) -> None:
    with replacing(Path(root, RECORD_NAME), may_take_over=True) as draft:
        draft.write_text(json.dumps({"format": FORMAT_VERSION, **record._asdict()}, sort_keys=True))


def sample_of(path: str) -> str:
    """Return a digest of a file's size and ends, which spares reading a whole archive."""
    with open_for_reading(path) as stream:
        head = stream.read(_SAMPLE_BYTES)
        size = stream.seek(0, os.SEEK_END)
        stream.seek(max(0, size - _SAMPLE_BYTES))
        return hashlib.sha256(b"%d " % size + head + stream.read()).hexdigest()[:32]


def sample_if_any(path: str) -> str:
    try:
        return sample_of(path) if os.path.isfile(path) else ""
    except OSError:
        return ""


def _with_one_label_each(record: LinkRecord) -> LinkRecord:
    """In formats 1 to 3 a photo has one link, so a correction or a move rules out other tags."""
    corrected = [x for x in record.files if x.revision and not x.is_moved]
    corrections = [
        Correction(x.source, x.content_id, name, True, x.revision)
        for x in corrected
        if (label := record.label_of(x.folder))
        for name in dict.fromkeys([EVERY_OTHER, label])
    ]
    files = [entry._replace(moved_from=EVERY_OTHER) for entry in record.files]
    return record._replace(files=files, corrections=corrections)


def _labels_by_name(files: list[LinkEntry]) -> dict[str, str]:
    """Formats 1 and 2 have only the folders' names."""
    folders = {entry.folder for entry in files}
    return {x: "" if x == UNSURE else unquote(x).removesuffix(" (category)") for x in folders}


def checked_record(record: LinkRecord) -> LinkRecord:
    """Raise `ValueError` for one that we cannot have written."""
    for entry in [*record.files, *record.corrections]:
        if list(map(type, entry)) != list(type(entry).__annotations__.values()):
            raise ValueError("an entry has a value of the wrong kind")
    if not all(isinstance(text, str) for text in [record.group, *record.labels.values()]):
        raise ValueError("a label is not text")
    folders = {*record.folders, *record.labels, *(entry.folder for entry in record.files)}
    names = [name for folder in folders for name in folder.split("/")]
    for name in [*names, *(entry.name for entry in record.files)]:
        if name in ("", ".", "..") or os.path.basename(name) != name:
            raise ValueError(f"{name!r} leads outside the folder")
    return record
