"""Building an ONNX graph. Only the process that builds one imports `onnx`, which is slow."""

from collections.abc import Sequence
from enum import Enum, auto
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
_LEAST_TOKEN_SCALE = 1e-6


class Quantisation(Enum):
    """Whether linear layers multiply in 8 bits, and which activations then share a scale."""

    NONE = auto()
    PER_TENSOR = auto()
    PER_TOKEN = auto()  # a fifth slower, but outlier tokens do not set the range for all


class Graph:
    """Each operator adds a node, and returns the name of its result.

    Dynamic quantisation takes its range from a run's whole input, so run it on one image.
    """

    def __init__(self, quantisation: Quantisation = Quantisation.NONE) -> None:
        from onnx import helper

        self._quantisation = quantisation
        opsets = [helper.make_opsetid("", _OPSET), helper.make_opsetid(_CONTRIB_DOMAIN, 1)]
        empty = helper.make_graph([], "network", [], [])
        # Filled in place, since each of the helpers would copy all the weights.
        self._model = helper.make_model(empty, opset_imports=opsets, ir_version=_IR_VERSION)
        self._nodes, self._constants = self._model.graph.node, self._model.graph.initializer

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
        if self._quantisation is Quantisation.NONE:
            return self.apply("Add", self.apply("MatMul", tokens, weight.T), bias)
        scales = abs(weight).max(axis=1).clip(1e-12) / _LARGEST_WEIGHT
        integers = np.rint(weight.T / scales).astype(np.int8)
        if self._quantisation is Quantisation.PER_TENSOR:
            return self.apply("DynamicQuantizeMatMul", tokens, integers, scales, "", bias)
        largest = self.apply("ReduceMax", self.apply("Abs", tokens), [2])
        token_scales = self.apply("Add", largest, np.array([_LEAST_TOKEN_SCALE]))
        scaled = self.apply("Div", tokens, token_scales)
        product = self.apply("DynamicQuantizeMatMul", scaled, integers, scales)
        return self.apply("Add", self.apply("Mul", product, token_scales), bias)

    def serialised(self, shape: Sequence[int | str], outputs: Sequence[str]) -> bytes:
        """`shape` is that of `INPUT`, with a name for an axis that varies. All ends hold floats."""
        from onnx import TensorProto, helper

        graph, declared = self._model.graph, helper.make_tensor_value_info
        graph.input.append(declared(INPUT, TensorProto.FLOAT, shape))
        graph.output.extend(declared(name, TensorProto.FLOAT, None) for name in outputs)
        data: bytes = self._model.SerializeToString()
        return data

    def _named(self, operand: Operand) -> str:
        from onnx import numpy_helper

        if isinstance(operand, str):
            return operand
        values = np.asarray(operand)
        values = values.astype(np.float32, copy=False) if values.dtype.kind == "f" else values
        self._constants.append(numpy_helper.from_array(values, f"constant_{len(self._constants)}"))
        return str(self._constants[-1].name)
