"""An array that could be read in two ways is refused, and the message says what settles it."""

import numpy as np
import pytest
from sklearn.base import clone

from scenesig import SceneClassifier, ScenesigError
from scenesig.descriptors import Colour, Joined, Scene
from scenesig.workflows import extract
from tests.images.forms import GREY, PIXELS, deep, tiff

STACK = np.dstack([deep(12)[..., ::-1], GREY])
OPTIONS = {"bands": (3, 2, 1), "value_range": (0, 4095)}


def test_a_fourth_band_needs_a_choice_unless_it_is_opaque():
    with pytest.raises(ScenesigError, match="bands="):
        Colour().transform([np.dstack([PIXELS, GREY])])
    opaque, plain = Colour().transform([np.dstack([PIXELS, 0 * GREY + 255]), PIXELS])
    np.testing.assert_array_equal(opaque, plain)


@pytest.mark.parametrize("options", [{}, OPTIONS])
def test_bands_first_are_refused(options):
    with pytest.raises(ScenesigError, match="moveaxis"):
        SceneClassifier("colour", **options).fit([np.moveaxis(STACK, -1, 0)] * 4, list("aabb"))


def test_a_descriptors_way_of_reading_holds_wherever_it_is_used(tmp_path):
    descriptor = clone(Scene(**OPTIONS))
    assert descriptor.spec() == Scene().spec()
    (tmp_path / "a.tif").write_bytes(tiff(STACK, photometric="minisblack", planarconfig="contig"))
    colour = Colour(**OPTIONS)
    ((_, extracted),) = extract(tmp_path, Joined([colour]))
    for features in (colour.transform([STACK])[0], extracted):
        np.testing.assert_allclose(features, Colour().transform([PIXELS])[0], atol=0.02)
    SceneClassifier(descriptor).fit([STACK, STACK[::-1]] * 2, list("abab")).save(tmp_path / "model")
    assert SceneClassifier.load(tmp_path / "model").predict([STACK[::-1]]).tolist() == ["b"]
    with pytest.raises(ScenesigError, match="once"):
        Joined([colour, Scene(bands=(1,))]).transform([STACK])
