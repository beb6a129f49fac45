"""scikit-learn's contract."""

import os
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from scenesig import SceneClassifier
from scenesig.descriptors import Colour, Gist, Joined, Patterns, Ridgelet
from scenesig.model.examples import Examples
from tests.learning.blobs import blobs

# Without this, scikit-learn 1.6 cannot import its checks beside array-api-compat.
with patch.dict(os.environ, SCIPY_ARRAY_API="1"):
    from sklearn.utils.estimator_checks import parametrize_with_checks

EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": (
        "a repeated row is a duplicate, which is held out with its twin and changes its "
        "category's size; and the check's data has a category of one example, which is refused"
    ),
    "check_methods_subset_invariance": (
        "scores are float32 matrix products, which round by the batch's shape at about 1e-6"
    ),
}


@parametrize_with_checks(
    [SceneClassifier("precomputed")],
    expected_failed_checks=lambda _: EXPECTED_FAILURES,
)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)


def test_a_row_gets_the_same_answer_alone_but_for_rounding():
    features, labels = blobs([10] * 3, gap=0.4)
    model = SceneClassifier("precomputed").fit(features, labels)
    alone = np.concatenate([model.predict_proba(row[None]) for row in features])
    np.testing.assert_allclose(alone, model.predict_proba(features), atol=1e-4)


@pytest.fixture
def data(examples):
    paths = sorted(examples.glob("*/*-0[0-5].jpg"))
    return paths, [path.parent.name for path in paths]


def test_a_grid_of_numpy_numbers_reaches_a_joined_descriptors_members(data):
    model = SceneClassifier(Joined([Ridgelet(), Joined([Patterns(), Colour()])]))
    grid = {"descriptor__ridgelet__size": np.array([16, 32])}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(*data)
    best = search.best_estimator_
    assert best.n_features_in_ == best.descriptor.width() < model.descriptor.width()


def test_twin_members_of_a_joined_descriptor_are_set_apart():
    twins = Joined([Gist(), Gist()]).set_params(gist_2__size=np.int32(32))
    assert twins.spec() == "gist:size=128+gist:size=32"


@pytest.mark.parametrize("dtype", [object, np.dtypes.StringDType(), bytes, float])
def test_training_data_may_come_in_any_usable_form(dtype):
    features, numbers = blobs([6, 6], gap=3)
    table = pd.DataFrame(features, columns=["a", "a", *range(10)])
    model = SceneClassifier("precomputed").fit(table, numbers.astype(dtype))
    with pytest.raises(ValueError, match="a label for each"):
        model.fit(features[:, :5], numbers[:3])
    assert model.score(table, numbers.astype(dtype)) == 1


def test_joined_members_never_share_a_features_name():
    names = Joined([Colour(), Colour()]).get_feature_names_out()
    assert (len(set(names)), names[0], names[91]) == (182, "colour_peak", "colour_peak_2")


def test_set_output_gives_a_table_with_the_features_names(data):
    paths = pd.Series(data[0][:3], index=["a", "b", "c"])
    pipeline = make_pipeline(Colour(), StandardScaler()).set_output(transform="pandas")
    table = clone(pipeline).fit_transform(paths)
    assert (list(table.index), table.columns[0]) == (["a", "b", "c"], "colour_peak")
    with sklearn.config_context(transform_output="pandas"):
        np.testing.assert_array_equal(Colour().transform(paths).iloc[0], table_of(paths)[0])
        assert isinstance(SceneClassifier("colour").fit(*data).predict_proba(paths), np.ndarray)


def table_of(paths):
    return Colour().set_output(transform="default").transform(paths)


def partly_mislabelled():
    features, labels = blobs([30, 30], gap=0.8)
    is_wrong = np.arange(60) % 5 < 2
    return features, np.where(is_wrong, 1 - labels, labels), is_wrong


def fitted_on_features(name, *data, **options):
    return SceneClassifier("precomputed", name).fit(*data, **options)


@pytest.mark.parametrize("name", ["default", "paper"])
def test_weights_mute_wrong_labels(name):
    features, noisy, is_wrong = partly_mislabelled()
    tests, truth = blobs([200, 200], 1, gap=0.8)
    plain = fitted_on_features(name, features, noisy)
    muted = fitted_on_features(name, features, noisy, sample_weight=np.where(is_wrong, 1e-4, 1))
    assert muted.score(tests, truth) > plain.score(tests, truth) + 0.15
    assert muted.score(tests, truth, sample_weight=muted.predict(tests) == truth) == 1


@pytest.mark.parametrize("name", ["default", "paper"])
def test_a_weight_of_nothing_leaves_an_example_out(name):
    features, noisy, is_wrong = partly_mislabelled()
    tests, _ = blobs([200, 200], 1, gap=0.8)
    np.testing.assert_allclose(
        fitted_on_features(name, features, noisy, sample_weight=~is_wrong).predict_proba(tests),
        fitted_on_features(name, features[~is_wrong], noisy[~is_wrong]).predict_proba(tests),
        atol=1e-6,
    )


def test_groups_keep_near_copies_from_inflating_the_confidence():
    scenes, labels = blobs([12, 12], gap=0)
    tiles = np.repeat(scenes, 4, axis=0) + blobs([96], 1, gap=0)[0] / 20
    groups = np.repeat(np.arange(24), 4)
    tests = blobs([100], 2, gap=0)[0]
    naive, grouped = (
        SceneClassifier("precomputed").fit(tiles, labels[groups], groups=x) for x in (None, groups)
    )
    assert grouped.predict_proba(tests).max(axis=1).mean() < 0.62
    assert naive.predict_proba(tests).max(axis=1).mean() > 0.72


def test_metadata_routing_reaches_fit(monkeypatch):
    features, labels = blobs([12, 12])
    seen = []
    fit = Examples.fit
    monkeypatch.setattr(Examples, "fit", lambda x, learner: fit(seen.append(x) or x, learner))
    with sklearn.config_context(enable_metadata_routing=True):
        model = SceneClassifier("precomputed").set_fit_request(groups=True)
        groups = {"groups": np.arange(24) // 2}
        cross_val_score(model, features, labels, cv=GroupKFold(2), params=groups)
    assert [len(set(examples.given_groups)) for examples in seen] == [6, 6]
