"""The few messages of an ONNX file, as protocol buffers with the field numbers of onnx.proto.

The onnx package would write them too, but importing it costs each worker over half a second.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import NDArray

_OPSET = 17
_IR_VERSION = 8
_FLOAT, _INT64 = 1, 7  # kinds of tensor
_INT, _STRING, _INTS = 2, 3, 7  # kinds of attribute

Value = int | str | bytes


def tensor(name: str, values: NDArray[Any]) -> bytes:
    kind, dtype = (_FLOAT, "<f4") if values.dtype.kind == "f" else (_INT64, "<i8")
    data = values.astype(dtype, copy=False).tobytes()
    return _message({1: values.shape, 2: [kind], 8: [name], 9: [data]})


def node(operator: str, inputs: Sequence[str], output: str, attributes: dict[str, Any]) -> bytes:
    settings = [_attribute(name, value) for name, value in attributes.items()]
    return _message({1: inputs, 2: [output], 4: [operator], 5: settings})


def model(
    nodes: list[bytes],
    constants: list[bytes],
    inputs: Mapping[str, Sequence[Value]],
    outputs: Sequence[str],
) -> bytes:
    """`inputs` has each one's axes: a length, or a name for one that varies. All hold floats."""
    given = [_variable(name, axes) for name, axes in inputs.items()]
    results = [_variable(name, None) for name in outputs]
    graph = _message({1: nodes, 2: ["network"], 5: constants, 11: given, 12: results})
    return _message({1: [_IR_VERSION], 7: [graph], 8: [_message({2: [_OPSET]})]})


def _attribute(name: str, value: int | str | list[int]) -> bytes:
    if isinstance(value, list):
        return _message({1: [name], 8: value, 20: [_INTS]})
    field, kind = (3, _INT) if isinstance(value, int) else (4, _STRING)
    return _message({1: [name], field: [value], 20: [kind]})


def _variable(name: str, axes: Sequence[Value] | None) -> bytes:
    lengths = [_message({1 if isinstance(axis, int) else 2: [axis]}) for axis in axes or ()]
    shape = [] if axes is None else [_message({1: lengths})]
    return _message({1: [name], 2: [_message({1: [_message({1: [_FLOAT], 2: shape})]})]})


def _message(fields: dict[int, Sequence[Value]]) -> bytes:
    pieces = []
    for number, values in fields.items():
        for value in values:
            if isinstance(value, int):
                pieces += [_varint(number << 3), _varint(value)]
            else:
                data = value.encode() if isinstance(value, str) else value
                pieces += [_varint(number << 3 | 2), _varint(len(data)), data]
    return b"".join(pieces)


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + _varint(value >> 7)
