"""A pretrained network's files: fetched once from the Hugging Face Hub, and checked by digest."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open

from scenesig.arrays import Floats
from scenesig.errors import MissingWeights
from scenesig.files.guard import file_digest

log = logging.getLogger(__name__)

CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
# Of red, green and blue, with which the networks' inputs were normalised in training.
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)

Tensors = Mapping[str, Floats]


class Release(NamedTuple):
    """One published state of a network."""

    name: str  # on the Hub
    revision: str
    digests: dict[str, str]  # each file's SHA-256; of the weights, their `values_digest`
    variable: str  # of the environment; it names a folder to use instead

    @property
    def identity(self) -> str:
        return self.digests[WEIGHTS_FILE][:16]

    def folder(self) -> Path:
        """Return the cached folder, after fetching what is missing or damaged there."""
        return fetch(self.name, list(self.digests), self.variable, self.revision, self.is_in)

    def is_cached(self) -> bool:
        from huggingface_hub import try_to_load_from_cache

        found = (try_to_load_from_cache(self.name, x, revision=self.revision) for x in self.digests)
        return all(isinstance(path, str) for path in found)

    def is_in(self, file: Path) -> bool:
        """Tell whether a file holds exactly what this release has under its name."""
        try:
            digest = values_digest(file) if file.name == WEIGHTS_FILE else file_digest(file)
        except (OSError, ValueError):
            return False
        return digest == self.digests[file.name]


def read_tensors(file: Path, prefix: str = "") -> Tensors:
    """Return in float32 those whose names start so, without that start; or all, if none does."""
    import ml_dtypes  # noqa: F401 - it teaches NumPy bfloat16

    with safe_open(file, "numpy") as tensors:
        names = [x for x in tensors.offset_keys() if x.startswith(prefix)] or tensors.offset_keys()
        return {
            x.removeprefix(prefix): np.asarray(tensors.get_tensor(x), np.float32) for x in names
        }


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
    files: list[str],
    variable: str,
    revision: str | None = None,
    is_right: Callable[[Path], bool] = Path.is_file,
) -> Path:
    """Return a Hub model's folder. Files that are here already are used without the network."""
    from huggingface_hub import try_to_load_from_cache

    for file in files:
        path = try_to_load_from_cache(name, file, revision=revision)
        if isinstance(path, str) and is_right(Path(path)):
            continue
        try:
            with _without_telemetry():
                path = _download(name, file, revision, is_spoilt=isinstance(path, str))
            problem = "" if is_right(Path(path)) else "what arrived has the wrong digest"
        except Exception as error:  # the client passes on its transport's own errors
            problem = type(error.__cause__ or error).__name__
        if problem:
            raise MissingWeights(
                f"cannot fetch {name} ({problem}); check the network, or copy its "
                f"{' and '.join(files)} into a folder and set {variable} to that"
            )
    return Path(str(path)).parent


@contextmanager
def _without_telemetry() -> Iterator[None]:
    """The client would tell the Hub what else is installed here, and what has started it."""
    from huggingface_hub import constants

    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before


def _download(name: str, file: str, revision: str | None, *, is_spoilt: bool) -> str:
    import huggingface_hub as hub
    from huggingface_hub import constants, errors
    from tqdm import tqdm

    size = ""
    # This asks once, so it fails at once without a network. An HTTP error is the client's to retry.
    with suppress(errors.HfHubHTTPError):
        address = hub.hf_hub_url(name, file, revision=revision)
        patience = constants.HF_HUB_ETAG_TIMEOUT
        about = hub.get_hf_file_metadata(address, timeout=patience)
        size = f" ({about.size / 1e6:,.0f} MB)" if about.size and about.size > 1e6 else ""
    log.info("Fetching %s of %s%s from %s, once.", file, name, size, constants.ENDPOINT)

    class Bar(tqdm):  # type: ignore[misc]
        def __init__(self, *arguments: Any, **options: Any) -> None:
            options.pop("name", None)
            options["disable"] = None if log.isEnabledFor(logging.INFO) else True  # None: if no TTY
            super().__init__(*arguments, **options | {"leave": False})

    path: str = hub.hf_hub_download(
        name, file, revision=revision, force_download=is_spoilt, tqdm_class=Bar
    )
    return path
