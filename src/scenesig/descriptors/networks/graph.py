"""Building an ONNX graph. Only the process that builds one imports `onnx`, which is slow."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Operand: TypeAlias = str | NDArray[Any] | list[int]  # a result's name, or a constant

INPUT = "input"

_OPSET = 20
_IR_VERSION = 9
_CONTRIB_DOMAIN = "com.microsoft"
_CONTRIB_OPERATORS = ("DynamicQuantizeMatMul", "MultiHeadAttention")
# Without VNNI, x86 adds pairs of products in 16 bits. 2 * 255 * 63 cannot saturate that.
_LARGEST_WEIGHT = 63


class Graph:
    """Each operator adds a node, and returns the name of its result.

    If it `is_quantised`, linear layers multiply in 8 bits, with a scale for each output channel.
    Their activations' range is that of all of a run's input, so it must be run on one image.
    """

    def __init__(self, is_quantised: bool = False) -> None:
        self._is_quantised = is_quantised
        self._nodes: list[Any] = []
        self._constants: list[Any] = []

    def apply(self, operator: str, *operands: Operand, **attributes: Any) -> str:
        """An operand that is left out is an empty name."""
        from onnx import helper

        result = f"{operator}_{len(self._nodes)}"
        domain = _CONTRIB_DOMAIN if operator in _CONTRIB_OPERATORS else ""
        names = list(map(self._named, operands))
        self._nodes.append(helper.make_node(operator, names, [result], domain=domain, **attributes))
        return result

    def linear(self, tokens: str, weight: NDArray[Any], bias: NDArray[Any]) -> str:
        """`weight` is (outputs, inputs), as PyTorch stores it."""
        if not self._is_quantised:
            return self.apply("Add", self.apply("MatMul", tokens, weight.T), bias)
        scales = abs(weight).max(axis=1).clip(1e-12) / _LARGEST_WEIGHT
        integers = np.rint(weight.T / scales).astype(np.int8)
        return self.apply("DynamicQuantizeMatMul", tokens, integers, scales, "", bias)

    def serialised(self, shape: Sequence[int | str], outputs: Sequence[str]) -> bytes:
        """`shape` is that of `INPUT`, with a name for an axis that varies. All ends hold floats."""
        from onnx import TensorProto, helper

        given = [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, shape)]
        results = [helper.make_tensor_value_info(x, TensorProto.FLOAT, None) for x in outputs]
        graph = helper.make_graph(self._nodes, "network", given, results, self._constants)
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION)
        data: bytes = model.SerializeToString()
        return data

    def _named(self, operand: Operand) -> str:
        from onnx import numpy_helper

        if isinstance(operand, str):
            return operand
        values = np.asarray(operand)
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        self._constants.append(numpy_helper.from_array(values, f"constant_{len(self._constants)}"))
        return str(self._constants[-1].name)
