"""Features of MobileNetV4 (Qin and others 2024), a small pretrained convolutional network."""

import os
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

from scenesig.descriptors.base import Descriptor
from scenesig.descriptors.mobilenet_graph import OnnxNetwork, TorchNetwork
from scenesig.descriptors.weights import IMAGENET_DEVIATION, IMAGENET_MEAN, WEIGHTS_FILE, Release
from scenesig.errors import MissingWeights
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block
from scenesig.runtime.batching import slices
from scenesig.transforms.arrays import Array, array_namespace
from scenesig.transforms.devices import full_precision

RELEASE = Release(
    name="timm/mobilenetv4_conv_small.e2400_r224_in1k",
    revision="331fb803779522b685cf942e15f914fb6741c1eb",
    digest="e682c64e391b01296f85c7b32f6755d3cc93c7c376a421c1ab044d17cb144c8c",
    megabytes=15,
)
FOLDER_VARIABLE = "SCENESIG_MOBILENET"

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
    weights: str = RELEASE.digest[:16]

    def blocks(self) -> list[Block]:
        self.require("size", _SIDES)
        self.require("detail", _SIDES)
        self.require("grey", [False, True])
        self.require("weights", [RELEASE.digest[:16]])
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
        return _find(os.fspath(self.model) or os.environ.get(FOLDER_VARIABLE, ""))

    def prepare(self, picture: Picture) -> NDArray[Any]:
        view = picture.grey_view if self.grey else picture.rgb_view
        return np.asarray((view(self.detail) - _MEAN) / _DEVIATION)

    def compute(self, batch: Array) -> Array:
        xp = array_namespace(batch)
        if isinstance(batch, np.ndarray):
            run = partial(_session(self.find_weights(), self.size).run, None)
            results = [run({"pixels": batch[x]}) for x in slices(len(batch), _CACHE_BATCH)]
        else:
            with full_precision(batch):
                results = [_on_torch(self.find_weights(), self.size, batch.device)(batch)]
        layers = (xp.concat(pieces)[:, :, 0, 0] for pieces in zip(*results, strict=True))
        shares = [x / xp.clip(xp.sum(x, axis=1, keepdims=True), min=1e-12) for x in layers]
        return xp.sqrt(xp.concat(shares, axis=1))


@cache
def _block(layer: str) -> Block:
    names = [f"mobilenet_{layer}_{at}" for at in range(_LAYERS[layer])]
    return Block(names, _BLOCK_WEIGHT, one_unit=True)


@cache
def _find(folder: str) -> Path:
    if not folder:
        try:
            return RELEASE.folder()
        except MissingWeights as error:
            way_out = f"copy its {WEIGHTS_FILE} into a folder and set {FOLDER_VARIABLE} to that"
            raise MissingWeights(f"{error}; check the network, or {way_out}") from error
    path = Path(folder).expanduser()
    if not RELEASE.is_in(path / WEIGHTS_FILE):
        raise MissingWeights(f"{folder} lacks a whole {WEIGHTS_FILE} of {RELEASE.name}")
    return path


@cache
def _session(folder: Path, size: int) -> Any:
    # ONNX Runtime reports to its makers unless this is set before it is imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # each core has a worker
    graph = OnnxNetwork(load_file(folder / WEIGHTS_FILE), size).serialised()
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


@cache
def _on_torch(folder: Path, size: int, device: Any) -> TorchNetwork:
    return TorchNetwork(load_file(folder / WEIGHTS_FILE), size, device)
