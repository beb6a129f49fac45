"""The ridgelet signature in three rounds of FFTs, with a few images across the vector lanes.

Half of the lanes hold images and half their transposes. An image's second panel of angles is the
first panel of its transpose, at the opposite slopes and with each projection reversed, which the
signature cannot tell. So every lane does the same work, for the slopes -1..1 with both ends.

All three rounds share one array, `spectrum`, with a row of n + 2 places for each k = 0..n.
"""

import os
from functools import lru_cache, reduce
from operator import add
from threading import Lock
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.transforms.compiled.code import Code, Kernel, Memory
from scenesig.transforms.compiled.fft import fft, places
from scenesig.transforms.compiled.values import Index, Lanes
from scenesig.transforms.meyer import Level, meyer_levels
from scenesig.transforms.pseudo_polar import centring_phases, chirp_phases

# Threads wait for one compilation. So does a fork, or its child would inherit LLVM's lock held.
_COMPILING = Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_COMPILING.acquire,
        after_in_parent=_COMPILING.release,
        after_in_child=_COMPILING.release,
    )


def compiled_signature(images: NDArray[Any], slope_step: int) -> NDArray[Any]:
    """Return the signatures of (images, n, n) images, at every `slope_step`-th angle."""
    count, n, _ = images.shape
    dtype = images.dtype
    with _COMPILING:
        kernel = _kernel(n, slope_step, dtype)
    run, (pixels, means, *_) = kernel.bind()
    members = pixels.shape[-1] // 2
    per_panel = n // slope_step
    # The kernel reads [row, image, column], and writes [scale, slope, is transposed, image].
    rows = pixels.reshape(n, -1)[:, : members * n]
    inputs = rows.reshape(n, members, n, copy=False).swapaxes(0, 1)
    upright, transposed = means.reshape(-1, per_panel + 2, 2, members).transpose(2, 3, 0, 1)

    result = np.empty((count, upright.shape[1], 2 * per_panel), dtype)
    for at in range(0, count, members):
        group = images[at : at + members]
        out = result[at : at + members]
        inputs[: len(group)] = group
        inputs[len(group) :] = 0
        run()
        out[..., :per_panel] = upright[: len(group), :, :per_panel]
        out[..., per_panel:] = transposed[: len(group), :, per_panel:0:-1]
    return result


@lru_cache(maxsize=16)
def _kernel(n: int, slope_step: int, dtype: np.dtype[Any]) -> Kernel:
    # The last round takes slopes in pairs, so the last slope comes twice.
    slopes = np.r_[0 : n + 1 : slope_step, n]
    levels = meyer_levels(n)
    pairs = len(slopes) // 2
    # One `Lanes` has room for four pixels of each image. A spare one ends each row of pixels, or
    # a column would crowd into a few cache sets.
    pixel_room = n * (n // 4 + 1)
    mean_room = len(levels) * pairs
    spectrum_room = (n + 1) * (n + 2)
    code = Code(dtype, [pixel_room, mean_room, spectrum_room, 2 * n, 2 * n])
    pixels, means, spectrum, work, more_work = code.arguments
    _down_the_rows(code, n, pixels, spectrum, work)
    _columns_to_slopes(code, n, slopes, spectrum, work=work, more_work=more_work)
    for pair in code.range(pairs):
        for scale, level in enumerate(levels):
            _wavelet_coefficients(code, n, level, spectrum, slope=pair * 2, work=work)
            _sum_of_sizes(code, len(level.matrix), work, means, pair + scale * pairs)
    return code.compile()


def _down_the_rows(code: Code, n: int, pixels: Memory, spectrum: Memory, work: Memory) -> None:
    """Take twice the DFT of each column, padded to 2n. Two real columns share a complex FFT."""
    members = code.lanes // 2
    row_length = pixels.length // n * 2 * code.lanes
    k = np.arange(n + 1)
    positive = code.indices(places(2 * n)[k])
    negative = code.indices(places(2 * n)[-k])

    def in_each_lane(row: Index, column: Index) -> list[Index]:
        upright = row * row_length + column
        transposed = column * row_length + row
        return [at + member * n for at in (upright, transposed) for member in range(members)]

    def transform(column: Index) -> None:
        def two_columns(row: Index) -> Lanes:
            if row.least >= n:
                return code.zero
            return pixels.gather(in_each_lane(row, column), in_each_lane(row, column + 1))

        fft(code, 2 * n, two_columns, work)
        for k in code.range(n + 1):
            a = work[positive(k)]
            b = work[negative(k)].conj()
            at = k * (n + 2) + column
            spectrum[at] = a + b
            spectrum[at + 1] = (b - a).times_i()

    for column in code.range(0, n, 2):
        transform(column)


def _columns_to_slopes(
    code: Code,
    n: int,
    slopes: NDArray[np.int_],
    spectrum: Memory,
    *,
    work: Memory,
    more_work: Memory,
) -> None:
    """Make each row ``sum_v row[v] exp(2 pi i k l v / n^2)``, by Bluestein's convolution.

    Its 2n lags, from 1 - n to n, just serve n columns v and n + 1 slopes l.
    """
    centring = centring_phases(n) / 2  # which also undoes the "twice"
    lags = np.r_[: n + 1, 1 - n : 0]
    before = code.factors(chirp_phases(n, np.arange(n) - n // 2) * centring)
    response = code.factors(np.fft.fft(chirp_phases(n, lags).conj(), norm="forward"))
    after = code.factors(chirp_phases(n, slopes - n // 2))
    # A second forward FFT is the inverse, read backwards.
    place = code.indices(places(2 * n))
    result = code.indices(places(2 * n)[-slopes])

    def transform(k: Index) -> None:
        row = k * (n + 2)

        def chirped(v: Index) -> Lanes:
            return code.zero if v.least >= n else spectrum[row + v] * before(k * n + v)

        fft(code, 2 * n, chirped, work)
        fft(code, 2 * n, lambda f: work[place(f)] * response(k * (2 * n) + f), more_work)
        for at in code.range(len(slopes)):
            spectrum[row + at] = more_work[result(at)] * after(k * len(slopes) + at)

    for k in code.range(n + 1):
        transform(k)


def _wavelet_coefficients(
    code: Code, n: int, level: Level, spectrum: Memory, *, slope: Index, work: Memory
) -> None:
    """Leave a level's coefficients, over their number and in no useful order, in `work`.

    The real parts are those of one slope, and the imaginary parts those of the next. The level's
    rows are shifts of its first, so they are a DFT of its band, wrapped to the number of shifts.
    """
    shifts = len(level.matrix)
    band = np.arange(level.start, level.stop)
    weight = code.factors(level.matrix[0] / (2 * shifts))
    positive = code.indices(band % shifts)
    negative = code.indices(-band % shifts)
    for at in code.range(shifts):
        work[at] = code.zero
    for k in code.range(len(band)):
        at = (k + level.start) * (n + 2) + slope
        factor = weight(k)
        a = spectrum[at] * factor
        b = (spectrum[at + 1] * factor).times_i()
        work[positive(k)] += a + b
        work[negative(k)] += (a - b).conj()
    fft(code, shifts, work.__getitem__, work)


def _sum_of_sizes(code: Code, count: int, values: Memory, sums: Memory, at: Index) -> None:
    sums[at] = code.zero
    for start in code.range(0, count, 8):  # eight at a time, as each sum waits for the one before
        sums[at] += reduce(add, (values[start + i].absolute_parts() for i in range(8)))
