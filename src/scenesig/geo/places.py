"""Buffered spatial cross-validation (Roberts and others 2017), against spatial autocorrelation."""

from typing import NamedTuple

import numpy as np

from scenesig.arrays import Integers
from scenesig.learning.splits import Split


class PlaceAccuracy(NamedTuple):
    """Balanced accuracy, and its standard error over places."""

    mean: float
    error: float
    untested: list[str]  # categories without two places that lie far enough apart

    @classmethod
    def of(
        cls, predicted: Integers, truth: Integers, places: Integers, names: list[str]
    ) -> "PlaceAccuracy | None":
        """`predicted` is -1 where there was no test. Nothing can be told from one category."""
        recalls, variances = {}, []
        for category in np.unique(truth[predicted >= 0]).tolist():
            rows = (truth == category) & (predicted >= 0)
            is_right = predicted[rows] == category
            recalls[category] = is_right.mean()
            residuals = np.bincount(places[rows], is_right - is_right.mean())
            count = len(np.unique(places[rows]))
            variances.append(residuals @ residuals / rows.sum() ** 2 * count / max(1, count - 1))
        if len(recalls) < 2:
            return None
        untested = [name for number, name in enumerate(names) if number not in recalls]
        error = float(np.sqrt(sum(variances)) / len(recalls))
        return cls(float(np.mean(list(recalls.values()))), error, untested)

    def __str__(self) -> str:
        return f"{self.mean:.1%} ± {100 * self.error:.1f}"


def buffered_splits(
    positions: Integers, places: Integers, categories: Integers, buffer: float, most: int
) -> list[Split]:
    """Test each place, or cluster of places, and train on what is `buffer` or more away from it.

    A row is not tested if that leaves nothing of its category, or no other category.
    """
    from scipy.cluster.vq import kmeans2
    from scipy.spatial import KDTree

    folds = np.unique(places, return_inverse=True)[1]
    if folds.max() >= most:
        sums = np.column_stack([np.bincount(folds, axis) for axis in positions.T])
        centres = sums / np.bincount(folds)[:, None]
        distinct = np.random.default_rng(0).permutation(np.unique(centres, axis=0))[:most]
        folds = kmeans2(centres, distinct, iter=1, minit="matrix")[1][folds]
    splits = []
    for fold in np.unique(folds):
        distances = KDTree(positions[folds == fold]).query(positions, p=np.inf)[0]
        train = np.flatnonzero(distances >= buffer)
        test = np.flatnonzero((folds == fold) & np.isin(categories, categories[train]))
        if len(test) and len(np.unique(categories[train])) > 1:
            splits.append((train, test))
    return splits
