"""Weighted ridge regression, exact or of low rank, with leave-one-out scores in closed form.

The closed form is Allen's PRESS identity; see Rifkin and Lippert, "Notes on regularized least
squares" (2007). Leaving out a group takes its block of the hat matrix in place of one leverage.
"""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles, Integers
from scenesig.runtime.batching import slices
from scenesig.runtime.process_state import one_blas_thread

Matrix: TypeAlias = NDArray[Any]  # float32 or float64

_ROWS = 1024  # that are held in double precision at once


class ExactRidge:
    """Kernel ridge regression in the dual, at the precision of its (rows, rows) `kernel`.

    A row's entry in `ridges` is the regularisation over its weight.
    """

    def __init__(self, kernel: Matrix, ridges: Doubles | float) -> None:
        self._root = _inverse_root(kernel, ridges)

    def coefficients(self, targets: Matrix) -> Matrix:
        return np.asarray(self._root @ (self._root.T @ targets))

    def held_out(self, targets: Matrix, groups: Iterable[Integers] = ()) -> Matrix:
        """Return each row's scores by the fit without it, or without its one of `groups`."""
        coefficients = self.coefficients(targets)
        residuals = coefficients / np.einsum("ij,ij->i", self._root, self._root)[:, None]
        for rows in groups:
            block = self._root[rows]
            residuals[rows] = np.linalg.solve(block @ block.T, coefficients[rows])
        return np.asarray(targets - residuals)

    def explained_variance(self, kernel: Matrix) -> Matrix:
        """Return the fall in a Gaussian process's variance at points with this kernel."""
        projected = kernel @ self._root
        return np.asarray(np.vecdot(projected, projected))


class LowRankRidge:
    """Ridge regression in the primal, on (rows, rank) `features` such as `nystrom_features`.

    It works at the precision of the `weights`.
    """

    def __init__(self, features: Matrix, weights: Matrix, ridge: float) -> None:
        self._features = features
        self._weights = weights
        normal = np.zeros(
            (features.shape[1], features.shape[1]), np.result_type(weights, np.float32)
        )
        for rows in slices(len(features), _ROWS):
            weighted = np.sqrt(weights[rows, None]) * features[rows]
            normal += weighted.T @ weighted
        self._root = _inverse_root(normal, ridge)

    def coefficients(self, targets: Matrix) -> Doubles:
        """Return (rank, targets). `targets` may leave out the last rows, whose targets are 0."""
        moments = sum(
            self._features[rows].T @ (self._weights[rows, None] * targets[rows])
            for rows in _chunks(len(targets))
        )
        return np.asarray(self._root @ (self._root.T @ moments))

    def held_out(self, targets: Matrix, groups: Iterable[Integers] = ()) -> Doubles:
        """Return the scores of `targets`' rows by the fit without each, or without its group."""
        coefficients = self.coefficients(targets)
        residuals = np.empty(targets.shape)
        for rows in _chunks(len(targets)):
            whitened = self._features[rows] @ self._root
            leverage = self._weights[rows] * np.vecdot(whitened, whitened)
            in_sample = targets[rows] - self._features[rows] @ coefficients
            residuals[rows] = in_sample / (1 - leverage[:, None])
        for group in groups:
            whitened = self._features[group] @ self._root
            hat = whitened @ whitened.T * self._weights[group]
            in_sample = targets[group] - self._features[group] @ coefficients
            residuals[group] = np.linalg.solve(np.eye(len(group)) - hat, in_sample)
        return np.asarray(targets - residuals)


def nystrom_features(kernel: Matrix, of_centres: Matrix, jitter: float) -> tuple[Matrix, Doubles]:
    """Overwrite a (rows, centres) kernel with its Nyström features (Williams and Seeger 2001).

    The second result turns coefficients of those features into coefficients of the centres.
    """
    basis = _inverse_root(of_centres.astype(float), jitter)
    for rows in slices(len(kernel), _ROWS):
        kernel[rows] = kernel[rows] @ basis
    return kernel, basis


def _chunks(count: int) -> Iterator[slice]:
    return (slice(rows.start, min(rows.stop, count)) for rows in slices(count, _ROWS))


def _inverse_root(matrix: Matrix, diagonal: Doubles | float) -> Matrix:
    """Return R such that ``R @ R.T`` inverts `matrix` plus `diagonal`, from its Cholesky factor."""
    from scipy.linalg import get_lapack_funcs

    factorise, invert = get_lapack_funcs(["potrf", "trtri"], [matrix])
    # A kernel that was computed in float32 can fall short of positive definite.
    for jitter in (0, 1e-4, 1e-3, 1e-2):
        system = matrix.copy()
        system[np.diag_indices_from(system)] += diagonal + jitter
        with one_blas_thread:  # after the import, so that SciPy's own BLAS is held too
            # It is symmetric, and transposed it has the order in which LAPACK works in place.
            factor, failed_at = factorise(system.T, overwrite_a=True)
            if not failed_at:
                return np.asarray(invert(factor, overwrite_c=True)[0])
    raise np.linalg.LinAlgError("the kernel is not positive definite")
