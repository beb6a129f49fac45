"""MobileNetV4-Conv-Small (Qin and others) as an ONNX graph, assembled from timm's weights."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.descriptors import onnx_messages

_NORM_EPSILON = 1e-5
_PLAIN_STAGES = (0, 1)
_BOTTLENECK_STAGES = (2, 3)
_BOTTLENECKS = 6


def assemble(weights: Mapping[str, NDArray[Any]], size: int) -> bytes:
    """Return the network without its classifier.

    It takes normalised `pixels` of shape (images, 3, rows, columns), which it enlarges to `size`.
    It gives the mean of the last map and the layer before the logits, each (images, values, 1, 1).
    """
    graph = _Graph(weights)
    sizes = graph.constant("sizes", np.array([size, size]))
    batch_and_bands = graph.add("Shape", "pixels", end=2)
    shape = graph.add("Concat", batch_and_bands, sizes, axis=0)
    layer = graph.add("Resize", "pixels", "", "", shape, mode="linear")
    layer = graph.convolve(layer, "conv_stem", "bn1", stride=2)
    for stage in _PLAIN_STAGES:
        for number, stride in enumerate((2, 1)):
            block = f"blocks.{stage}.{number}"
            layer = graph.convolve(layer, f"{block}.conv", f"{block}.bn1", stride=stride)
    for stage in _BOTTLENECK_STAGES:
        layer = graph.bottleneck(layer, f"blocks.{stage}.0", stride=2)
        for number in range(1, _BOTTLENECKS):
            layer = graph.add("Add", graph.bottleneck(layer, f"blocks.{stage}.{number}"), layer)
    layer = graph.convolve(layer, "blocks.4.0.conv", "blocks.4.0.bn1")
    pooled = graph.add("GlobalAveragePool", layer)
    return graph.serialised(pooled, graph.convolve(pooled, "conv_head", "norm_head"))


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: Mapping[str, NDArray[Any]]) -> None:
        self._weights = weights
        self._nodes: list[bytes] = []
        self._constants: list[bytes] = []

    def add(self, operator: str, *inputs: str, **attributes: Any) -> str:
        result = f"{operator}_{len(self._nodes)}"
        self._nodes.append(onnx_messages.node(operator, inputs, result, attributes))
        return result

    def constant(self, name: str, values: NDArray[Any]) -> str:
        self._constants.append(onnx_messages.tensor(name, values))
        return name

    def convolve(
        self, layer: str, name: str, norm: str, *, stride: int = 1, is_linear: bool = False
    ) -> str:
        """A convolution with its batch normalisation folded in, and a ReLU unless it is linear."""
        weights = self._weights
        kernel = weights[f"{name}.weight"]
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _NORM_EPSILON)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        is_depthwise = kernel.shape[1] == 1
        result = self.add(
            "Conv",
            layer,
            self.constant(f"{name}.kernel", kernel * gain[:, None, None, None]),
            self.constant(f"{name}.bias", bias),
            group=len(kernel) if is_depthwise else 1,
            pads=[kernel.shape[-1] // 2] * 4,
            strides=[stride] * 2,
        )
        return result if is_linear else self.add("Relu", result)

    def bottleneck(self, layer: str, block: str, stride: int = 1) -> str:
        """A universal inverted bottleneck, in which either depthwise step may be absent."""
        for step in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
            if f"{block}.{step}.conv.weight" in self._weights:
                layer = self.convolve(
                    layer,
                    f"{block}.{step}.conv",
                    f"{block}.{step}.bn",
                    stride=stride if step == "dw_mid" else 1,
                    is_linear=step in ("dw_start", "pw_proj"),
                )
        return layer

    def serialised(self, *results: str) -> bytes:
        inputs = {"pixels": ("images", 3, "rows", "columns")}
        return onnx_messages.model(self._nodes, self._constants, inputs, results)
