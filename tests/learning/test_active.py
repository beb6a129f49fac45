"""Rough scores for choosing questions, and the intervals of a measurement."""

import numpy as np
import pytest
from scipy.stats import binomtest, hypergeom

from scenesig.learning.active import RoughModel
from scenesig.learning.components import unit_length
from scenesig.learning.intervals import Tally, estimate_exactly, estimate_share


def test_rough_scores_equal_literal_regressions():
    rng = np.random.default_rng(0)
    points = unit_length(rng.normal(size=(60, 5)) + 2 * np.eye(5)[np.arange(60) % 3])
    is_yes = np.arange(12) % 3 == 0
    features = np.column_stack([points, np.ones(60)])
    targets, weights = np.pad(is_yes, (0, 48)) * 1.0, np.repeat([1, 0.02], [12, 48])

    def fitted(weights):
        normal = features.T * weights @ features + 0.1 * np.eye(6)
        return np.linalg.solve(normal, features.T @ (weights * targets))

    for _ in range(2):
        held_out = np.array(
            [features[x] @ fitted(weights * (np.arange(60) != x)) for x in range(60)]
        )
        unit = np.median(held_out[:12][is_yes])
        expected, scores = features @ fitted(weights) / unit, held_out / unit
        targets[12:] = scores[12:] > 0.8
        weights[12:] = np.where(scores > 0.8, 0.1, 0.02 * (scores <= 0.5))[12:]
    model = RoughModel(points[:12], is_yes, points[12:])
    np.testing.assert_allclose(model.scores(points), expected, atol=1e-4)
    np.testing.assert_allclose(model.held_out, scores[:12], atol=1e-4)


@pytest.mark.parametrize(("population", "drawn"), [(5, 5), (7, 3), (40, 24), (500, 24)])
def test_an_exact_interval_covers_the_truth_with_possible_shares(population, drawn):
    found = [estimate_exactly(Tally(population, drawn, right)) for right in range(drawn + 1)]
    ends = population * np.array([(x.low, x.high) for x in found])
    np.testing.assert_allclose(ends, ends.round())
    assert (ends[:, 0].round() >= range(drawn + 1)).all()
    for truth in range(population + 1):
        covers = (ends[:, 0].round() <= truth) & (truth <= ends[:, 1].round())
        assert hypergeom.pmf(range(drawn + 1), population, truth, drawn) @ covers >= 0.95 - 1e-9


@pytest.mark.parametrize("right", [0, 7, 20])
def test_one_large_part_gets_the_exact_binomial_interval(right):
    estimate = estimate_share([Tally(10**9, 20, right)])
    assert estimate[1:3] == pytest.approx(binomtest(right, 20).proportion_ci())


def test_a_whole_count_is_exact():
    assert estimate_share([Tally(10, 10, 9), Tally(30, 30, 21)]) == (0.75, 0.75, 0.75, 40)


@pytest.mark.parametrize("rights", [(900, 60, 10), (990, 99, 20), (500, 100, 30)])
def test_intervals_cover_the_truth_of_unequal_parts(rights):
    rng = np.random.default_rng(0)
    sizes = np.array([1000, 100, 30])
    covered = 0
    for _ in range(400):
        drawn = rng.hypergeometric(rights, sizes - rights, 12)
        estimate = estimate_share(list(map(Tally, sizes, [12] * 3, drawn)))
        covered += estimate.low <= sum(rights) / sum(sizes) <= estimate.high
    assert covered >= 380
