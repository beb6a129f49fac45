"""MobileNetV4-Conv-Small (Qin and others 2024), from timm's weights."""

from dataclasses import dataclass, field

import numpy as np

from scenesig.descriptors.networks.graph import INPUT, Graph
from scenesig.descriptors.networks.weights import Tensors

_NORM_EPSILON = 1e-5
_PLAIN_STAGES = (0, 1)
_BOTTLENECK_STAGES = (2, 3)
_BOTTLENECKS = 6


def mobilenet_graph(weights: Tensors, size: int) -> bytes:
    """Return the layers without the classifier.

    They take normalised pixels of shape (images, 3, rows, columns), which they enlarge to `size`.
    They give the mean of the last map and the layer before the logits, each (images, values, 1, 1).
    """
    layers = _Layers(weights)
    graph = layers.graph
    pixels = graph.apply("Resize", INPUT, "", "", [size, size], axes=[2, 3], mode="linear")
    layer = layers.block(pixels, "conv_stem", "bn1", stride=2)
    for stage in _PLAIN_STAGES:
        for number, stride in enumerate((2, 1)):
            block = f"blocks.{stage}.{number}"
            layer = layers.block(layer, f"{block}.conv", f"{block}.bn1", stride=stride)
    for stage in _BOTTLENECK_STAGES:
        layer = layers.bottleneck(layer, f"blocks.{stage}.0", stride=2)
        for number in range(1, _BOTTLENECKS):
            layer = graph.apply("Add", layers.bottleneck(layer, f"blocks.{stage}.{number}"), layer)
    layer = layers.block(layer, "blocks.4.0.conv", "blocks.4.0.bn1")
    pooled = graph.apply("GlobalAveragePool", layer)
    head = layers.block(pooled, "conv_head", "norm_head")
    return graph.serialised(("images", 3, "rows", "columns"), [pooled, head])


@dataclass
class _Layers:
    weights: Tensors
    graph: Graph = field(default_factory=Graph)

    def bottleneck(self, layer: str, block: str, stride: int = 1) -> str:
        """A universal inverted bottleneck, in which either depthwise step may be absent."""
        for step in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
            if f"{block}.{step}.conv.weight" in self.weights:
                layer = self.block(
                    layer,
                    f"{block}.{step}.conv",
                    f"{block}.{step}.bn",
                    stride=stride if step == "dw_mid" else 1,
                    is_linear=step in ("dw_start", "pw_proj"),
                )
        return layer

    def block(
        self, layer: str, name: str, norm: str, *, stride: int = 1, is_linear: bool = False
    ) -> str:
        """A convolution with its batch normalisation folded in, and a ReLU unless it is linear."""
        weights = self.weights
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _NORM_EPSILON)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        kernel = weights[f"{name}.weight"] * gain[:, None, None, None]
        count, inputs, _, side = kernel.shape
        groups = count if inputs == 1 else 1
        result = self.graph.apply(
            "Conv", layer, kernel, bias, group=groups, pads=[side // 2] * 4, strides=[stride] * 2
        )
        return result if is_linear else self.graph.apply("Relu", result)
