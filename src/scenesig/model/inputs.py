"""scikit-learn's `X`, `y`, `sample_weight` and `groups`, checked as its users expect."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from scenesig.arrays import Doubles
from scenesig.descriptors.batch import Batch
from scenesig.errors import InputError
from scenesig.images.sources import ImageInfo


def checked_features(features: Any, *, may_be_empty: bool) -> Batch:
    """Return a matrix of precomputed features as a batch."""
    from sklearn.utils.validation import check_array

    with _as_input_error():
        least = 0 if may_be_empty else 1
        matrix = check_array(_plain(features), ensure_min_samples=least, input_name="X")
    if matrix.size and abs(matrix.astype(float, copy=False)).max() > np.finfo(np.float32).max:
        raise InputError("the features hold values too large for float32")
    images = [ImageInfo(f"row {row}") for row in range(len(matrix))]
    return Batch(images, np.ascontiguousarray(matrix, np.float32))


def match_columns(estimator: Any, features: Any, *, is_fitting: bool) -> None:
    """Note the number and the names of a matrix's columns, or compare them with those noted."""
    from sklearn.utils.validation import validate_data

    with _as_input_error():
        validate_data(estimator, _plain(features), reset=is_fitting, skip_check_array=True)


def checked_labels(y: ArrayLike | None, count: int) -> list[Any]:
    """Return a label for each of `count` images, as Python's own strings or numbers."""
    from sklearn.utils.validation import column_or_1d

    if y is None:
        raise InputError("fit requires y to be passed, but the target y is None")
    values = np.asarray(y, object)  # a NaN among strings would otherwise become "nan"
    if any(x is None or str(x) in ("", "<NA>") or x != x for x in values.ravel().tolist()):
        raise InputError("some labels are missing (None, NaN or empty); leave those images out")
    with _as_input_error():
        column_or_1d(values, warn=True)
    labels: list[Any] = np.asarray(y).ravel().tolist()
    if len(labels) != count:
        raise InputError(f"expected a label for each of {count} images, got {len(labels)}")
    if any(isinstance(label, float) and not label.is_integer() for label in labels):
        raise InputError(
            "labels must be strings or whole numbers; these are continuous or infinite"
        )
    return labels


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


def _plain(features: Any) -> Any:
    """Drop a form that scikit-learn would refuse, although its numbers are usable."""
    columns = list(getattr(features, "columns", ()))
    has_usable_names = len({name for name in columns if isinstance(name, str)}) == len(columns)
    return (
        features
        if has_usable_names and not isinstance(features, np.matrix)
        else np.asarray(features)
    )


@contextmanager
def _as_input_error() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(str(error)) from error
