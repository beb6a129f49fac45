"""Features of DINOv2 (Oquab and others), a pretrained vision transformer."""

import hashlib
import json
import logging
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenesig.descriptors.base import Descriptor
from scenesig.errors import InputError, ScenesigError, import_extra, require_extra
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array
from scenesig.transforms.devices import full_precision

log = logging.getLogger(__name__)

DEFAULT_MODEL = "facebook/dinov2-small"
MODEL_VARIABLE = "SCENESIG_DINOV2"

_SIDE = 224
# Those of ImageNet, as in training.
_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)
_FILES = ("config.json", "model.safetensors")
_CACHE_BATCH = 4


class _Weights(NamedTuple):
    folder: Path
    identity: str
    hidden: int


@dataclass(eq=False)
class Dinov2(Descriptor):
    """The class token and the mean patch token of the whole frame at 224 x 224: 768 values.

    Parameters
    ----------
    model : a name on the Hugging Face Hub, or a folder with its two files. By default it is
        ``SCENESIG_DINOV2``, or else ``facebook/dinov2-small``, which is fetched on first use.
    weights, hidden : the identity and the width that the network must have. A stored model and
        the index know the network by these alone, so they hold no path.
    """

    name = "dinov2"
    runs_in_workers = False

    model: str = ""
    weights: str = ""
    hidden: int | None = None

    def blocks(self) -> list[Block]:
        self.require("hidden", [None, *range(1, 4097)])
        numbers = range(self.hidden or self._found().hidden)
        return [Block([f"dinov2_{token}_{at}" for at in numbers]) for token in ("class", "patches")]

    def stored_settings(self) -> dict[str, Any]:
        return {
            "weights": self.weights or self._found().identity,
            "hidden": self.hidden or self._found().hidden,
        }

    def check_stored(self) -> None:
        # Otherwise a model from a stranger could choose what is downloaded, or read.
        if self.model or not self.weights or not self.hidden:
            raise ValueError("it names a network other than by its weights")

    def prepare(self, picture: Picture) -> NDArray[Any]:
        square = picture.to_pillow().resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
        return np.asarray(square.convert("RGB"))

    def compute(self, batch: Array) -> Array:
        torch = import_extra("torch", "deep", self.name)
        pixels = torch.as_tensor(batch)
        network = _network(self._found().folder, pixels.device)
        mean, deviation = torch.tensor([_MEAN, _DEVIATION], device=pixels.device)
        features = []
        with torch.inference_mode(), full_precision(pixels):
            for part in pixels.split(_CACHE_BATCH if pixels.device.type == "cpu" else len(pixels)):
                tokens = network(
                    ((part / 255 - mean) / deviation).permute(0, 3, 1, 2)
                ).last_hidden_state
                features.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1))
        return torch.cat(features)

    def _found(self) -> _Weights:
        name = os.fspath(self.model) or os.environ.get(MODEL_VARIABLE) or DEFAULT_MODEL
        found = _find(name)
        if self.weights not in ("", found.identity) or self.hidden not in (None, found.hidden):
            raise InputError(
                f"the weights of {name} are {found.identity}, but {self.weights} are needed; "
                f"set {MODEL_VARIABLE} to the folder or the name that the model was trained with"
            )
        return found


@cache
def _find(name: str) -> _Weights:
    require_extra(["torch", "transformers"], "deep", "dinov2")
    is_folder = os.path.exists(os.path.expanduser(name)) or name[0] in "./~" or name.count("/") != 1
    folder = Path(name).expanduser() if is_folder else _from_hub(name)
    try:
        digest = hashlib.sha256()
        for file in _FILES:
            with (folder / file).open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        config = json.loads((folder / _FILES[0]).read_bytes())
        if config["model_type"] != "dinov2":
            raise ValueError(f"it is a {config['model_type']}")
        return _Weights(folder, digest.hexdigest()[:16], int(config["hidden_size"]))
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{name} is not a DINOv2 folder with {' and '.join(_FILES)} ({error})"
        ) from error


def _from_hub(name: str) -> Path:
    hub = import_extra("huggingface_hub", "deep", "dinov2")
    try:
        for file in _FILES:  # what is already here is used without asking the network
            path = hub.try_to_load_from_cache(name, file)
            if not isinstance(path, str):
                log.info("Fetching %s of %s", file, name)
                path = hub.hf_hub_download(name, file)
    except Exception as error:  # the hub's client passes on its transport's own errors
        raise ScenesigError(
            f"cannot fetch {name} ({type(error).__name__}). Check the name and the network, "
            f"or copy its {' and '.join(_FILES)} into a folder and set {MODEL_VARIABLE} to that"
        ) from error
    return Path(path).parent


@cache
def _network(folder: Path, device: Any) -> Any:
    transformers = import_extra("transformers", "deep", "dinov2")
    had_bar = transformers.logging.is_progress_bar_enabled()
    transformers.logging.disable_progress_bar()
    try:
        network, report = transformers.Dinov2Model.from_pretrained(
            folder, use_safetensors=True, dtype="float32", output_loading_info=True
        )
    except Exception as error:
        raise InputError(
            f"the weights in {folder} are damaged ({error}); fetch them again"
        ) from error
    finally:
        if had_bar:
            transformers.logging.enable_progress_bar()
    if report["missing_keys"]:  # they would be random
        raise InputError(f"the weights in {folder} are incomplete; fetch them again")
    return network.to(device).eval()
