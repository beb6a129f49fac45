import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from scenesig import ScenesigError
from scenesig.images.inputs import as_picture
from scenesig.learning.duplicates import duplicate_groups
from scenesig.learning.head import LEARNERS
from scenesig.learning.splits import even_sample
from scenesig.learning.training_set import TrainingSet
from scenesig.learning.validation import Protocol, validate
from tests.images.forms import encode
from tests.learning.blobs import PLAIN, blobs, training_set

each_protocol = given(st.integers(0, 999), st.sampled_from([{"train_per_class": 3}, {"folds": 4}]))


def grouped_examples(seed):
    categories = np.repeat([0, 1, 2], [12, 20, 30])
    groups = np.arange(62)
    groups[np.random.default_rng(seed).integers(62, size=8)] = [0, 0, 0, 15, 15, 40, 40, 61]
    return categories, groups


@each_protocol
def test_splits_keep_each_group_on_one_side(seed, how):
    categories, groups = grouped_examples(seed)
    examples = TrainingSet(None, categories, groups)
    protocol = Protocol(**how, repeats=2, seed=seed)
    splits = protocol.splits(examples, "abc")
    for train, test in splits:
        assert not set(groups[train]) & set(groups[test])
        assert set(groups[train]) | set(groups[test]) == set(groups)
        assert "folds" in how or np.bincount(categories[train]).tolist() == [3, 3, 3]
    assert "folds" not in how or sorted(np.concatenate([x for _, x in splits[:4]])) == list(
        range(62)
    )


@each_protocol
def test_splits_are_seeded(seed, how):
    examples = TrainingSet(None, *grouped_examples(seed))
    protocol = Protocol(**how, repeats=2, seed=seed)
    splits = protocol.splits(examples, "abc")
    assert str(splits) == str(protocol.splits(examples, "abc")) != str([splits[0]] * len(splits))


@pytest.mark.parametrize("name", ["default", "paper"])
def test_nothing_that_is_fitted_sees_a_test_image(name, monkeypatch):
    features, labels = blobs([15, 15])
    protocol = Protocol(5, repeats=3)
    learner = LEARNERS[name]
    seen = []
    monkeypatch.setitem(LEARNERS, name, lambda x, b: seen.append(x.features) or learner(x, b))
    validate(training_set(features, labels), "ab", PLAIN, name, protocol)
    splits = protocol.splits(training_set(features, labels), "ab")
    np.testing.assert_array_equal(seen, [features[train] for train, _ in splits])


def test_figures_are_those_of_scikit_learn():
    from sklearn import metrics

    from scenesig import SceneClassifier

    features, labels = blobs([15, 60, 30], gap=0.4)
    protocol = Protocol(8, repeats=3)
    result = validate(training_set(features, labels), "abc", PLAIN, "default", protocol)
    outcomes = [
        (
            labels[test],
            SceneClassifier("precomputed")
            .fit(features[train], labels[train])
            .predict(features[test]),
        )
        for train, test in protocol.splits(training_set(features, labels), "abc")
    ]
    pairs = [
        (result.accuracy, metrics.accuracy_score),
        (result.balanced_accuracy, metrics.balanced_accuracy_score),
    ]
    for figure, metric in pairs:
        scores = [metric(*outcome) for outcome in outcomes]
        assert figure == pytest.approx((np.mean(scores), np.std(scores, ddof=1)))
    truth, predicted = np.hstack(outcomes)
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(truth, predicted))
    expected = metrics.precision_recall_fscore_support(truth, predicted)[:2]
    np.testing.assert_allclose([row[2:] for row in result.per_category()], np.transpose(expected))


def test_refuses_a_split_that_leaves_nothing_to_test():
    with pytest.raises(ScenesigError, match="category b has 5 examples, and testing needs 6"):
        Protocol(5).splits(training_set(*blobs([9, 5])), "ab")
    with pytest.raises(ScenesigError, match="not both"):
        Protocol(5, folds=3)


def test_an_even_sample_takes_all_of_small_categories():
    categories = np.repeat([0, 1, 2], [100, 3, 50])
    assert np.bincount(categories[even_sample(categories, 23)]).tolist() == [10, 3, 10]


def test_edited_copies_are_one_group_with_their_original(examples):
    originals = [Image.open(path) for path in sorted(examples.glob("*/*"))]
    first = originals[0]
    smaller = Image.open(io.BytesIO(encode(first.resize((150, 150)), "JPEG", quality=50)))
    copies = [
        smaller,
        first.convert("L"),
        ImageOps.mirror(first),
        first.point(lambda x: 0.7 * x + 40),
    ]
    fingerprints = [as_picture(image).fingerprint() for image in originals + copies]
    groups = duplicate_groups(range(44), fingerprints, np.arange(44) // 10 % 4)
    assert groups.tolist() == [*range(40), 0, 0, 0, 0]


def test_a_likeness_that_is_the_whole_category_joins_nothing(examples):
    pixels = np.asarray(Image.open(next(examples.glob("city/*"))))
    fingerprints = [as_picture(pixels // 2 + shift).fingerprint() for shift in range(6)]
    assert duplicate_groups("aabcde", fingerprints, np.zeros(6, int)).tolist() == [0, 0, 2, 3, 4, 5]
