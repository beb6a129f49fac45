"""Features of MobileNetV4 (Qin and others 2024), a small pretrained convolutional network."""

import os
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.descriptors.base import Descriptor
from scenesig.descriptors.networks.mobilenet import mobilenet_graph
from scenesig.descriptors.networks.network import Network, build_ahead
from scenesig.descriptors.networks.weights import (
    IMAGENET_DEVIATION,
    IMAGENET_MEAN,
    WEIGHTS_FILE,
    Release,
    read_tensors,
)
from scenesig.errors import MissingWeights
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace

RELEASE = Release(
    name="timm/mobilenetv4_conv_small.e2400_r224_in1k",
    revision="331fb803779522b685cf942e15f914fb6741c1eb",
    digests={WEIGHTS_FILE: "e682c64e391b01296f85c7b32f6755d3cc93c7c376a421c1ab044d17cb144c8c"},
    variable="SCENESIG_MOBILENET",
)

_SIDES = range(128, 257, 32)
_LAYERS = {"pooled": 960, "head": 1280}
_BLOCK_WEIGHT = 4.0  # together, about as much as all of `scene`
_CACHE_BATCH = 4
_MEAN, _DEVIATION = np.array([IMAGENET_MEAN, IMAGENET_DEVIATION], np.float32)[..., None, None]


@dataclass(eq=False)
class Mobilenet(Descriptor):
    """The network's pooled map and its layer before the logits, for the whole frame: 2,240 values.

    Each of the two is square-rooted and given length 1.

    Parameters
    ----------
    size
        The side of the network's input.
    detail
        The side to which the picture is reduced before that. Finer texture mostly tells how a file
        was compressed.
    grey
        Whether the network sees the picture without its colours.
    model
        A folder with ``model.safetensors``. By default it is ``SCENESIG_MOBILENET``, or else the
        file is fetched from the Hugging Face Hub on first use.
    weights
        The start of the digest of the weights, by which stored features know them.
    """

    name = "mobilenet"

    size: int = 224
    detail: int = 160
    grey: bool = False
    model: str = ""
    weights: str = RELEASE.identity

    def blocks(self) -> list[Block]:
        self.require("size", _SIDES)
        self.require("detail", _SIDES)
        self.require("grey", [False, True])
        self.require("weights", [RELEASE.identity])
        return [_block(layer) for layer in _LAYERS]

    def stored_settings(self) -> dict[str, Any]:
        settings = {"size": self.size, "detail": self.detail, "weights": self.weights}
        return settings | {"grey": True} if self.grey else settings

    def in_grey(self) -> Descriptor:
        return replace(self, grey=True)

    def check_stored(self) -> None:
        if self.model:  # a model from a stranger may not choose what is read
            raise ValueError("it names a network other than by its weights")

    def find_weights(self) -> Path:
        build_ahead(self._network())
        return self._folder()

    def prepare(self, picture: Picture) -> NDArray[Any]:
        view = picture.grey_view if self.grey else picture.rgb_view
        return np.asarray((view(self.detail) - _MEAN) / _DEVIATION)

    def compute(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        layers = (layer[:, :, 0, 0] for layer in self._network()(batch))
        shares = [x / xp.clip(xp.sum(x, axis=1, keepdims=True), min=1e-12) for x in layers]
        return xp.sqrt(xp.concat(shares, axis=1))

    def _folder(self) -> Path:
        return _find(os.fspath(self.model) or os.environ.get(RELEASE.variable, ""))

    def _network(self) -> Network:
        file, size = self._folder() / WEIGHTS_FILE, self.size
        key = f"{self.name}-{size}-{RELEASE.identity}"
        return Network(
            key, lambda: mobilenet_graph(read_tensors(file), size), _CACHE_BATCH, threads=1
        )


@cache
def _block(layer: str) -> Block:
    names = [f"mobilenet_{layer}_{at}" for at in range(_LAYERS[layer])]
    return Block(names, _BLOCK_WEIGHT, one_unit=True)


@cache
def _find(folder: str) -> Path:
    if not folder:
        return RELEASE.folder()
    path = Path(folder).expanduser()
    if not RELEASE.is_in(path / WEIGHTS_FILE):
        raise MissingWeights(f"{folder} lacks a whole {WEIGHTS_FILE} of {RELEASE.name}")
    return path
