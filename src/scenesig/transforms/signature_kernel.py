"""The ridgelet signature as a compiled kernel, in three rounds of FFTs.

An image's second panel of angles is the first panel of its transpose, at the opposite slopes and
with each projection reversed, which the signature cannot tell. So one panel's code runs twice.
All three rounds share one array, `spectrum`, with a row for each frequency k = 0..n.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.compiled import Code, Complex, Index, Memory, across_images
from scenesig.compiled.fft import fft, places
from scenesig.compiled.memory import ComplexMemory
from scenesig.transforms.meyer import Level, meyer_levels
from scenesig.transforms.pseudo_polar import chirp_phases


class Grid(NamedTuple):
    """Where n x n pixels and the slopes lie: slope number s is ``(first + steps[s]) / (n / 2)``."""

    n: int
    centre: float
    first: float
    steps: NDArray[np.int_]  # an even number of them, as the last round takes pairs

    @classmethod
    def of_paper(cls, n: int, slope_step: int) -> "Grid":
        return cls(n, n / 2, -n / 2, np.r_[0 : n + 1 : slope_step, n])

    @classmethod
    def symmetric(cls, n: int, slope_step: int) -> "Grid":
        return cls(n, (n - 1) / 2, (slope_step - n) / 2, np.arange(0, n, slope_step))


def compiled_signature(images: NDArray[Any], slope_step: int) -> NDArray[Any]:
    """Return the signatures of (images, n, n) images, at every `slope_step`-th angle."""
    per_panel = images.shape[-1] // slope_step
    upright, transposed = across_images(_of_paper, images, slope_step).swapaxes(0, 1)
    return np.concatenate([upright[..., :per_panel], transposed[..., per_panel:0:-1]], axis=-1)


def _of_paper(code: Code, image: Memory, slope_step: int) -> Memory:
    return panels(code, Grid.of_paper(image.shape[0], slope_step), image)


def panels(code: Code, grid: Grid, image: Memory) -> Memory:
    """Return the mean absolute ridgelet coefficient, as [is transposed, scale, slope]."""
    levels = meyer_levels(grid.n)
    spectrum = code.complex_array(grid.n + 1, grid.n + 2)
    work = code.complex_array(2 * grid.n)
    means = code.array(2, len(levels), len(grid.steps))
    for turn in code.range(2):
        _down_the_rows(code, image, spectrum, work)
        _columns_to_slopes(code, grid, spectrum, work)
        for slope in code.range(0, len(grid.steps), 2):
            for scale, level in enumerate(levels):
                _wavelet_coefficients(code, level, spectrum, slope, work)
                means[turn, scale, slope], means[turn, scale, slope + 1] = code.sums(
                    len(level.matrix), lambda at: [abs(work[at].real), abs(work[at].imag)]
                )
        for y in code.range(grid.n):
            for x in code.range(y, grid.n):
                image[y, x], image[x, y] = image[x, y], image[y, x]
    return means


def _down_the_rows(code: Code, image: Memory, spectrum: ComplexMemory, work: ComplexMemory) -> None:
    """Take twice the DFT of each column, padded to 2n. Two real columns share a complex FFT."""
    n = image.shape[0]
    positive = code.indices(places(2 * n)[np.arange(n + 1)])
    negative = code.indices(places(2 * n)[-np.arange(n + 1)])

    def transform(column: Index) -> None:
        def two_columns(row: Index) -> Complex:
            if row.least >= n:
                return _zero(code)
            return Complex(image[row, column], image[row, column + 1])

        fft(code, 2 * n, two_columns, work)
        for k in code.range(n + 1):
            a = work[positive[k]]
            b = work[negative[k]].conj()
            spectrum[k, column] = a + b
            spectrum[k, column + 1] = (b - a).times_i()

    for column in code.range(0, n, 2):
        transform(column)


def _columns_to_slopes(
    code: Code, grid: Grid, spectrum: ComplexMemory, work: ComplexMemory
) -> None:
    """Make each row ``sum_v row[v] exp(2 pi i k l v / n^2)``, by Bluestein's convolution.

    Its 2n lags, from 1 - n to n, just serve n columns v and n + 1 slopes l.
    """
    n, centre, first, steps = grid
    half_turns = np.arange(n + 1)[:, None] * centre % (2 * n) / n
    centring = np.exp(1j * np.pi * half_turns) / 2  # which also undoes the "twice"
    lags = np.r_[: n + 1, 1 - n : 0] + first + centre
    before = code.factors(chirp_phases(n, np.arange(n) - centre) * centring)
    response = code.factors(np.fft.fft(chirp_phases(n, lags).conj(), norm="forward"))
    after = code.factors(chirp_phases(n, steps + first))
    # A second forward FFT is the inverse, read backwards.
    place = code.indices(places(2 * n))
    result = code.indices(places(2 * n)[-steps])
    convolved = code.complex_array(2 * n)

    def transform(k: Index) -> None:
        def chirped(v: Index) -> Complex:
            return _zero(code) if v.least >= n else spectrum[k, v] * before[k, v]

        fft(code, 2 * n, chirped, work)
        fft(code, 2 * n, lambda f: work[place[f]] * response[k, f], convolved)
        for slope in code.range(len(steps)):
            spectrum[k, slope] = convolved[result[slope]] * after[k, slope]

    for k in code.range(n + 1):
        transform(k)


def _wavelet_coefficients(
    code: Code, level: Level, spectrum: ComplexMemory, slope: Index, work: ComplexMemory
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
        work[at] = _zero(code)
    for k in code.range(len(band)):
        a = spectrum[k + level.start, slope] * weight[k]
        b = (spectrum[k + level.start, slope + 1] * weight[k]).times_i()
        work[positive[k]] += a + b
        work[negative[k]] += (a - b).conj()
    fft(code, shifts, work.__getitem__, work)


def _zero(code: Code) -> Complex:
    return Complex(code.vector(0), code.vector(0))
