"""Models of formats 6 and 7 give the answers that they gave when they were saved."""

import json
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open

from scenesig import SceneClassifier
from scenesig.model.model_file import load_model

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["6", "6-pixels", "7"])
def test_the_fixture_is_of_its_format(name):
    with safe_open(FIXTURES / f"format-{name}.model", "numpy") as file:
        assert json.loads(file.metadata()["scenesig"])["format"] == int(name[0])


@pytest.mark.parametrize("version", [6, 7])
def test_a_model_of_images_gives_its_tags(version):
    expected = json.loads((FIXTURES / "format-6-answers.json").read_text())
    model = SceneClassifier.load(FIXTURES / f"format-{version}.model")
    assert model.head_.open_set.threshold == pytest.approx(0.79)
    for found, tags in zip(model.tag(expected["features"]), expected["tags"], strict=True):
        assert found == pytest.approx(tags, abs=2e-3)
    assert model.head_.hints.answers.tolist() == [[-1, 0]]


def test_a_model_of_pixels_is_that_of_format_5():
    old, new = (load_model(FIXTURES / x) for x in ("format-5.model", "format-6-pixels.model"))
    assert repr(new.measurement) == repr(old.measurement)
    assert new.pixel_head.categories == old.pixel_head.categories
    assert new.pixel_head.inverse_temperature == old.pixel_head.inverse_temperature
    for part in ("spectrum", "by_spectrum", "by_context"):
        np.testing.assert_equal(*(vars(getattr(x.pixel_head, part)) for x in (old, new)))
