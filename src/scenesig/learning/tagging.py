"""Open-set metrics: the precision, recall and calibration of the tags in a collection."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles
from scenesig.learning.verdicts import Verdict

_BINS = 15


class Tagging(NamedTuple):
    """Shares from 0 to 1. Precision is 0 where no tag is `ok`."""

    precision: float  # of the `ok` tags, those that are right
    recall: float  # of the true tags of the taught categories, those that are `ok`
    missed: float  # of the same tags, those that are not even `unsure`
    calibration_error: float  # of each image's best label

    @classmethod
    def of(
        cls, verdicts: Sequence[Verdict], truth: Sequence[Collection[Any]], taught: Sequence[Any]
    ) -> "Tagging":
        """Compare each verdict with its image's true tags, counting pairs of image and tag."""
        is_true = _pairs(truth, taught)
        is_ok = _pairs([verdict.tags() for verdict in verdicts], taught)
        is_offered = _pairs([[x.label for x in verdict.each()] for verdict in verdicts], taught)
        judged = [(x, tags) for x, tags in zip(verdicts, truth, strict=True) if x.label in taught]
        confidence = np.array([verdict.confidence for verdict, _ in judged])
        is_right = np.array([verdict.label in tags for verdict, tags in judged])
        return cls(
            precision=_share(is_true, is_ok),
            recall=_share(is_ok, is_true),
            missed=_share(~is_offered, is_true),
            calibration_error=calibration_error(confidence, is_right) if judged else 0.0,
        )


def calibration_error(confidence: Doubles, is_right: NDArray[np.bool_]) -> float:
    """Return the expected calibration error, over equal bins of confidence."""
    bins = np.minimum(confidence * _BINS, _BINS - 1).astype(int)
    return float(abs(np.bincount(bins, confidence - is_right)).sum() / len(bins))


def _pairs(tags: Sequence[Collection[Any]], taught: Sequence[Any]) -> NDArray[np.bool_]:
    return np.array([[name in own for name in taught] for own in tags])


def _share(is_counted: NDArray[np.bool_], among: NDArray[np.bool_]) -> float:
    return float(is_counted[among].mean()) if among.any() else 0.0
