"""Kernels as machine code, written for this processor when they are first needed.

A kernel is a Python function that runs once, on stand-ins. `values` and `memory` hold those, `code`
records what is done to them, and `machine` has LLVM compile the record. Most kernels are written
for one image, and `lanes` runs them on as many at once as a vector register has lanes.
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
