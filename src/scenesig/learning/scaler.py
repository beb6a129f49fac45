"""Block-wise standardisation, so that each block of features counts equally in a distance."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.blocks import Block, spans, symmetries
from scenesig.learning.scorer import stored

_LOG_FLOOR = 1e-2  # as a share of a feature's mean
_SPREAD_FLOOR = 1e-2  # as a share of the block's mean variance
LEAST_COLOURED = 0.25
_FARTHEST = 1e6  # keeps squares within float32


@dataclass(eq=False)
class Scaler:
    """Maps features to points whose mean squared distance over the examples is 1 in each block."""

    floor: Doubles = stored("features")  # if above 0, the feature becomes log(feature + floor)
    centre: Doubles = stored("features")
    scale: Doubles = stored("features")
    colour_gate: Integers = stored("features", dtype="int64")  # what is 0 if this is unknown; or -1
    unknown_square: Doubles = stored("features")  # what it then adds to a squared distance

    def transform(self, features: Floats) -> tuple[Floats, Floats]:
        """Return the points, and what the features that each image lacks add to its distances.

        A grey image's colours are missing values. They are imputed by the mean, and their variance
        is added to its squared distances, which gives the expected distance.
        """
        if self.floor.any():
            features = _compress(features, self.floor).astype(np.float32)
        with np.errstate(over="ignore"):
            points = features - self.centre.astype(np.float32)
            points *= self.scale.astype(np.float32)
        np.clip(points, -_FARTHEST, _FARTHEST, out=points)
        gated = np.flatnonzero(self.colour_gate >= 0)
        unknown = features[:, self.colour_gate[gated]] == 0
        points[:, gated] *= ~unknown
        return points, (unknown @ self.unknown_square[gated]).astype(np.float32)

    def weighted(self, weights: Doubles) -> "Scaler":
        """Return this scaler with each feature's squared differences multiplied by its weight."""
        scale = self.scale * np.sqrt(weights)
        squares = self.unknown_square * weights
        return Scaler(self.floor, self.centre, scale, self.colour_gate, squares)


def fit_scaler(features: Floats, weights: Doubles, blocks: Sequence[Block]) -> Scaler:
    """Fit on weighted examples.

    Features that a symmetry exchanges get the same treatment; otherwise a kernel averaged over
    the symmetries would not be positive definite.
    """
    orders = symmetries(blocks)
    width = features.shape[1]
    floor, centre, scale, squares = np.zeros((4, width))
    scaler = Scaler(floor, centre, scale, np.full(width, -1), squares)
    for block, span in zip(blocks, spans(blocks), strict=True):
        values = features[:, span]
        shares = weights
        orbit = orders[:, span] - span.start
        if block.needs_colour:
            coloured = values[:, 0] != 0
            if np.average(coloured, weights=weights) < LEAST_COLOURED:
                continue
            values = values[coloured]
            shares = weights[coloured]
            scaler.colour_gate[span] = span.start
        if block.magnitudes:
            floor[span] = _LOG_FLOOR * np.average(values, 0, shares)[orbit].mean(axis=0) + 1e-12
        compressed = _compress(values, floor[span])
        mean = np.average(compressed, 0, shares)
        variance = np.average((compressed - mean) ** 2, 0, shares)[orbit].mean(axis=0)
        variance[variance < (1e-6 * mean[orbit].max(axis=0)) ** 2] = 0  # rounding noise
        if not variance.any():
            continue
        centre[span] = mean[orbit].mean(axis=0)
        if block.one_unit:
            evening = (variance + _SPREAD_FLOOR * variance.mean()) ** -0.25
        else:
            evening = np.divide(1, np.sqrt(variance), out=np.zeros_like(mean), where=variance > 0)
        scale[span] = evening / np.sqrt(2 * variance @ evening**2)
        squares[span] = variance * scale[span] ** 2
    return scaler


def fit_usual_scaler(features: Floats, blocks: Sequence[Block]) -> Scaler:
    """Fit on equal rows, with each block at its usual weight."""
    weights = np.concatenate([np.full(len(block.features), block.weight) for block in blocks])
    return fit_scaler(features, np.ones(len(features)), blocks).weighted(weights)


def _compress(features: Floats, floor: Doubles) -> Doubles:
    values = features.astype(np.float64)
    if floor.any():
        np.log(values.clip(0) + floor, out=values, where=floor > 0)
    return values
