"""A pretrained network's files: fetched once from the Hugging Face Hub, and checked by digest."""

import hashlib
import json
import logging
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from safetensors import SafetensorError, safe_open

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
    digest = hashlib.sha256()
    try:
        with safe_open(file, "numpy"), file.open("rb") as stream:  # which checks the header
            length = int.from_bytes(stream.read(8), "little")
            tensors = json.loads(stream.read(length))
            tensors.pop("__metadata__", None)
            for name, tensor in sorted(tensors.items()):  # one at a time, to spare memory
                start, stop = tensor["data_offsets"]
                stream.seek(8 + length + start)
                digest.update(f"{name} {tensor['dtype']} {tensor['shape']}".encode())
                digest.update(stream.read(stop - start))
    except SafetensorError as error:
        raise ValueError(f"{file.name} is damaged") from error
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
    problem = "no answer"
    with subprocess.Popen(program, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        for line in map(bytes.decode, process.stdout or ()):
            if line[0].isdigit():
                log.info("Fetched %s.", line.strip())
            else:
                problem = line.strip()
    if process.returncode != 0:
        raise MissingWeights(f"cannot fetch {name} ({problem})")
    if path := cached():
        return path
    raise MissingWeights(f"cannot fetch {name} (what arrived has the wrong digest)")
