"""Active learning by uncertainty sampling (Lewis and Gale 1994), for one category at a time."""

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles, Floats
from scenesig.learning.solvers import LowRankRidge

EDGE = 0.7
"""The rough score at which an image is about as likely to be in the category as not."""

_RIDGE = 0.1
_ROUNDS = 2
_UNLABELLED_WEIGHT, _MEMBER_WEIGHT = 0.02, 0.1
_MEMBER, _OUTSIDER = 0.8, 0.5
_LEAST_MEDIAN = 0.02


class RoughModel:
    """Self-trained positive-unlabelled ridge regression on search embeddings.

    It is less accurate than the open-set model, but scores a whole collection at once. The median
    example scores 1.

    Attributes
    ----------
    held_out
        Each answered image's score by the fit without it.
    """

    def __init__(self, answered: Floats, is_yes: NDArray[np.bool_], sample: Floats) -> None:
        features = np.pad(np.vstack([answered, sample]), [(0, 0), (0, 1)], constant_values=1)
        count = len(answered)
        targets = np.pad(is_yes, (0, len(sample))).astype(float)
        weights = np.where(np.arange(len(features)) < count, 1, _UNLABELLED_WEIGHT)
        for _ in range(_ROUNDS):
            regression = LowRankRidge(features, weights, _RIDGE)
            coefficients = regression.coefficients(targets[:, None])[:, 0]
            scores = regression.held_out(targets[:, None])[:, 0]
            usual = scores[:count] if is_yes.sum() > 2 else features[:count] @ coefficients
            unit = max(float(np.median(usual[is_yes])), _LEAST_MEDIAN)
            scores /= unit
            targets[count:] = scores[count:] > _MEMBER
            kinds = [scores[count:] > _MEMBER, scores[count:] <= _OUTSIDER]
            weights[count:] = np.select(kinds, [_MEMBER_WEIGHT, _UNLABELLED_WEIGHT])
        self._coefficients = (coefficients / unit).astype(np.float32)
        self.held_out: Doubles = scores[:count]

    def scores(self, embeddings: Floats) -> Floats:
        scores: Floats = embeddings @ self._coefficients[:-1] + self._coefficients[-1]
        return scores
