"""Features of DINOv2 (Oquab and others 2023), a self-supervised vision transformer."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from scenesig.descriptors.encoder import Weights, normalised
from scenesig.descriptors.networks.network import Network
from scenesig.descriptors.networks.transformer import DINOV2_DEFAULTS, dinov2_graph
from scenesig.descriptors.networks.weights import (
    CONFIG_FILE,
    IMAGENET_DEVIATION,
    IMAGENET_MEAN,
    WEIGHTS_FILE,
    Release,
    fetch,
    values_digest,
)
from scenesig.descriptors.vision_transformer import VisionTransformer
from scenesig.errors import InputError
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace

RELEASE = Release(
    name="facebook/dinov2-small",
    revision="ed25f3a31f01632728cabb09d1542f84ab7b0056",
    digests={
        CONFIG_FILE: "1809f83e3bdb1609a501a610ad4a742f4fd8ae44d72ca4aa0df52d1f2ac8628d",
        WEIGHTS_FILE: "7a8f923aef639b17e344e76e312413a5e2c9ec88dc591eae91888582b37258fb",
    },
    variable="SCENESIG_DINOV2",
)

_FILES = list(RELEASE.digests)
# Models and indexes of 0.1.0 know the pinned weights by this name, so they keep it.
_STORED_IDENTITIES = {"9aa4b25a74a121a3": "841979360ebc5a28"}


@dataclass(eq=False)
class Dinov2(VisionTransformer):
    """The class token and the mean patch token of the whole frame: 768 values.

    Parameters
    ----------
    model
        A name on the Hugging Face Hub, or a folder with its two files. By default it is
        ``SCENESIG_DINOV2``, or else ``facebook/dinov2-small``, which is fetched on first use.
    weights, hidden
        The identity and the width that the network must have. A stored model and the index know the
        network by these alone, so they hold no path.
    size
        The side to which the picture is resized, a multiple of 14.
    bits
        32; or 8, which is quicker and gives nearly the same values.
    """

    name = "dinov2"
    variable = RELEASE.variable
    patch = 14

    def blocks(self) -> list[Block]:
        numbers = range(self._hidden())
        return [Block([f"dinov2_{token}_{at}" for at in numbers]) for token in ("class", "patches")]

    def compute(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        (tokens,) = self._network()(normalised(batch, IMAGENET_MEAN, IMAGENET_DEVIATION))
        return xp.concat([tokens[:, 0], xp.mean(tokens[:, 1:], axis=1)], axis=1)

    def _network(self) -> Network:
        graph = partial(dinov2_graph, size=self.size, is_quantised=self.bits == 8)
        return self._network_of(f"dinov2-{self.size}-{self.bits}", "dinov2.", graph)

    def _look_up(self) -> Weights:
        return _find(os.fspath(self.model) or os.environ.get(self.variable) or RELEASE.name)

    def _is_wanted(self, found: Weights) -> bool:
        return super()._is_wanted(found) or self.weights == _files_digest(found.path)


@cache
def _find(name: str) -> Weights:
    is_folder = os.path.exists(os.path.expanduser(name)) or name[0] in "./~" or name.count("/") != 1
    folder = Path(name).expanduser() if is_folder else _from_hub(name)
    try:
        config = json.loads((folder / CONFIG_FILE).read_bytes())
        if config["model_type"] != "dinov2":
            raise ValueError(f"it is a {config['model_type']}")
        # These change the features, although the tensors do not show them.
        settings = [config.get(key, usual) for key, usual in DINOV2_DEFAULTS.items()]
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
    return RELEASE.folder() if name == RELEASE.name else fetch(name, _FILES, RELEASE.variable)
