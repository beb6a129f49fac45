"""A pretrained network's files: fetched once from the Hugging Face Hub, and known by value."""

import hashlib
import logging
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, deserialize

from scenesig.descriptors import download
from scenesig.errors import MissingWeights

log = logging.getLogger(__name__)

WEIGHTS_FILE = "model.safetensors"
# Of red, green and blue, with which the networks' inputs were normalised in training.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Release(NamedTuple):
    """One published state of a network."""

    name: str  # on the Hub
    revision: str
    digest: str  # as `values_digest` gives it
    megabytes: int

    def folder(self, *other_files: str) -> Path:
        """Return the cached folder, after fetching what is missing or damaged there."""
        for file in other_files:
            fetch(self.name, file, self.revision)
        size = f" ({self.megabytes} MB)"
        return fetch(self.name, WEIGHTS_FILE, self.revision, self.is_in, size).parent

    def is_in(self, file: Path) -> bool:
        """Tell whether a file holds exactly these weights."""
        try:
            return values_digest(file) == self.digest
        except (OSError, ValueError):
            return False


def values_digest(file: Path) -> str:
    """Return a digest of the tensors alone, which is the same however they were saved."""
    try:
        tensors = dict(deserialize(file.read_bytes()))  # type: ignore[no-untyped-call]
    except SafetensorError as error:
        raise ValueError(f"{file.name} is damaged") from error
    digest = hashlib.sha256()
    for name, tensor in sorted(tensors.items()):
        digest.update(f"{name} {tensor['dtype']} {tensor['shape']}".encode())
        digest.update(tensor["data"])
    return digest.hexdigest()


def fetch(
    name: str,
    file: str,
    revision: str | None = None,
    is_right: Callable[[Path], bool] = Path.is_file,
    size: str = "",
) -> Path:
    """Return a file of a Hub model. One that is already here is used without asking the network."""
    from huggingface_hub import constants, try_to_load_from_cache

    def cached() -> Path | None:
        path = try_to_load_from_cache(name, file, revision=revision)
        return Path(path) if isinstance(path, str) and is_right(Path(path)) else None

    if path := cached():
        return path
    if constants.HF_HUB_OFFLINE:
        raise MissingWeights(f"cannot fetch {name} (HF_HUB_OFFLINE is set)")
    log.info("Fetching %s of %s%s from %s, once.", file, name, size, constants.ENDPOINT)
    program = [sys.executable, "-P", download.__file__, name, file, *filter(None, [revision])]
    done = subprocess.run(program, capture_output=True, text=True, errors="replace")
    if done.returncode != 0:
        raise MissingWeights(f"cannot fetch {name} ({done.stdout.strip() or 'no answer'})")
    if path := cached():
        return path
    raise MissingWeights(f"cannot fetch {name} (what arrived has the wrong digest)")
