"""timm's own networks: the oracle for `mobilenet`, and its peers."""

import importlib.util
import sys
from dataclasses import dataclass
from functools import cache
from typing import Any
from unittest.mock import MagicMock

import numpy as np

from scenesig.descriptors import Block, Descriptor, Mobilenet
from scenesig.images.picture import Picture

_TORCHVISION = ["", ".ops", ".ops.misc", ".transforms", ".transforms.functional", ".datasets"]
_TORCHVISION += [".models", ".models.feature_extraction"]


@cache
def timm_network(name: str) -> Any:
    """Return a pretrained network. timm imports torchvision, but these networks never use it."""
    import torch

    stand_ins = {}
    if "timm" not in sys.modules and not importlib.util.find_spec("torchvision"):
        stand_ins = {f"torchvision{suffix}": MagicMock() for suffix in _TORCHVISION}
        stand_ins["torchvision.ops.misc"].FrozenBatchNorm2d = type("Frozen", (torch.nn.Module,), {})
    sys.modules.update(stand_ins)
    try:
        import timm
    finally:
        for module in stand_ins:
            del sys.modules[module]
    return timm.create_model(name, pretrained=True).eval().to(memory_format=torch.channels_last)


def timm_layers(name: str, pixels: Any) -> list[Any]:
    """Return the pooled map and the layer before the logits, for normalised pixels."""
    import torch

    network = timm_network(name)
    with torch.inference_mode():
        last_map = network.forward_features(pixels.contiguous(memory_format=torch.channels_last))
        return [last_map.mean(dim=(2, 3)), network.forward_head(last_map, pre_logits=True)]


@dataclass(eq=False)
class Timm(Descriptor):
    """A MobileNet in PyTorch, on the whole frame, with the same two layers as `mobilenet`."""

    name = "timm"
    runs_in_workers = False

    network: str = "mobilenetv4_conv_small.e2400_r224_in1k"
    size: int = 224

    def blocks(self) -> list[Block]:
        return Mobilenet().blocks()

    def prepare(self, picture: Picture) -> Any:
        return Mobilenet(detail=self.size).prepare(picture)

    def compute(self, batch: Any) -> Any:
        import torch

        pieces = [timm_layers(self.network, x) for x in torch.as_tensor(batch).split(8)]
        layers = [torch.cat(layer).numpy() for layer in zip(*pieces, strict=True)]
        return np.hstack([np.sign(x) * np.sqrt(abs(x) / abs(x).sum(1)[:, None]) for x in layers])
