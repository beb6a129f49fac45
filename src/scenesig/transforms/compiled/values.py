"""Stand-ins for a kernel's numbers. Arithmetic on them writes instructions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from llvmlite import ir

INTEGER = ir.IntType(64)
_FLAGS = ("contract", "nsz")  # LLVM may fuse a product with a sum, and drop a sum with zero


@dataclass(frozen=True)
class Index:
    """An integer that is known to lie from `least` to `most`."""

    builder: Any
    value: Any
    least: int
    most: int

    def __add__(self, other: "Index | int") -> "Index":
        if not isinstance(other, Index):
            other = Index(self.builder, INTEGER(other), other, other)
        value = self.builder.add(self.value, other.value)
        return Index(self.builder, value, self.least + other.least, self.most + other.most)

    def __mul__(self, factor: int) -> "Index":
        value = self.builder.mul(self.value, INTEGER(factor))
        return Index(self.builder, value, *sorted([self.least * factor, self.most * factor]))


@dataclass(frozen=True)
class Lanes:
    """A complex number for each lane of a vector register. Lanes never mix."""

    builder: Any
    real: Any
    imag: Any

    @classmethod
    def of(cls, builder: Any, reals: Sequence[Any], imags: Sequence[Any]) -> "Lanes":
        def pack(scalars: Sequence[Any]) -> Any:
            vector = ir.VectorType(scalars[0].type, len(scalars))(None)
            for lane, scalar in enumerate(scalars):
                vector = builder.insert_element(vector, scalar, INTEGER(lane))
            return vector

        return cls(builder, pack(reals), pack(imags))

    def __add__(self, other: "Lanes") -> "Lanes":
        return self._by_parts(self.builder.fadd, other)

    def __sub__(self, other: "Lanes") -> "Lanes":
        return self._by_parts(self.builder.fsub, other)

    def __mul__(self, other: "Lanes") -> "Lanes":
        builder = self.builder
        by_real = self._by_parts(builder.fmul, Lanes(builder, other.real, other.real))
        by_imag = self._by_parts(builder.fmul, Lanes(builder, other.imag, other.imag))
        return by_real + by_imag.times_i()

    def times_i(self) -> "Lanes":
        return Lanes(self.builder, self.builder.fneg(self.imag), self.real)

    def conj(self) -> "Lanes":
        return Lanes(self.builder, self.real, self.builder.fneg(self.imag))

    def absolute_parts(self) -> "Lanes":
        """Return ``|real| + i |imag|``."""
        builder = self.builder
        vector = self.real.type
        name = f"llvm.fabs.v{vector.count}{vector.element.intrinsic_name}"
        fabs = builder.module.declare_intrinsic(name, (), ir.FunctionType(vector, [vector]))
        return Lanes(builder, builder.call(fabs, [self.real]), builder.call(fabs, [self.imag]))

    def first_in_all(self, lanes: int) -> "Lanes":
        """Return the first lane's number in each of so many lanes."""
        first = ir.VectorType(ir.IntType(32), lanes)(None)
        real, imag = (self.builder.shuffle_vector(x, x, first) for x in (self.real, self.imag))
        return Lanes(self.builder, real, imag)

    def _by_parts(self, operation: Callable[..., Any], other: "Lanes") -> "Lanes":
        real = operation(self.real, other.real, flags=_FLAGS)
        return Lanes(self.builder, real, operation(self.imag, other.imag, flags=_FLAGS))
