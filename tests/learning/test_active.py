"""Choosing what to ask, and what the answers show."""

import numpy as np
import pytest
from scipy.stats import binomtest

from scenesig.learning.active import OUTSIDE, rough_scores, worth_asking
from scenesig.learning.components import unit_length
from scenesig.learning.intervals import Tally, estimate_share


def embeddings(kinds, seed=0):
    centres = np.random.default_rng(9).normal(size=(8, 16))
    noise = np.random.default_rng(seed).normal(0, 0.4, (len(kinds), 16))
    return unit_length(centres[kinds] + noise).astype("f4")


def test_rough_scores_equal_literal_regressions():
    labels = np.repeat([0, 1, OUTSIDE], 5)
    examples, others = embeddings(labels), embeddings(np.arange(200) % 8, 1)
    points = np.column_stack([np.vstack([examples, others]), np.ones(215)])
    targets = np.vstack([labels[:, None] == [0, 1], np.zeros((200, 2))])

    def scores(left_out):
        weights = np.r_[np.ones(15), np.full(200, 0.05)] * (np.arange(215) != left_out)
        normal = points.T * weights @ points + 0.1 * np.eye(17)
        return points @ np.linalg.solve(normal, points.T * weights @ targets)

    medians = [np.median([scores(row)[row, x] for row in range(5 * x, 5 * x + 5)]) for x in (0, 1)]
    expected = scores(-1)[15:] / medians
    np.testing.assert_allclose(rough_scores(others, examples, labels), expected, atol=1e-3)


@pytest.fixture
def lopsided():
    """Eight kinds of image, and the questions after many labels of one and few of another."""
    labels = np.repeat([0, 1], [30, 4])
    kinds = np.arange(1600) % 8
    questions = worth_asking(embeddings(kinds, 1), embeddings(labels), labels, 24)
    return kinds, questions


def test_no_question_is_asked_twice(lopsided):
    _, questions = lopsided
    assert len(set(questions.rows)) == 24


def test_the_first_questions_go_to_unseen_kinds(lopsided):
    kinds, questions = lopsided
    assert (kinds[questions.rows[:6]] > 1).all()


def test_later_questions_favour_the_smaller_category(lopsided):
    _, questions = lopsided
    assert np.count_nonzero(questions.guesses[6:] == 1) > 12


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
