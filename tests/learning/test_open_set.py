"""Learning from a collection, on clusters whose truth is known."""

import pickle

import numpy as np
import pytest

from scenesig import SceneClassifier
from scenesig.learning.blocks import Block, symmetries
from scenesig.learning.components import half_whitening_axes
from scenesig.learning.kernel import Centres
from scenesig.learning.open_set.self_training import NO, regress
from scenesig.learning.open_set.settings import USUAL
from scenesig.learning.solvers import ExactRidge
from scenesig.learning.tagging import Tagging, calibration_error
from scenesig.learning.validation import Protocol, validate
from scenesig.learning.verdicts import BEST_CANDIDATE, INDISTINCT, TOO_FEW, Scope, Verdict, judge
from tests.learning.blobs import blobs, training_set

WIDTH = 60


def clusters(sizes, seed=0):
    """As with real features, most of the variation within a category lies along a few axes."""
    features, labels = blobs(sizes, seed, gap=0.8, width=WIDTH)
    axes = np.random.default_rng(98).normal(0, 0.4, (6, WIDTH))
    variation = np.random.default_rng([seed, 1]).normal(size=(len(labels), 6)) @ axes
    return features + variation.astype("f4"), labels.tolist()


def taught(count, name="default"):
    return SceneClassifier("precomputed", name).fit(*clusters([20] * count))


def assert_same(verdicts, expected):
    assert [(x.label, x.doubt) for x in verdicts] == [(x.label, x.doubt) for x in expected]
    np.testing.assert_allclose(
        *([x.confidence for x in y] for y in (verdicts, expected)), atol=1e-4
    )


def test_held_out_scores_equal_refitting_without_each_row():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(30, 4))
    kernel = np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 8)
    targets = rng.random((30, 2))
    ridges = rng.uniform(0.03, 15, 30)
    regression = ExactRidge(kernel.astype("f4"), ridges)
    coefficients, held_out = regression.coefficients(targets), regression.held_out(targets)
    system = kernel + np.diag(ridges)
    np.testing.assert_allclose(coefficients, np.linalg.solve(system, targets), atol=1e-4)
    for row in range(30):
        rest = np.arange(30) != row
        expected = kernel[row, rest] @ np.linalg.solve(system[np.ix_(rest, rest)], targets[rest])
        np.testing.assert_allclose(held_out[row], expected, atol=1e-4)


@pytest.mark.parametrize("rank", [3, 90])
def test_the_axes_are_those_of_an_exact_decomposition(rank):
    rng = np.random.default_rng(0)
    points = (rng.normal(size=(200, rank)) * 0.9 ** np.arange(rank)) @ rng.normal(size=(rank, 120))
    _, spreads, directions = np.linalg.svd(points)
    expected = directions[:8].T / np.sqrt(spreads[:8]) * (np.arange(8) < rank)
    np.testing.assert_allclose(abs(half_whitening_axes(points, 8)), abs(expected), atol=1e-6)


@pytest.mark.parametrize("count", [1, 2, 8])
def test_distances_equal_the_literal_ones_where_symmetries_move_only_some_features(count):
    rng = np.random.default_rng(0)
    first, second = ((rng.random((n, 27), "f4"), rng.random(n, "f4")) for n in (3, 4))
    cells = np.arange(25).reshape(5, 5)  # with orbits of one, four and eight
    grid = Block(list(cells.ravel()), mirror=cells[:, ::-1].ravel(), transpose=cells.T.ravel())
    orders = symmetries([grid, Block(["a", "b"])])[:count]
    for order, distances in zip(
        orders, Centres(second, orders).squared_distances(first), strict=True
    ):
        literal = ((first[0][:, None, order] - second[0]) ** 2).sum(axis=2)
        np.testing.assert_allclose(distances, literal + first[1][:, None] + second[1], atol=1e-5)


@pytest.mark.parametrize(("count", "name"), [(1, "default"), (3, "default"), (3, "paper")])
def test_what_was_not_taught_gets_no_label(count, name):
    model = taught(count, name)
    features, truth = clusters([50] * 12, 1)
    verdicts = model.judge(features)
    figures = Tagging.of(verdicts, [[x] for x in truth], range(count))
    assert figures.precision > 0.9
    assert figures.recall > 0.72
    assert np.mean([x.status == "none" for x in verdicts[50 * count :]]) > 0.8
    assert [verdict.predicted for verdict in verdicts] == model.predict(features).tolist()
    assert "none" not in {x.status for x in model.judge(features, exhaustive=True)}


@pytest.mark.parametrize(
    ("count", "sizes"), [(4, [80] * 4), (4, [200]), (1, [200]), (3, [0] + [60] * 7)]
)
def test_a_collection_may_hold_every_category_only_one_or_lack_one(count, sizes):
    features, truth = clusters(sizes, 1)
    figures = Tagging.of(taught(count).judge(features), [[x] for x in truth], range(count))
    assert figures.precision > 0.97
    assert figures.recall > 0.72


def mixtures(first, second, count):
    """Points that have both of two categories, each somewhat weaker than alone."""
    features, labels = clusters([count] * 12, 3)
    centred = features - features.mean(axis=0)
    one, other = (centred[np.equal(labels, x)] for x in (first, second))
    return features.mean(axis=0) + 0.85 * (one + other)


def test_an_image_of_two_categories_gets_both_tags():
    features, _ = clusters([50] * 12, 1)
    found = taught(3).tag(np.vstack([features, mixtures(0, 1, 20)]), min_confidence=2 / 3)
    assert np.mean([tags.keys() == {0, 1} for tags in found[600:]]) > 0.25
    assert np.mean([len(tags) > 1 for tags in found[:600]]) < 0.01
    assert all(0.6 < chance <= 1 for tags in found for chance in tags.values())


def test_a_doubt_about_one_tag_hides_no_other():
    doubtful, sure = Verdict("a", 0.5, "it may be in no category"), Verdict("b", 0.9, "")
    verdict = Verdict.of([doubtful, sure], predicted="a")
    assert (verdict, verdict.predicted, verdict.others) == (sure, "a", (doubtful,))
    assert pickle.loads(pickle.dumps(verdict)).each() == [sure, doubtful]


def test_a_burst_in_the_collection_is_tagged_as_its_photo_alone_is():
    features, _ = clusters([40] * 8, 1)
    alone = taught(3).judge(features)
    row = next(at for at, x in enumerate(alone) if 0.8 < x.confidence < 0.95)
    frames = features[row] + np.random.default_rng(0).normal(0, 0.1, (12, WIDTH))
    assert {x.status for x in taught(3).judge(np.vstack([features, frames]))[320:]} == {"ok"}


def test_a_category_that_finds_nothing_offers_its_best_candidates(caplog):
    verdicts = taught(3).judge(clusters([0] + [60] * 7, 1)[0])
    offered = [x for verdict in verdicts for x in verdict.each() if x.label == 0]
    assert {x.doubt for x in offered} == {BEST_CANDIDATE}
    assert len(offered) in (9, 10, 11)  # the last may round to either side
    assert "no images were found for 0" in caplog.text


def test_a_model_learns_afresh_from_another_collection_but_not_from_a_part_of_its_own(caplog):
    model = taught(2).fit_unlabelled(clusters([60] * 4, 1)[0])
    model.judge(clusters([0, 0, 80], 2)[0])
    assert not caplog.text
    other, _ = clusters([0] * 4 + [30] * 8, 2)
    assert_same(model.judge(other), taught(2).judge(other))
    assert "unlike the collection that the model has seen" in caplog.text


def test_a_no_lowers_that_tag_alone_on_images_like_it():
    features, _ = clusters([50] * 8, 1)
    lookalikes = features[:40] + 0.5 * (np.arange(WIDTH) < 20) + clusters([40], 5)[0] / 10
    collection = np.vstack([features[50:], clusters([50], 4)[0], lookalikes[10:]]).astype("f4")
    head = taught(2).head_
    told = head.with_hints(lookalikes[:10].astype("f4"), np.tile(np.int8([NO, 0]), (10, 1)))
    before, after = (
        [x.tags() for x in judge(y.fit_unlabelled(collection), collection, Scope.COLLECTION)]
        for y in (head, told)
    )
    assert sum(0 in x for x in after[-30:]) < sum(0 in x for x in before[-30:]) / 2
    assert sum(1 in x for x in after[:50]) > 40


def test_a_round_of_self_training_equals_refitting_without_each_row():
    rng = np.random.default_rng(0)
    features = np.column_stack([rng.normal(size=(40, 5)), np.ones(40)]).astype("f4")
    is_example = np.arange(40) < 8
    features[is_example, 0] += 4
    weights = np.where(is_example, 1, 0.1)

    def literal(row):
        others = weights * (np.arange(40) != row)
        normal = features.T * others @ features + USUAL.ridge * np.eye(6)
        return features[row] @ np.linalg.solve(normal, features.T * others @ is_example)

    expected = np.array(list(map(literal, range(40))))
    fit = regress(features, is_example, is_example, weights, USUAL)
    np.testing.assert_allclose(fit.held_out, expected / np.median(expected[:8]), atol=1e-4)


def judged_with_a_vague_category(seed):
    examples, _ = clusters([20] * 2)
    features, _ = clusters([60] * 10, 1)
    anything = np.random.default_rng(seed).normal(0, 1.3, (1020, WIDTH))
    model = SceneClassifier("precomputed").fit(
        np.vstack([examples, anything[:20]]), np.repeat(["a", "b", "vague"], 20)
    )
    return model.judge(np.vstack([features, anything[20:]]), min_confidence=0)


@pytest.mark.parametrize("seed", range(6))
def test_a_vague_category_does_not_swallow_the_others(seed):
    verdicts = judged_with_a_vague_category(seed)[:600]
    assert sum(x.tags().get("vague", 0) > 2 / 3 for x in verdicts) < 200


def test_a_category_without_a_border_is_never_ok(caplog):
    verdicts = judged_with_a_vague_category(2)
    assert {x.label for x in verdicts if x.status == "ok"} == {"a", "b"}
    assert INDISTINCT in {x.doubt for x in verdicts}
    assert "vague cannot be told from the rest" in caplog.text


def test_where_most_images_fit_a_gap_between_the_examples_is_not_none():
    rng = np.random.default_rng(0)

    def stripes(count):
        periods, shifts = rng.uniform([9, 0], [13, 13], (count, 2)).T[..., None]
        waves = np.sin(2 * np.pi * (np.arange(64) + shifts) / periods)
        across, down = np.broadcast_arrays(waves[:, None], waves[..., None])
        images = np.concatenate([across, down, across * down]) / 4 + 0.5
        return list((images + rng.normal(0, 0.03, images.shape)).clip(0, 1))

    verdicts = SceneClassifier("scene").fit(stripes(8), np.repeat([*"abc"], 8)).judge(stripes(100))
    assert "none" not in {x.status for x in verdicts}


def test_examples_of_none_rule_out_a_lookalike():
    def with_lookalike(size, seed):
        features, _ = clusters([2 * size, size, size, size], seed)
        features[:size, :20] += 0.5
        return features

    examples = with_lookalike(20, 0)
    labels = np.repeat(["None", "a", "b", "c", "d"], 20)
    features = with_lookalike(100, 1)
    plain = SceneClassifier("precomputed").fit(examples[20:], labels[20:])
    told = SceneClassifier("precomputed").fit(examples, labels)
    at_one_threshold = (model.judge(features, min_confidence=0.6) for model in (plain, told))
    before, after = ([x.status == "ok" for x in verdicts] for verdicts in at_one_threshold)
    assert sum(after[:100]) < sum(before[:100]) / 2 < sum(after[100:200])
    assert {x.label for x in told.judge(features, exhaustive=True)} == set("abcd")


@pytest.mark.parametrize("copies", [1, 5])
def test_too_few_different_images_are_a_stated_reason_for_caution(copies, caplog):
    features, truth = clusters([4] * 10, 1)
    noise = np.random.default_rng(0).normal(0, 1e-3, (40 * copies, WIDTH))
    verdicts = taught(3).judge(np.tile(features, (copies, 1)) + noise)
    assert all(x.label == y for x, y in zip(verdicts, truth, strict=False) if x.status == "ok")
    assert np.mean([x.confidence for x in verdicts[12:40]]) < 0.3
    assert TOO_FEW in {x.doubt for x in verdicts}
    assert "too few images" in caplog.text


def test_verdicts_depend_only_on_the_set_of_distinct_images():
    features, _ = clusters([40] * 8, 1)
    shuffled = np.vstack([features, features[:99]])[::-1]
    assert_same(taught(3).judge(shuffled)[::-1][:320], taught(3).judge(features))


def test_a_saved_model_gives_each_image_its_verdict_whatever_else_is_judged(tmp_path):
    features, _ = clusters([40] * 8, 1)
    others, _ = clusters([30] * 5, 2)
    taught(3).fit_unlabelled(features).save(tmp_path / "model")
    saved = SceneClassifier.load(tmp_path / "model")
    together = saved.judge(np.vstack([others, features]))
    assert_same(together[150:], taught(3).judge(features))
    assert_same([saved.judge([row])[0] for row in others], together[:150])


def test_the_sample_is_scored_no_higher_than_new_images():
    seen, _ = clusters([100] * 6, 1)
    model = taught(3).fit_unlabelled(seen)
    means = [
        np.reshape([x.confidence for x in model.judge(features)], (2, -1)).mean(axis=1)
        for features in (seen, clusters([100] * 6, 2)[0])
    ]
    np.testing.assert_allclose(*means, atol=0.03)


def test_the_figures_are_those_counted_by_hand():
    verdicts = [Verdict("a", 0.9, ""), Verdict("a", 0.9, ""), Verdict("b", 0.5, "close call")]
    verdicts += [Verdict("b", 0.1, "no category fits"), Verdict("b", 0.9, "")]
    figures = Tagging.of(verdicts, list("axbbb"), ["a", "b"])
    assert figures == pytest.approx((2 / 3, 2 / 4, 1 / 4, (0.7 + 0.5 + 0.9) / 5))
    assert calibration_error(np.array([0.5, 0.5, 1]), np.array([True, False, True])) == 0


def test_an_evaluation_leaves_other_categories_untaught_in_each_split():
    examples = training_set(*blobs([50] * 8, gap=0.8, width=WIDTH))
    protocol = Protocol(20, repeats=3, untaught=0.75)
    names = list("abcdefgh")
    assert len({tuple(protocol.taught(names, split)) for split in range(3)}) == 3
    result = validate(examples, names, [Block([""] * WIDTH)], "default", protocol)
    assert result.confusion.sum() == 3 * 2 * 30
    assert min(result.as_json()[name]["mean"] for name in ("precision", "recall")) > 0.8
