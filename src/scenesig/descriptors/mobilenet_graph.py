"""MobileNetV4-Conv-Small (Qin and others) from timm's weights, in ONNX and in PyTorch."""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.descriptors import onnx_messages

_NORM_EPSILON = 1e-5
_PLAIN_STAGES = (0, 1)
_BOTTLENECK_STAGES = (2, 3)
_BOTTLENECKS = 6


class _Network:
    """The layers without the classifier. A subclass says what it is to apply one.

    It takes normalised pixels of shape (images, 3, rows, columns), which it enlarges to `size`.
    It gives the mean of the last map and the layer before the logits, each (images, values, 1, 1).
    """

    def __init__(self, weights: Mapping[str, NDArray[Any]], size: int) -> None:
        self._weights = weights
        self._size = size

    def __call__(self, pixels: Any) -> list[Any]:
        layer = self._block(self._enlarge(pixels), "conv_stem", "bn1", stride=2)
        for stage in _PLAIN_STAGES:
            for number, stride in enumerate((2, 1)):
                block = f"blocks.{stage}.{number}"
                layer = self._block(layer, f"{block}.conv", f"{block}.bn1", stride=stride)
        for stage in _BOTTLENECK_STAGES:
            layer = self._bottleneck(layer, f"blocks.{stage}.0", stride=2)
            for number in range(1, _BOTTLENECKS):
                layer = self._add(self._bottleneck(layer, f"blocks.{stage}.{number}"), layer)
        pooled = self._pool(self._block(layer, "blocks.4.0.conv", "blocks.4.0.bn1"))
        return [pooled, self._block(pooled, "conv_head", "norm_head")]

    def _bottleneck(self, layer: Any, block: str, stride: int = 1) -> Any:
        """A universal inverted bottleneck, in which either depthwise step may be absent."""
        for step in ("dw_start", "pw_exp", "dw_mid", "pw_proj"):
            if f"{block}.{step}.conv.weight" in self._weights:
                layer = self._block(
                    layer,
                    f"{block}.{step}.conv",
                    f"{block}.{step}.bn",
                    stride=stride if step == "dw_mid" else 1,
                    is_linear=step in ("dw_start", "pw_proj"),
                )
        return layer

    def _block(
        self, layer: Any, name: str, norm: str, *, stride: int = 1, is_linear: bool = False
    ) -> Any:
        """A convolution with its batch normalisation folded in, and a ReLU unless it is linear."""
        count, inputs, _, side = self._weights[f"{name}.weight"].shape
        groups = count if inputs == 1 else 1
        result = self._convolve(layer, self._constants(name, norm), stride, side // 2, groups)
        return result if is_linear else self._rectify(result)

    def _folded(self, name: str, norm: str) -> list[NDArray[Any]]:
        weights = self._weights
        gain = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _NORM_EPSILON)
        bias = weights[f"{norm}.bias"] - gain * weights[f"{norm}.running_mean"]
        return [weights[f"{name}.weight"] * gain[:, None, None, None], bias]

    _constants: Callable[[str, str], list[Any]]
    _convolve: Callable[..., Any]
    _enlarge: Callable[[Any], Any]
    _rectify: Callable[[Any], Any]
    _add: Callable[[Any, Any], Any]
    _pool: Callable[[Any], Any]


class OnnxNetwork(_Network):
    """Applying a layer adds nodes to a graph, and returns the name of their result."""

    def serialised(self) -> bytes:
        self._nodes: list[bytes] = []
        self._tensors: list[bytes] = []
        results = self("pixels")
        inputs = {"pixels": ("images", 3, "rows", "columns")}
        return onnx_messages.model(self._nodes, self._tensors, inputs, results)

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        result = f"{operator}_{len(self._nodes)}"
        self._nodes.append(onnx_messages.node(operator, inputs, result, attributes))
        return result

    def _tensor(self, values: NDArray[Any]) -> str:
        name = f"tensor_{len(self._tensors)}"
        self._tensors.append(onnx_messages.tensor(name, values))
        return name

    def _constants(self, name: str, norm: str) -> list[str]:
        return list(map(self._tensor, self._folded(name, norm)))

    def _convolve(
        self, layer: str, constants: list[str], stride: int, pad: int, groups: int
    ) -> str:
        return self._node(
            "Conv", layer, *constants, group=groups, pads=[pad] * 4, strides=[stride] * 2
        )

    def _enlarge(self, pixels: str) -> str:
        sizes = self._tensor(np.array([self._size] * 2))
        shape = self._node("Concat", self._node("Shape", pixels, end=2), sizes, axis=0)
        return self._node("Resize", pixels, "", "", shape, mode="linear")

    def _rectify(self, layer: str) -> str:
        return self._node("Relu", layer)

    def _add(self, first: str, second: str) -> str:
        return self._node("Add", first, second)

    def _pool(self, layer: str) -> str:
        return self._node("GlobalAveragePool", layer)


class TorchNetwork(_Network):
    """It computes on tensors, and keeps its weights on their device."""

    def __init__(self, weights: Mapping[str, NDArray[Any]], size: int, device: Any) -> None:
        import torch
        from torch.nn import functional

        super().__init__(weights, size)
        self._constants = cache(
            lambda *names: [torch.from_numpy(x).to(device) for x in self._folded(*names)]
        )
        self._convolve = lambda layer, constants, stride, pad, groups: functional.conv2d(
            layer, *constants, stride=stride, padding=pad, groups=groups
        )
        self._enlarge = partial(functional.interpolate, size=size, mode="bilinear")
        self._rectify = torch.relu_
        self._add = torch.add
        self._pool = partial(functional.adaptive_avg_pool2d, output_size=1)
