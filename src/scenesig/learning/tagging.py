"""Open-set metrics: the precision, recall and calibration of the tags in a collection."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles
from scenesig.learning.verdicts import Verdict

_BINS = 15


class Tagging(NamedTuple):
    """Shares from 0 to 1. Precision is 0 where no row is `ok`."""

    precision: float  # of the `ok` rows, those that are right
    recall: float  # of the taught categories' images, those that are `ok` and right
    missed: float  # of the same images, those that are `none`
    calibration_error: float

    @classmethod
    def of(
        cls, verdicts: Sequence[Verdict], truth: Sequence[Any], taught: Sequence[Any]
    ) -> "Tagging":
        """Compare each verdict with its image's true category."""
        is_right = np.array([x.label == label for x, label in zip(verdicts, truth, strict=True)])
        is_taught = np.isin(truth, taught)
        statuses = np.array([verdict.status for verdict in verdicts])
        is_ok = statuses == "ok"
        confidence = np.array([verdict.confidence for verdict in verdicts])
        return cls(
            precision=_share(is_right, is_ok),
            recall=_share(is_right & is_ok, is_taught),
            missed=_share(statuses == "none", is_taught),
            calibration_error=calibration_error(confidence, is_right),
        )


def calibration_error(confidence: Doubles, is_right: NDArray[np.bool_]) -> float:
    """Return the expected calibration error, over equal bins of confidence."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(abs(np.bincount(bins, confidence - is_right)).sum() / len(bins))


def _share(is_counted: NDArray[np.bool_], among: NDArray[np.bool_]) -> float:
    return float(is_counted[among].mean()) if among.any() else 0.0
