"""The cascade, with a weak descriptor as the fast stage and `scene` as the costly one."""

from pathlib import Path

import pytest

from scenesig import Extractor
from scenesig.collection import Index
from scenesig.workflows import classify, refine, train
from tests.tables import assert_same_rows


def accuracy(rows):
    return sum(row.label in Path(row.path).name for row in rows) / len(rows)


@pytest.fixture(scope="module")
def weak(examples):
    return train(examples, "ridgelet:size=16,angles=4")


def test_refining_improves_the_fast_model_within_its_budget(weak, many_photos, tmp_path):
    with Extractor(index=tmp_path / "index") as extractor:
        plain = list(classify(many_photos, weak, exhaustive=True, extractor=extractor))
        refined = refine(
            many_photos, weak, "covariance", budget=0.2, exhaustive=True, extractor=extractor
        )
        retrained = list(
            classify(many_photos, refined.classifier, exhaustive=True, extractor=extractor)
        )
    with Index(tmp_path / "index") as index:
        assert index.summary().parts["covariance"] == refined.sent + 40
    assert 0 < sum(row.decided_by == "covariance" for row in refined.rows) == refined.sent <= 120
    assert [row.path for row in refined.rows] == [row.path for row in plain]
    assert min(accuracy(refined.rows), accuracy(retrained)) > accuracy(plain) + 0.05

    with Extractor(index=tmp_path / "index") as extractor:
        again = refine(
            many_photos, weak, "covariance", budget=0.2, exhaustive=True, extractor=extractor
        )
    assert_same_rows(again.rows, refined.rows)
    assert len(extractor.statistics.described) == 0


def test_a_budget_of_nothing_is_plain_classification(weak, collection):
    refined = refine(collection, weak, "colour", budget=0)
    assert [row[:3] for row in refined.rows] == [row[:3] for row in classify(collection, weak)]


def test_examples_keep_their_labels_under_a_full_budget(weak, collection):
    everything = refine(collection, weak, "colour", budget=1)
    assert sum(row.decided_by == "example" for row in everything.rows) == 40
    assert everything.sent <= 20
