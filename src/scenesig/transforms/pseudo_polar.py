"""The pseudo-polar FFT and the slant stack of Averbuch, Coifman, Donoho, Israeli and Waldén."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.transforms.arrays import (
    Array,
    array_namespace,
    as_real,
    dyadic_side,
    fft_for,
    in_batches,
    tables,
)


def pseudo_polar_fft(images: Array, /) -> Array:
    """Sample each image's Fourier transform along 2n lines through the origin.

    Parameters
    ----------
    images : array of shape (..., n, n)
        Real images; n is a power of two, at least 8.

    Returns
    -------
    complex array of shape (..., 2n, 2n)
        Indexed ``[angle, k + n]`` for frequencies ``k = -n..n-1``. Angle n/2 responds to
        horizontal lines and 3n/2 to vertical ones. Slopes are evenly spaced; angles are not.
    """
    images = as_real(images)
    n = dyadic_side(images)
    xp = array_namespace(images)

    def kernel(batch: Array) -> Array:
        half = xp.matrix_transpose(half_spectrum(batch))
        return xp.concat([xp.conj(xp.flip(half[..., 1:], axis=-1)), half[..., :n]], axis=-1)

    return in_batches(kernel, images)


def slant_stack(images: Array, /) -> Array:
    """Sum each image along lines: its discrete Radon transform.

    Parameters
    ----------
    images : array of shape (..., n, n)
        Real images; n is a power of two, at least 8.

    Returns
    -------
    array of shape (..., 2n, 2n)
        Indexed ``[t + n, angle]`` for offsets ``t = -n..n-1`` in pixels from the centre, with
        the angles of `pseudo_polar_fft`.
    """
    images = as_real(images)
    n = dyadic_side(images)
    fft = fft_for(images)

    def kernel(batch: Array) -> Array:
        return fft.fftshift(fft.irfft(half_spectrum(batch), n=2 * n, axis=-2), axes=(-2,))

    return in_batches(kernel, images)


def line_angles(n: int) -> NDArray[np.float64]:
    """Return the direction of the lines that each of the 2n angles sums along.

    In degrees, clockwise from horizontal as an image is displayed, rising from -45 towards 135.
    """
    panel = np.degrees(np.arctan(np.arange(-n // 2, n // 2) * 2 / n))
    return np.concatenate([panel, panel + 90])


def half_spectrum(batch: Array) -> Array:
    """Return the pseudo-polar FFT of real (batch, n, n) images as [batch, k = 0..n, angle]."""
    xp = array_namespace(batch)
    fft = fft_for(batch)
    n = batch.shape[-1]
    across = fft.rfft(batch, n=2 * n, axis=-2)
    down = xp.conj(fft.rfft(xp.matrix_transpose(batch), n=2 * n, axis=-2))
    centring = tables(batch, centring_phases, n)
    return xp.concat(
        [_chirp_transform(across * centring), _chirp_transform(down * xp.conj(centring))], axis=-1
    )


def half_spectrum_adjoint(spectrum: Array) -> Array:
    """Apply the transpose of `half_spectrum`, taken as a map between real vector spaces."""
    xp = array_namespace(spectrum)
    fft = fft_for(spectrum)
    n = spectrum.shape[-1] // 2
    centring = tables(spectrum, centring_phases, n)
    across = _chirp_transform(xp.conj(spectrum[..., :n])) * centring
    down = xp.conj(_chirp_transform(xp.conj(spectrum[..., n:]))) * centring
    across, down = (xp.real(fft.fft(x, n=2 * n, axis=-2))[..., :n, :] for x in (across, down))
    return across + xp.matrix_transpose(down)


def _chirp_transform(rows: Array) -> Array:
    """Return ``sum_v rows[k, v] exp(2 pi i k l v / n^2)`` for each k and l, by Bluestein's FFTs."""
    fft = fft_for(rows)
    n = rows.shape[-1]
    chirp, response = tables(rows, _chirps, n)
    spectrum = fft.fft(rows * chirp, n=2 * n, axis=-1)
    spectrum *= response
    return fft.ifft(spectrum, axis=-1)[..., :n] * chirp


def centring_phases(n: int) -> NDArray[np.complex128]:
    """Return the phases that move the origin from the first pixel to pixel n/2."""
    return np.resize(np.array([1, 1j, -1, -1j]), (n + 1, 1))


def chirp_phases(n: int, positions: NDArray[Any]) -> NDArray[np.complex128]:
    """Return ``exp(pi i k x^2 / n^2)`` as [k = 0..n, position x]."""
    # Reduced exactly: the phase reaches n half-turns, which would cost digits.
    half_turns = np.outer(np.arange(n + 1), positions**2) % (2 * n * n)
    return np.asarray(np.exp(1j * np.pi / n**2 * half_turns))


def _chirps(n: int) -> tuple[NDArray[np.complex128], NDArray[np.complex128]]:
    lags = np.fft.ifftshift(np.arange(-n, n))
    response = np.fft.fft(chirp_phases(n, lags).conj(), axis=-1)
    return chirp_phases(n, np.arange(-n // 2, n // 2)), response
