"""Trace a kernel's loops and arrays from Python, and compile them with LLVM.

A kernel's source runs once, on stand-ins. Loops over `Code.range` and subscripts of `Memory` write
instructions; all else, such as an ``if`` or a loop over `range`, is settled there and then. A
subscript that could leave its array fails at that time, so the machine code needs no checks.
"""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import llvmlite.binding as llvm
import numpy as np
from llvmlite import ir
from numpy.typing import NDArray

from scenesig.transforms.arrays import without_dust
from scenesig.transforms.compiled.values import INTEGER, Index, Lanes

_VECTOR_BYTES = 32  # one register of AVX, or two of NEON
_LANES_BYTES = 2 * _VECTOR_BYTES  # which is also a cache line
_SCALARS = {np.dtype(np.float32): ir.FloatType(), np.dtype(np.float64): ir.DoubleType()}


class Code:
    """A function being written. Its `arguments` are arrays of `Lanes`, of the given lengths."""

    def __init__(self, dtype: np.dtype[Any], lengths: Sequence[int]) -> None:
        self.dtype = dtype
        self.scalar = _SCALARS[dtype]
        self.lanes = _VECTOR_BYTES // dtype.itemsize
        self.vector = ir.VectorType(self.scalar, self.lanes)
        kind = ir.FunctionType(ir.VoidType(), [ir.PointerType()] * len(lengths))
        function = ir.Function(ir.Module(), kind, "kernel")
        self.builder = ir.IRBuilder(function.append_basic_block())
        self.arguments = [Memory(self, *x) for x in zip(function.args, lengths, strict=True)]
        self.zero = Lanes(self.builder, self.vector(None), self.vector(None))
        self._tables: list[NDArray[Any]] = []

    def range(self, *bounds: int) -> Iterator[Index]:
        """Write a loop around what the caller's loop writes, which must not ``break`` out of it."""
        builder = self.builder
        numbers = range(*bounds)
        before = builder.block
        body = builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        counter = builder.phi(INTEGER)
        counter.add_incoming(INTEGER(numbers[0]), before)
        yield Index(builder, counter, min(numbers), max(numbers))
        counter.add_incoming(builder.add(counter, INTEGER(numbers.step)), builder.block)
        after = builder.append_basic_block()
        builder.cbranch(builder.icmp_signed("==", counter, INTEGER(numbers[-1])), after, body)
        builder.position_at_end(after)

    def indices(self, table: NDArray[Any]) -> Callable[[Index], Index]:
        """Return a look-up in a table of integers."""
        start = self._keep(table.astype(np.int64))
        least = int(table.min())
        most = int(table.max())
        return lambda at: Index(
            self.builder, self.load(start, table.size, at, INTEGER), least, most
        )

    def factors(self, table: NDArray[Any]) -> Callable[[Index], Lanes]:
        """Return a look-up in a flattened table of complex numbers, the same for all lanes."""
        parts = table.astype(np.promote_types(self.dtype, np.complex64), order="C").view(self.dtype)
        start = self._keep(without_dust(parts))

        def factor(at: Index) -> Lanes:
            real, imag = (self.load(start, parts.size, at * 2 + i, self.scalar) for i in (0, 1))
            return Lanes.of(self.builder, [real], [imag]).first_in_all(self.lanes)

        return factor

    def address(self, start: Any, length: int, at: Index, kind: Any) -> Any:
        if at.least < 0 or at.most >= length:
            raise IndexError(f"indices from {at.least} to {at.most} leave an array of {length}")
        return self.builder.gep(start, [at.value], inbounds=True, source_etype=kind)

    def load(self, start: Any, length: int, at: Index, kind: Any) -> Any:
        return self.builder.load(self.address(start, length, at, kind), typ=kind)

    def compile(self) -> "Kernel":
        self.builder.ret_void()
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(
            llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), jit=True
        )
        # This is vector code already: LLVM's optimiser would double the wait and gain nothing.
        module = llvm.parse_assembly(str(self.builder.module))
        module.verify()
        engine = llvm.create_mcjit_compiler(module, machine)
        engine.finalize_object()
        kind = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(self.arguments))
        function = kind(engine.get_function_address("kernel"))
        lengths = [memory.length for memory in self.arguments]
        return Kernel(self.dtype, lengths, function, (engine, self._tables))

    def _keep(self, table: NDArray[Any]) -> Any:
        self._tables.append(table)
        return self.builder.inttoptr(INTEGER(table.ctypes.data), ir.PointerType())


@dataclass(frozen=True)
class Memory:
    """An array of `Lanes`."""

    code: Code
    start: Any
    length: int

    def __getitem__(self, at: Index) -> Lanes:
        builder = self.code.builder
        vector = self.code.vector
        return Lanes(builder, *(builder.load(part, typ=vector) for part in self._parts(at)))

    def __setitem__(self, at: Index, lanes: Lanes) -> None:
        for value, part in zip((lanes.real, lanes.imag), self._parts(at), strict=True):
            self.code.builder.store(value, part)

    def gather(self, reals: Sequence[Index], imags: Sequence[Index]) -> Lanes:
        """Fill each lane from places of its own, taking this for a flat array of real numbers."""
        code = self.code
        length = self.length * 2 * self.code.lanes
        parts = (
            [code.load(self.start, length, at, code.scalar) for at in x] for x in (reals, imags)
        )
        return Lanes.of(code.builder, *parts)

    def _parts(self, at: Index) -> list[Any]:
        code = self.code
        real = at * 2
        return [code.address(self.start, 2 * self.length, x, code.vector) for x in (real, real + 1)]


@dataclass(frozen=True)
class Kernel:
    """Machine code, which threads can share."""

    dtype: np.dtype[Any]
    lengths: Sequence[int]
    function: Callable[..., None]
    owners: Any  # of the memory that holds the code and its tables

    def bind(self) -> tuple[Callable[[], None], list[NDArray[Any]]]:
        """Return a call on new, unfilled arrays, and the arrays as [index, part, lane]."""
        arrays = [self._empty(length) for length in self.lengths]
        return lambda: self.function(*(array.ctypes.data for array in arrays)), list(arrays)

    def _empty(self, length: int) -> NDArray[Any]:
        room = np.empty((length + 1) * _LANES_BYTES, np.uint8)
        aligned = room[-room.ctypes.data % _LANES_BYTES :][: length * _LANES_BYTES]
        return aligned.view(self.dtype).reshape(length, 2, -1)
