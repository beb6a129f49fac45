"""An interpreter of our own ONNX graphs in PyTorch, for a GPU. It knows only their operators."""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from torch.nn import functional

from scenesig.descriptors.networks.graph import INPUT


def _resize(x: Any, _roi: None, _scales: None, sizes: list[int], *, mode: bytes, **_: Any) -> Any:
    return functional.interpolate(x, sizes, mode=f"bi{mode.decode()}")


def _attention(*query_key_value: Any, num_heads: int) -> Any:
    heads = (x.unflatten(2, (num_heads, -1)).transpose(1, 2) for x in query_key_value)
    return functional.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)


def _quantised_linear(
    x: Any, integers: Any, scales: Any, _zeros: None = None, bias: Any = 0
) -> Any:
    """Simulate dynamic quantisation to uint8 in floats, with a range for each image."""
    low = x.amin((1, 2), keepdim=True).clamp(max=0)
    step = ((x.amax((1, 2), keepdim=True).clamp(min=0) - low) / 255).clamp(min=1e-30)
    zero_point = (-low / step).round()
    levels = ((x / step).round() + zero_point).clamp(0, 255) - zero_point
    return levels @ integers * (step * scales) + bias


_OPERATORS: dict[str, Callable[..., Any]] = {
    "Abs": torch.abs,
    "Add": torch.add,
    "Conv": lambda *x, group, pads, strides: functional.conv2d(*x, strides, pads[:2], groups=group),
    "Div": torch.div,
    "DynamicQuantizeMatMul": _quantised_linear,
    "Gelu": lambda x, approximate: functional.gelu(x, approximate=approximate.decode()),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "LayerNormalization": lambda x, y, z, epsilon: functional.layer_norm(x, y.shape, y, z, epsilon),
    "MatMul": torch.matmul,
    "Mul": torch.mul,
    "MultiHeadAttention": _attention,
    "Pad": lambda x, pads: functional.pad(x, (pads[2], pads[5], pads[1], pads[4])),
    "ReduceMax": lambda x, axes: x.amax(axes, keepdim=True),
    "ReduceMean": lambda x, axes: x.mean(axes, keepdim=True),
    "Relu": torch.relu,
    "Reshape": torch.reshape,
    "Resize": _resize,
    "Transpose": lambda x, perm: x.permute(perm),
}


class TorchNetwork:
    """A graph with its constants on a device. Those that are shapes or axes stay Python lists."""

    def __init__(self, data: bytes, device: Any) -> None:
        graph = onnx.load_from_string(data).graph
        self._constants: dict[str, Any] = {"": None}
        for tensor in graph.initializer:
            values = onnx.numpy_helper.to_array(tensor)
            is_shape = tensor.data_type == onnx.TensorProto.INT64
            self._constants[tensor.name] = (
                values.tolist() if is_shape else torch.tensor(values, device=device).float()
            )
        self._steps = [
            (
                _OPERATORS[node.op_type],
                list(node.input),
                {x.name: onnx.helper.get_attribute_value(x) for x in node.attribute},
                node.output[0],
            )
            for node in graph.node
        ]
        self._outputs = [output.name for output in graph.output]
        self._last_use = {name: at for at, step in enumerate(self._steps) for name in step[1]}

    def __call__(self, batch: Any) -> list[Any]:
        values = self._constants | {INPUT: batch}
        for at, (operator, inputs, attributes, output) in enumerate(self._steps):
            values[output] = operator(*(values[name] for name in inputs), **attributes)
            for name in set(inputs).difference(self._outputs):
                if self._last_use[name] == at:  # or a batch would hold every layer's activations
                    del values[name]
        return [values[name] for name in self._outputs]
