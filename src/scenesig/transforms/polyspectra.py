"""The bispectrum, the trispectrum, and the coupling of phases that they measure."""

import numpy as np
from array_api_compat import device
from numpy.typing import ArrayLike

from scenesig.transforms.arrays import Array, array_namespace, as_real, fft_for, in_batches
from scenesig.transforms.structure import clean_spectrum

MAX_VALUES = 2**24


def bispectrum(
    images: Array, /, first: ArrayLike | None = None, second: ArrayLike | None = None
) -> Array:
    """Return ``F(a) F(b) conj(F(a + b))``, where F is the DFT of each (..., rows, columns) image.

    Parameters
    ----------
    first, second : integer arrays of shape (..., 2), optional
        The (row, column) frequencies a and b, broadcast against each other. Without them, the
        result has the shape (..., rows, columns, rows, columns), for images up to 64 x 64.
    """
    return _polyspectrum(images, [first, second])


def trispectrum(
    images: Array,
    /,
    first: ArrayLike | None = None,
    second: ArrayLike | None = None,
    third: ArrayLike | None = None,
) -> Array:
    """Return ``F(a) F(b) F(c) conj(F(a + b + c))``; as `bispectrum`, in full up to 16 x 16."""
    return _polyspectrum(images, [first, second, third])


def phase_coupling(images: Array, /) -> Array:
    """Average the unit vectors of the biphase, and of the triphase, over all splits of a frequency.

    Unlike TOSS and FOSS, which add wrapped angles, this does not change under circular shifts.
    With ``U = F / |F|`` and p its inverse DFT, the two are ``DFT(p^2) conj(U)`` and
    ``DFT(p^3) conj(U)``.

    Returns
    -------
    complex array of shape (..., 2, rows, columns // 2 + 1)
        Third order, then fourth, in the layout of a real FFT.
    """
    images = as_real(images)
    xp = array_namespace(images)
    fft = fft_for(images)
    shape = tuple(images.shape[-2:])

    def kernel(batch: Array) -> Array:
        real, imaginary = (x[..., : shape[1] // 2 + 1] for x in clean_spectrum(batch))
        modulus = xp.sqrt(real * real + imaginary * imaginary)
        modulus = xp.where(modulus == 0, 1.0, modulus)
        dtype = xp.complex64 if batch.dtype == xp.float32 else xp.complex128
        unit = xp.astype(real / modulus, dtype) + 1j * xp.astype(imaginary / modulus, dtype)
        picture = fft.irfftn(unit, s=shape, axes=(-2, -1))
        powers = xp.stack([picture * picture, picture * picture * picture], axis=1)
        return fft.rfftn(powers, axes=(-2, -1)) * xp.conj(unit)[:, None, ...]

    return in_batches(kernel, images)


def _polyspectrum(images: Array, frequencies: list[ArrayLike | None]) -> Array:
    images = as_real(images)
    xp = array_namespace(images)
    *leading, rows, columns = images.shape
    if all(frequency is None for frequency in frequencies):
        if (rows * columns) ** len(frequencies) > MAX_VALUES:
            raise ValueError(
                f"all of it would be {(rows * columns) ** len(frequencies):,} values for each "
                f"image, and the limit is {MAX_VALUES:,}; choose frequencies"
            )
        grid = np.moveaxis(np.indices((rows, columns)), 0, -1)
        later_axes = range(2 * len(frequencies) - 2, -1, -2)
        chosen = [grid.reshape(rows, columns, *[1] * count, 2) for count in later_axes]
    else:
        chosen = [np.asarray(frequency) for frequency in frequencies]
        if any(pairs.dtype.kind not in "iu" or pairs.shape[-1:] != (2,) for pairs in chosen):
            raise ValueError(f"expected {len(chosen)} integer arrays of shape (..., 2), or none")

    spectrum = xp.reshape(fft_for(images).fftn(images, axes=(-2, -1)), (*leading, rows * columns))
    ndim = max(pairs.ndim for pairs in chosen) - 1

    def at(m: Array, n: Array) -> Array:
        index = np.array(m % rows * columns + n % columns, np.int64, ndmin=ndim)
        values = xp.take(spectrum, xp.asarray(index.ravel(), device=device(images)), axis=-1)
        return xp.reshape(values, (*leading, *index.shape))

    down, along = ([pairs[..., axis].astype(np.int64) for pairs in chosen] for axis in (0, 1))
    product = xp.conj(at(sum(down), sum(along)))
    for m, n in zip(down, along, strict=True):
        product = product * at(m, n)
    return product
