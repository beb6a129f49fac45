"""ResNet-18's pooled features, as a peer. It needs only PyTorch and the published weights."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from scenesig.descriptors import Descriptor, Dinov2
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block


@dataclass(eq=False)
class Resnet18(Descriptor):
    name = "resnet18"
    runs_in_workers = False

    def blocks(self) -> list[Block]:
        return [Block([f"resnet_{channel}" for channel in range(512)])]

    def prepare(self, picture: Picture) -> Any:
        return Dinov2().prepare(picture)

    def compute(self, batch: Any) -> Any:
        import torch

        mean, deviation = torch.tensor([(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)])
        pixels = (torch.as_tensor(batch) / 255 - mean) / deviation
        return torch.cat([forward(part.permute(0, 3, 1, 2)) for part in pixels.split(8)])


def forward(x: Any) -> Any:
    from torch.nn.functional import conv2d, max_pool2d

    def layer(x: Any, name: str, stride: int = 1) -> Any:
        weight, bias = _layers()[name]
        return conv2d(x, weight, bias, stride, weight.shape[-1] // 2)

    x = max_pool2d(layer(x, "conv1", 2).relu_(), 3, 2, 1)
    for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in (0, 1)):
        halves = f"{block}.downsample.0" in _layers()
        shortcut = layer(x, f"{block}.downsample.0", 2) if halves else x
        x = (
            layer(layer(x, f"{block}.conv1", 1 + halves).relu_(), f"{block}.conv2")
            .add_(shortcut)
            .relu_()
        )
    return x.mean(dim=(2, 3))


@cache
def _layers() -> dict[str, Any]:
    """Return each convolution with its batch normalisation folded in, as deployments have it."""
    import torch
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    layers = {}
    for name in (key.removesuffix(".weight") for key, value in weights.items() if value.ndim == 4):
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        gain = weights[f"{norm}.weight"] / (weights[f"{norm}.running_var"] + 1e-5).sqrt()
        kernel = weights[f"{name}.weight"] * gain[:, None, None, None]
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        layers[name] = kernel.contiguous(memory_format=torch.channels_last), bias
    return layers
