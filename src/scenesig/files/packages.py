"""Folders that a catalogue keeps for itself, and that a stray file can corrupt."""

import os
from pathlib import Path

from scenesig.errors import OutputError
from scenesig.files.paths import StrPath

_PACKAGE_ENDINGS = (
    *(".photoslibrary", ".photolibrary", ".migratedphotolibrary"),  # Apple Photos and iPhoto
    *(".aplibrary", ".migratedaplibrary", ".apvault"),  # Aperture
    *(".lrdata", ".lrlibrary", ".lrcat-data"),  # Lightroom
    ".cocatalog",  # Capture One
    *(".imovielibrary", ".fcpbundle"),
)


def is_package(name: str) -> bool:
    """Tell a catalogue's package by the name of its folder."""
    return name.lower().endswith(_PACKAGE_ENDINGS) or name == "iPhoto Library"


def check_outside_packages(target: StrPath) -> None:
    """Refuse to write a file or folder inside a catalogue's package, also by way of a link."""
    for name in Path(os.path.realpath(target)).parts:
        if is_package(name):
            raise OutputError(f"cannot write {target}: only its catalogue may write in {name}")
