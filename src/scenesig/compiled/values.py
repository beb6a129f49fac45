"""A kernel's symbolic values. Arithmetic on them emits LLVM IR."""

import math
import struct
from dataclasses import dataclass, replace

from scenesig.compiled.ir import Builder

_FLAGS = "contract nsz"  # LLVM may fuse a product with a sum, and drop a sum with zero
_ROOT_HALF_BITS = 0x3F3504F3
_FRACTION_BITS = 23


@dataclass(frozen=True)
class Index:
    """The integer ``name + offset``, which is known to lie from `least` to `most`."""

    code: Builder
    name: str = ""
    offset: int = 0
    least: float = -math.inf
    most: float = math.inf

    @classmethod
    def of(cls, code: Builder, value: "Index | int") -> "Index":
        return value if isinstance(value, Index) else cls(code, "", value, value, value)

    def __str__(self) -> str:
        if not (self.name and self.offset):
            return self.name or str(self.offset)
        return self.code.pure(f"add i64 {self.name}, {self.offset}")

    def __add__(self, other: "Index | int") -> "Index":
        other = Index.of(self.code, other)
        name = self.name or other.name
        if self.name and other.name:
            name = self.code.pure(f"add i64 {self.name}, {other.name}")
        bounds = self.least + other.least, self.most + other.most
        return Index(self.code, name, self.offset + other.offset, *bounds)

    def __sub__(self, other: int) -> "Index":
        return self + -other

    def __mul__(self, factor: "Index | int") -> "Index":
        if isinstance(factor, Index):
            return Index(self.code, self.code.pure(f"mul i64 {self}, {factor}"))
        name = self.name and self.code.pure(f"mul i64 {self.name}, {factor}")
        bounds = sorted([self.least * factor, self.most * factor])
        return Index(self.code, name, self.offset * factor, *bounds)

    __radd__ = __add__
    __rmul__ = __mul__

    def clamped(self, last: "Index") -> "Index":
        """Return this index if it is from 0 to `last`, and else `last`."""
        name = self.code.intrinsic("umin", "i64", str(self), str(last))
        return replace(last, name=name, offset=0, least=0)


@dataclass(frozen=True)
class Vector:
    """A real number for each lane of a vector register. Arithmetic never mixes lanes."""

    code: Builder
    name: str

    @classmethod
    def of(cls, code: Builder, value: "Vector | float") -> "Vector":
        if isinstance(value, Vector):
            return value
        bits = struct.pack(">d", code.dtype.type(value)).hex()
        return cls(code, code.repeated(f"{code.scalar_type} 0x{bits}"))

    def __add__(self, other: "Vector | float") -> "Vector":
        return self._with(f"fadd {_FLAGS}", other)

    def __sub__(self, other: "Vector | float") -> "Vector":
        return self._with(f"fsub {_FLAGS}", other)

    def __mul__(self, other: "Vector | float") -> "Vector":
        return self._with(f"fmul {_FLAGS}", other)

    def __truediv__(self, other: "Vector | float") -> "Vector":
        return self._with("fdiv", other) if isinstance(other, Vector) else self * (1 / other)

    def __rtruediv__(self, other: float) -> "Vector":
        return Vector.of(self.code, other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> "Vector":
        return self._result(f"fneg {self.code.vector_type} {self.name}")

    def __abs__(self) -> "Vector":
        return self._function("fabs")

    def sqrt(self) -> "Vector":
        return self._function("sqrt")

    def floor(self) -> "Vector":
        return self._function("floor")

    def if_above(
        self, limit: "Vector | float", then: "Vector | float", otherwise: "Vector | float"
    ) -> "Vector":
        code = self.code
        is_above = f"<{code.lanes} x i1> {self._with('fcmp ogt', limit).name}"
        choices = (f"{code.vector_type} {Vector.of(code, x).name}" for x in (then, otherwise))
        return self._result(f"select {is_above}, {', '.join(choices)}")

    def maximum(self, other: "Vector | float") -> "Vector":
        return self.if_above(other, self, other)

    def minimum(self, other: "Vector") -> "Vector":
        return other.if_above(self, self, other)

    def log(self) -> "Vector":
        """Return the logarithm of a positive float32. LLVM's own takes a lane at a time."""
        code = self.code
        integers = f"<{code.lanes} x i32>"
        root_half, shift = (code.repeated(f"i32 {x}") for x in (_ROOT_HALF_BITS, _FRACTION_BITS))
        # Split it as 2^exponent * mantissa, with the mantissa within a factor of root 2 from 1.
        bits = code.pure(f"bitcast {code.vector_type} {self.name} to {integers}")
        centred = code.pure(f"sub {integers} {bits}, {root_half}")
        whole = code.pure(f"ashr {integers} {centred}, {shift}")
        power = code.pure(f"shl {integers} {whole}, {shift}")
        rest = code.pure(f"sub {integers} {bits}, {power}")
        exponent = self._result(f"sitofp {integers} {whole} to {code.vector_type}")
        mantissa = self._result(f"bitcast {integers} {rest} to {code.vector_type}")
        # The logarithm is 2 atanh(ratio), whose series soon falls below rounding.
        ratio = (mantissa - 1) / (mantissa + 1)
        series = Vector.of(code, 2 / 9)
        for odd in (7, 5, 3, 1):
            series = series * (ratio * ratio) + 2 / odd
        return exponent * math.log(2) + ratio * series

    def _with(self, operation: str, other: "Vector | float") -> "Vector":
        code = self.code
        return self._result(
            f"{operation} {code.vector_type} {self.name}, {Vector.of(code, other).name}"
        )

    def _function(self, name: str) -> "Vector":
        return Vector(self.code, self.code.intrinsic(name, self.code.vector_type, self.name))

    def _result(self, instruction: str) -> "Vector":
        return Vector(self.code, self.code.pure(instruction))


@dataclass(frozen=True)
class Complex:
    """A complex number for each lane."""

    real: Vector
    imag: Vector

    def __add__(self, other: "Complex") -> "Complex":
        return Complex(self.real + other.real, self.imag + other.imag)

    def __sub__(self, other: "Complex") -> "Complex":
        return Complex(self.real - other.real, self.imag - other.imag)

    def __mul__(self, other: "Complex") -> "Complex":
        real = self.real * other.real - self.imag * other.imag
        return Complex(real, self.real * other.imag + self.imag * other.real)

    def times_i(self) -> "Complex":
        return Complex(-self.imag, self.real)

    def conj(self) -> "Complex":
        return Complex(self.real, -self.imag)


def transposed(rows: list[Vector]) -> list[Vector]:
    """Exchange lanes and vectors, of which there are equally many, by interleaving their halves."""
    code = rows[0].code
    half = code.lanes // 2
    orders = [
        ", ".join(f"i32 {start + at}, i32 {start + at + code.lanes}" for at in range(half))
        for start in (0, half)
    ]

    def interleaved(first: Vector, second: Vector, order: str) -> Vector:
        pair = f"{code.vector_type} {first.name}, {code.vector_type} {second.name}"
        return Vector(code, code.pure(f"shufflevector {pair}, <{code.lanes} x i32> <{order}>"))

    for _ in range(half.bit_length()):
        rows = [interleaved(rows[at], rows[at + half], x) for at in range(half) for x in orders]
    return rows
