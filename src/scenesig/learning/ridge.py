"""The default classifier: one-against-all kernel ridge regression on Nyström features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.blocks import Block
from scenesig.learning.confidence import fit_temperature
from scenesig.learning.kernel import LAYOUTS, Centres, Points
from scenesig.learning.scaler import Scaler, fit_scaler
from scenesig.learning.scorer import Scorer, Scores, stored
from scenesig.learning.solvers import LowRankRidge, nystrom_features
from scenesig.learning.splits import even_sample
from scenesig.learning.training_set import TrainingSet
from scenesig.learning.tuning import Settings, targets, tune
from scenesig.runtime.batching import slices

MOST_CENTRES = 3000
"""Up to this many examples, all are Nyström centres and the fit is exact."""

_MOST_FOR_TUNING = 640
_JITTER = 1e-4  # well above the rounding of a float32 kernel
_ROWS = 1024


@dataclass(eq=False)
class KernelRidge(Scaler, Scorer):
    """Scores are sums over stored examples of a kernel averaged over `orders`."""

    kind = "kernel-ridge"

    orders: Integers = stored("symmetries", "features", dtype="int64")
    points: Floats = stored("examples", "features", dtype="float32")
    colour_penalty: Floats = stored("examples", dtype="float32")
    coefficients: Doubles = stored("examples", "categories")
    intercepts: Doubles = stored("categories")

    def examples(self) -> Points:
        return self.points, self.colour_penalty

    def symmetries(self) -> Integers:
        return self.orders

    @cached_property
    def _centres(self) -> Centres:
        return Centres(self.examples(), self.orders)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.layout()}

    def score_points(self, points: Points) -> Scores:
        kernel, distances = self._centres.kernel_and_distances(points)
        return Scores(kernel @ self.coefficients + self.intercepts, distances.min(axis=1))

    def is_consistent(self, sizes: dict[str, int]) -> bool:
        are_orders = (np.sort(self.orders) == np.arange(sizes["features"])).all()
        is_gate_inside = self.colour_gate.max() < len(self.scale)
        is_usable = bool(are_orders and len(self.orders) in LAYOUTS and is_gate_inside)
        return is_usable and super().is_consistent(sizes)


def fit_ridge(examples: TrainingSet, blocks: Sequence[Block]) -> tuple[Scorer, Scores]:
    """Return the tuned scorer, and each example's scores by the scorer fitted without its group."""
    kept = even_sample(examples.categories, MOST_CENTRES)
    centres = examples.subset(kept)
    scaler = fit_scaler(centres.features, centres.fair_weights(), blocks)
    most = max(_MOST_FOR_TUNING, 3 * (int(examples.categories.max()) + 1))
    settings = tune(examples.subset(even_sample(examples.categories, most)), scaler, blocks)
    scaler = scaler.weighted(settings.weights)
    scaled = scaler.transform(centres.features)

    kernel, nearest = _kernel_to_centres(examples, centres, scaler, scaled, settings)
    features, basis = nystrom_features(kernel, kernel[kept], _JITTER)
    regression = LowRankRidge(features, examples.fair_weights(), settings.ridge)
    left_out = regression.held_out(targets(examples), examples.shared_groups())
    intercepts = fit_temperature(left_out, examples).offsets
    scorer = KernelRidge(
        **vars(scaler),
        labels=centres.categories,
        orders=settings.orders,
        points=scaled[0],
        colour_penalty=scaled[1],
        coefficients=basis @ regression.coefficients(targets(examples)),
        intercepts=intercepts,
    )
    return scorer, Scores(left_out + intercepts, nearest)


def _kernel_to_centres(
    examples: TrainingSet, centres: TrainingSet, scaler: Scaler, scaled: Points, settings: Settings
) -> tuple[Floats, Doubles]:
    """Return the kernel, and each example's distance to the nearest centre of another group."""
    kernel = np.empty((len(examples.groups), len(centres.groups)), np.float32)
    nearest = np.empty(len(kernel))
    compared = Centres(scaled, settings.orders)
    for rows in slices(len(kernel), _ROWS):
        points = scaler.transform(examples.features[rows])
        kernel[rows], distances = compared.kernel_and_distances(points)
        others = examples.groups[rows, None] != centres.groups
        nearest[rows] = distances.min(axis=1, where=others, initial=distances.max())
    return kernel, nearest
