"""The FFT of every lane at once: decimation in frequency, two halvings to a pass."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from scenesig.compiled.code import Code
from scenesig.compiled.memory import ComplexMemory
from scenesig.compiled.values import Complex, Index


def fft(code: Code, size: int, read: Callable[[Index], Complex], out: ComplexMemory) -> None:
    """Leave the DFT of ``read(0..size-1)`` at the `places` of `out`; size is 4, 8, 16 and so on.

    What `read` computes joins the first pass, which asks for each quarter of its input apart.
    """
    root = code.factors(np.exp(-2j * np.pi * np.arange(size) / size))
    span = size
    while span >= 4:
        quarter = span // 4
        for offset in code.range(quarter):
            for start in code.range(0, size, span):
                legs = [start + offset + leg * quarter for leg in range(4)]
                a, b, c, d = map(read, legs)
                even = a + c
                odd = b + d
                straight = a - c
                turned = (b - d).times_i()
                results = {0: even + odd, 2: even - odd, 1: straight - turned, 3: straight + turned}
                for at, (power, result) in zip(legs, results.items(), strict=True):
                    twiddled = power > 0 and quarter > 1
                    out[at] = result * root[offset * (power * size // span)] if twiddled else result
        read = out.__getitem__
        span = quarter
    if span == 2:
        for at in code.range(0, size, 2):
            a = out[at]
            b = out[at + 1]
            out[at] = a + b
            out[at + 1] = a - b


def places(size: int) -> NDArray[np.int_]:
    """Return where `fft` leaves each frequency: at its index with the bits reversed."""
    return np.arange(size).reshape((2,) * (size.bit_length() - 1)).T.ravel()
