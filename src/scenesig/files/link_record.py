"""The record, in a folder of links, of what scenesig itself put there."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from scenesig.errors import InputError
from scenesig.files.atomic import replacing
from scenesig.paths import StrPath

RECORD_NAME = ".scenesig-links.json"
FORMAT_VERSION = 2
UNSURE = "unsure"


class LinkEntry(NamedTuple):
    """One link or copy, at ``folder/name``. Format 1 lacks the last two fields."""

    folder: str
    name: str
    source: str
    digest: str = ""  # of a copy; nothing for a link
    sample: str = ""  # a digest of part of the photo, by which it is known after a move
    stamp: str = ""  # the photo's size and time when `sample` was taken

    def path(self, root: StrPath) -> str:
        return os.path.join(root, self.folder, self.name)


class LinkRecord(NamedTuple):
    files: list[LinkEntry]
    folders: list[str]

    def paths(self, root: StrPath) -> set[str]:
        return {entry.path(root) for entry in self.files}


def read_record(root: StrPath) -> LinkRecord:
    """Return what earlier runs made in this folder."""
    path = Path(root, RECORD_NAME)
    try:
        data = json.loads(path.read_bytes())
        if data["format"] <= FORMAT_VERSION:
            return _checked(LinkRecord([LinkEntry(*x) for x in data["files"]], data["folders"]))
    except FileNotFoundError:
        return LinkRecord([], [])
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({error}); move its folder away from the photos, and link into a "
            "new one. Look through it before you delete it: a copy there may be a photo's last"
        ) from error
    raise InputError(f"{path} is from a newer scenesig; upgrade scenesig")


def write_record(root: StrPath, record: LinkRecord) -> None:
    with replacing(Path(root, RECORD_NAME), may_take_over=True) as draft:
        draft.write_text(json.dumps({"format": FORMAT_VERSION, **record._asdict()}))


def _checked(record: LinkRecord) -> LinkRecord:
    if not all(isinstance(value, str) for entry in record.files for value in entry):
        raise ValueError("an entry is not text")
    names = [name for entry in record.files for name in (entry.folder, entry.name)]
    for name in [*record.folders, *names]:
        if name in ("", ".", "..") or os.path.basename(name) != name:
            raise ValueError(f"{name!r} leads outside the folder")
    return record
