"""The ridgelet signature as machine code, written for this processor when it is first needed.

`signature` and `fft` hold the mathematics. `values` and `code` turn it into instructions for LLVM.
"""

from functools import cache


@cache
def can_compile() -> bool:
    """Some platforms have no llvmlite or an old one, and hardened systems forbid new code."""
    try:
        from llvmlite.binding import check_jit_execution, llvm_version_info

        check_jit_execution()
    except (ImportError, OSError):
        return False
    return bool(llvm_version_info >= (20,))  # which came with llvmlite 0.45
