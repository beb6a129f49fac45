"""A tracing JIT compiler for SIMD kernels, which are compiled for this processor on first use.

A kernel is a Python function that is traced once with symbolic values, to emit LLVM IR. `values`
and `memory` hold those values, `code` the loops and `ir` the instructions; `machine` compiles
them. Most kernels are written for one image, and `lanes` runs them on one image a SIMD lane.
"""

from scenesig.compiled.code import Code
from scenesig.compiled.lanes import across_images
from scenesig.compiled.machine import can_compile, kernel_for
from scenesig.compiled.memory import Memory
from scenesig.compiled.values import Complex, Index, Vector

__all__ = [
    "Code",
    "Complex",
    "Index",
    "Memory",
    "Vector",
    "across_images",
    "can_compile",
    "kernel_for",
]
