"""Pictures from phase alone, and from the structure statistics."""

from functools import partial
from typing import Literal

import numpy as np
from array_api_compat import device

from scenesig.transforms.arrays import Array, array_namespace, as_real, fft_for, in_batches
from scenesig.transforms.structure import by_quadrant, centred_phase, foss, split_counts, toss

_STATISTICS = {"toss": (toss, 3), "foss": (foss, 4)}


def reconstruct(
    images: Array,
    /,
    source: Literal["phase", "toss", "foss"] = "phase",
    *,
    method: Literal["direct", "recursive"] = "direct",
) -> Array:
    """Rebuild (..., rows, columns) images from unit magnitudes and a phase.

    Parameters
    ----------
    source
        What is kept of each image: its Fourier phase, its TOSS or its FOSS.
    method
        "direct" uses the statistic itself as the phase, as the paper's text says. "recursive"
        solves for the phase that gave the statistic, which restores the phase-only image up to a
        circular shift.
    """
    images = as_real(images)
    if source not in ("phase", *_STATISTICS) or method not in ("direct", "recursive"):
        raise ValueError(
            "expected a source of phase, toss or foss and a method of direct or recursive, "
            f"got {source!r} and {method!r}"
        )
    xp = array_namespace(images)
    rows, columns = images.shape[-2:]

    def kernel(batch: Array) -> Array:
        if source == "phase":
            phase = centred_phase(batch)
        else:
            statistic, order = _STATISTICS[source]
            phase = statistic(xp.astype(batch, xp.float64), centred=True)
            if method == "recursive":
                phase = by_quadrant(partial(_solve_for_phase, order=order), phase)
        fft = fft_for(phase)
        spectrum = xp.exp(-1j * xp.astype(phase[:, :rows, :columns], xp.complex128))
        picture = fft.ifftn(fft.ifftshift(spectrum, axes=(-2, -1)), axes=(-2, -1))
        return xp.astype(xp.real(picture), batch.dtype)

    return in_batches(kernel, images)


def _solve_for_phase(surface: Array, order: int) -> Array:
    """Undo the closed form of one quadrant, a row at a time.

    The statistics do not depend on the phases at (0, 1) and (1, 0), which only shift the image;
    these are set to 0.
    """
    xp = array_namespace(surface)
    rows, columns = surface.shape[-2:]
    down, along = (np.linalg.matrix_power(np.tri(size), order - 2) for size in (rows, columns))
    row_counts = split_counts(rows, order)
    column_counts = split_counts(columns, order)
    place = device(surface)
    phase = xp.zeros(surface.shape, dtype=surface.dtype, device=place)
    for m in range(rows):
        earlier = xp.asarray(down[m], device=place) @ phase @ xp.asarray(along.T, device=place)
        system = (order - 1) * along - row_counts[m] * np.diag(column_counts)
        free = system.diagonal() == 0
        system[free] = np.eye(columns)[free]
        solver = xp.asarray(np.linalg.inv(system).T * ~free[:, None], device=place)
        phase[:, m, :] = (surface[:, m, :] - (order - 1) * earlier) @ solver
    return phase
