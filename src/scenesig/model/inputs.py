"""scikit-learn's `X`, `y`, `sample_weight` and `groups`, checked as its users expect."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scenesig.arrays import Doubles
from scenesig.descriptors.batch import Batch, ImageInfo
from scenesig.errors import InputError


def checked_features(estimator: Any, features: Any, *, is_fitting: bool) -> Batch:
    """Return a matrix of precomputed features as a batch. Fitting notes its width and names."""
    from sklearn.utils.validation import validate_data

    with _as_input_error():
        matrix = validate_data(
            estimator, features, reset=is_fitting, dtype="numeric", ensure_min_samples=is_fitting
        )
    if matrix.size and abs(matrix.astype(float, copy=False)).max() > np.finfo(np.float32).max:
        raise InputError("the features hold values too large for float32")
    images = [ImageInfo(f"row {row}") for row in range(len(matrix))]
    return Batch(images, np.ascontiguousarray(matrix, np.float32))


def checked_labels(y: ArrayLike | None, count: int) -> list[Any]:
    """Return a label for each of `count` images, as Python's own strings or numbers."""
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import assert_all_finite, column_or_1d

    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    values = np.asarray(y, object) if isinstance(y, list | tuple) else np.asarray(y)
    if any(x is None or str(x) in ("", "<NA>") or x != x for x in values.ravel().tolist()):
        raise InputError("some labels are missing (None, NaN or empty); leave those images out")
    with _as_input_error():
        labels = column_or_1d(np.asarray(y), warn=True)
        if len(labels) != count:
            raise ValueError(f"expected a label for each of {count} images, got {len(labels)}")
        if labels.dtype.kind == "f":
            assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
    listed: list[Any] = labels.tolist()
    return listed


def checked_weights(sample_weight: ArrayLike | None, count: int) -> Doubles | None:
    if sample_weight is None:
        return None
    with _as_input_error():
        weights = np.array(np.asarray(sample_weight), float)
    if weights.shape != (count,):
        raise InputError(
            f"expected a sample_weight for each of {count} images, got {weights.shape}"
        )
    if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError("each sample_weight must be finite and not negative, and not all zero")
    return weights


def checked_groups(groups: ArrayLike | None, count: int) -> list[Hashable] | None:
    if groups is None:
        return None
    values = np.asarray(groups)
    if values.shape != (count,):
        raise InputError(f"expected one of groups for each of {count} images, got {values.shape}")
    listed: list[Hashable] = values.tolist()
    return listed


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error
