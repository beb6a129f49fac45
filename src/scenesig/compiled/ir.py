"""Emitting LLVM IR as text, in static single-assignment form."""

from itertools import count
from typing import Any

import numpy as np

LLVM_TYPES = {"uint8": "i8", "int64": "i64", "float32": "float", "float64": "double"}


class Builder:
    """The instructions of one function, on vectors of `lanes` values."""

    def __init__(self, dtype: np.dtype[Any], lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        self.scalar_type = LLVM_TYPES[dtype.name]
        self.vector_type = f"<{lanes} x {self.scalar_type}>"
        self._lines = ["entry:"]
        self._block = "entry"
        self._numbers = count()
        self._known: dict[str, str] = {}
        self._declarations = set[str]()

    def repeated(self, constant: str) -> str:
        return f"<{', '.join([constant] * self.lanes)}>"

    def write(self, instruction: str) -> str:
        """Emit an instruction, and return the name of its result."""
        name = self._new_name()
        self._lines.append(f"{name} = {instruction}")
        return name

    def pure(self, instruction: str) -> str:
        """Emit a pure one, once. An earlier one dominates it, as every loop runs at least once."""
        if instruction not in self._known:
            self._known[instruction] = self.write(instruction)
        return self._known[instruction]

    def intrinsic(self, name: str, kind: str, *operands: str) -> str:
        suffix = kind if kind == "i64" else f"v{self.lanes}f{8 * self.dtype.itemsize}"
        function = f"{kind} @llvm.{name}.{suffix}"
        self._declarations.add(f"declare {function}({', '.join([kind] * len(operands))})")
        return self.pure(f"call {function}({', '.join(f'{kind} {x}' for x in operands)})")

    def load(self, kind: str, address: str, alignment: str = "") -> str:
        return self.write(f"load {kind}, {self._pointer(kind, address)}{alignment}")

    def store(self, kind: str, value: str, address: str, alignment: str = "") -> None:
        self._lines.append(f"store {kind} {value}, {self._pointer(kind, address)}{alignment}")

    def constant(self, kind: str, address: str) -> str:
        """Load what does not change during a run."""
        return self.pure(f"load {kind}, {self._pointer(kind, address)}")

    def _pointer(self, kind: str, address: str) -> str:
        """The LLVM of llvmlite 0.44 wants a pointer's type, and later ones ignore it."""
        return f"{kind}* {self.pure(f'bitcast i8* {address} to {kind}*')}"

    def _new_name(self) -> str:
        return f"%v{next(self._numbers)}"

    def _enter_block(self, jump: str) -> str:
        self._block = f"block{next(self._numbers)}"
        self._lines += [jump.format(self._block), f"{self._block}:"]
        return self._block
