"""The ridgelet signature as machine code, written for this processor when it is first needed.

`signature` and `fft` hold the mathematics. `values` and `code` turn it into instructions for LLVM.
"""

from functools import cache


@cache
def can_compile() -> bool:
    """Some platforms have no llvmlite, and some hardened systems forbid new machine code."""
    try:
        from llvmlite.binding import check_jit_execution

        check_jit_execution()
    except (ImportError, OSError):
        return False
    return True
