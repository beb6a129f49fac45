"""Features of DINOv2 (Oquab and others 2023), a self-supervised vision transformer."""

import hashlib
import json
import os
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from scenesig.descriptors.base import Descriptor
from scenesig.descriptors.encoder import Weights, normalised
from scenesig.descriptors.networks.graph import Quantisation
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
from scenesig.images.picture import Picture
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

_POOLINGS = {"plain": ("class", "patches"), "rich": ("class", "patches", "centre", "spread")}
_BLOCK_WEIGHT = 6.0  # beside `scene` and `mobilenet`, which together have 17
_BORDER_SHARE = 5  # the centre lacks a fifth of the patches on each side
_FILES = list(RELEASE.digests)
# Models and indexes of 0.1.0 know the pinned weights by this name, so they keep it.
_STORED_IDENTITY = "841979360ebc5a28"
_STORED_IDENTITIES = {"9aa4b25a74a121a3": _STORED_IDENTITY}
_USUAL_WIDTH = 384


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
    pooling
        With ``"rich"``, two more blocks of 384 values follow: the mean of the central patches,
        where the subject usually is, and the standard deviation of all.
    grey
        Whether the network sees the picture without its colours.
    """

    name = "dinov2"
    variable = RELEASE.variable
    patch = 14
    in_8_bits = Quantisation.PER_TENSOR

    pooling: str = field(default="plain", kw_only=True)
    grey: bool = field(default=False, kw_only=True)

    def blocks(self) -> list[Block]:
        self.require("pooling", _POOLINGS)
        self.require("grey", [False, True])
        return [_block(pool, self._hidden()) for pool in _POOLINGS[self.pooling]]

    def in_grey(self) -> Descriptor:
        return replace(self, grey=True)

    def prepare(self, picture: Picture) -> NDArray[Any]:
        return super().prepare(Picture(picture.grey) if self.grey else picture)

    def compute(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        (tokens,) = self._network()(normalised(batch, IMAGENET_MEAN, IMAGENET_DEVIATION))
        side = self.size // self.patch
        grid = xp.reshape(tokens[:, 1:], (len(tokens), side, side, -1))
        inner = slice(side // _BORDER_SHARE, side - side // _BORDER_SHARE)
        pools = [tokens[:, 0], xp.mean(grid, axis=(1, 2))]
        if self.pooling == "rich":
            pools += [xp.mean(grid[:, inner, inner], axis=(1, 2)), xp.std(grid, axis=(1, 2))]
        return xp.concat(pools, axis=1)

    def _network(self) -> Network:
        graph = partial(dinov2_graph, size=self.size, quantisation=self._quantisation())
        return self._network_of(f"dinov2-{self.size}-{self.bits}", "dinov2.", graph)

    def _look_up(self) -> Weights:
        return _find(os.fspath(self.model) or os.environ.get(self.variable) or RELEASE.name)

    def _is_wanted(self, found: Weights) -> bool:
        return super()._is_wanted(found) or self.weights == _files_digest(found.path)


@cache
def _block(pool: str, width: int) -> Block:
    return Block([f"dinov2_{pool}_{at}" for at in range(width)], _BLOCK_WEIGHT)


@cache
def _find(name: str) -> Weights:
    is_folder = os.path.exists(os.path.expanduser(name)) or name[0] in "./~" or name.count("/") != 1
    if name == RELEASE.name and not is_folder:
        return Weights(RELEASE.folder(), _STORED_IDENTITY, _USUAL_WIDTH)
    folder = Path(name).expanduser() if is_folder else fetch(name, _FILES, RELEASE.variable)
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
