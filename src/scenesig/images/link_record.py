"""The record, in a folder of links, of what scenesig itself put there."""

import json
import os
from pathlib import Path
from typing import NamedTuple

from scenesig.atomic import StrPath, replacing
from scenesig.errors import InputError

RECORD_NAME = ".scenesig-links.json"
FORMAT_VERSION = 1
UNSURE = "unsure"


class Made(NamedTuple):
    """One link or copy, at ``folder/name``."""

    folder: str
    name: str
    source: str
    digest: str  # of a copy; nothing for a link


class Record(NamedTuple):
    files: list[Made]
    folders: list[str]

    def paths(self, root: StrPath) -> set[str]:
        return {os.path.join(root, made.folder, made.name) for made in self.files}


def read_record(root: StrPath) -> Record:
    """Return what earlier runs made in this folder."""
    path = Path(root, RECORD_NAME)
    try:
        data = json.loads(path.read_bytes())
        if data["format"] > FORMAT_VERSION:
            raise ValueError("it is from a newer scenesig")
        record = Record([Made(*entry) for entry in data["files"]], data["folders"])
        for name in [*record.folders, *(part for made in record.files for part in made[:2])]:
            if name in ("", ".", "..") or os.path.basename(name) != name:
                raise ValueError(f"{name!r} leads outside the folder")
    except FileNotFoundError:
        return Record([], [])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"cannot use {path} ({error}); delete it and the links beside it"
        ) from error
    return record


def write_record(root: StrPath, record: Record) -> None:
    with replacing(Path(root, RECORD_NAME)) as temporary:
        temporary.write_text(json.dumps({"format": FORMAT_VERSION, **record._asdict()}))
