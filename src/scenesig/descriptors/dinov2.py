"""Features of DINOv2 (Oquab and others 2023), a self-supervised vision transformer."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from scenesig.descriptors.large_networks import (
    CONFIG_FILE,
    LargeNetwork,
    Weights,
    in_parts,
    load_network,
)
from scenesig.descriptors.weights import (
    IMAGENET_DEVIATION,
    IMAGENET_MEAN,
    WEIGHTS_FILE,
    Release,
    fetch,
    values_digest,
)
from scenesig.errors import InputError, MissingWeights, import_extra, require_extra
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array
from scenesig.transforms.devices import full_precision

RELEASE = Release(
    name="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    digest="7a8f923aef639b17e344e76e312413a5e2c9ec88dc591eae91888582b37258fb",
    megabytes=88,
)
MODEL_VARIABLE = "SCENESIG_DINOV2"

_FILES = (CONFIG_FILE, WEIGHTS_FILE)
# The settings that change the features although the tensors do not show them, with their defaults.
_SETTINGS = {
    "hidden_act": "gelu",
    "layer_norm_eps": 1e-6,
    "num_attention_heads": 12,
    "num_hidden_layers": 12,
}
# Models and indexes of 0.1.0 know the pinned weights by this name, so they keep it.
_STORED_IDENTITIES = {"9aa4b25a74a121a3": "841979360ebc5a28"}


@dataclass(eq=False)
class Dinov2(LargeNetwork):
    """The class token and the mean patch token of the whole frame at 224 x 224: 768 values.

    Parameters
    ----------
    model
        A name on the Hugging Face Hub, or a folder with its two files. By default it is
        ``SCENESIG_DINOV2``, or else ``facebook/dinov2-small``, which is fetched on first use.
    weights, hidden
        The identity and the width that the network must have. A stored model and the index know the
        network by these alone, so they hold no path.
    """

    name = "dinov2"

    def blocks(self) -> list[Block]:
        self.require("hidden", [None, *range(1, 4097)])
        numbers = range(self.hidden or self._found().hidden)
        return [Block([f"dinov2_{token}_{at}" for at in numbers]) for token in ("class", "patches")]

    def compute(self, batch: Array) -> Array:
        torch = import_extra("torch", "deep", self.name)
        pixels = torch.as_tensor(batch)
        network = load_network("Dinov2Model", self.find_weights(), pixels.device)
        mean, deviation = torch.tensor([IMAGENET_MEAN, IMAGENET_DEVIATION], device=pixels.device)
        features = []
        with torch.inference_mode(), full_precision(pixels):
            for part in in_parts(pixels):
                tokens = network(
                    ((part / 255 - mean) / deviation).permute(0, 3, 1, 2)
                ).last_hidden_state
                features.append(torch.cat([tokens[:, 0], tokens[:, 1:].mean(dim=1)], dim=1))
        return torch.cat(features)

    def _found(self) -> Weights:
        name = os.fspath(self.model) or os.environ.get(MODEL_VARIABLE) or RELEASE.name
        found = _find(name)
        is_same = self.weights in ("", found.identity) or self.weights == _files_digest(
            found.folder
        )
        if not is_same or self.hidden not in (None, found.hidden):
            raise InputError(
                f"the weights of {name} are {found.identity}, but {self.weights} are needed; "
                f"set {MODEL_VARIABLE} to the folder or the name that the model was trained with"
            )
        return found


@cache
def _find(name: str) -> Weights:
    require_extra(["torch", "transformers"], "deep", "dinov2")
    is_folder = os.path.exists(os.path.expanduser(name)) or name[0] in "./~" or name.count("/") != 1
    folder = Path(name).expanduser() if is_folder else _from_hub(name)
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if config["model_type"] != "dinov2":
            raise ValueError(f"it is a {config['model_type']}")
        settings = [config.get(key, usual) for key, usual in _SETTINGS.items()]
        values = json.dumps([values_digest(folder / WEIGHTS_FILE), settings])
        identity = hashlib.sha256(values.encode()).hexdigest()[:16]
        return Weights(
            folder, _STORED_IDENTITIES.get(identity, identity), int(config["hidden_size"])
        )
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{name} is not a DINOv2 folder with {' and '.join(_FILES)} ({error})"
        ) from error


@cache
def _files_digest(folder: Path) -> str:
    """Return the identity that a model of 0.1.0 holds: that of the two files' bytes."""
    digests = (hashlib.sha256((folder / file).read_bytes()).digest() for file in _FILES)
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _from_hub(name: str) -> Path:
    try:
        if name == RELEASE.name:
            return RELEASE.folder(CONFIG_FILE)
        fetch(name, CONFIG_FILE)
        return fetch(name, WEIGHTS_FILE).parent
    except MissingWeights as error:
        raise MissingWeights(
            f"{error}. Check the name and the network, or copy its {' and '.join(_FILES)} "
            f"into a folder and set {MODEL_VARIABLE} to that"
        ) from error
