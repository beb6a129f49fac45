"""The small network, its weights, and the default that is built on it."""

import importlib.util
from functools import cache

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from scenesig import SceneClassifier, ScenesigError
from scenesig.descriptors import Mobilenet
from scenesig.descriptors.mobilenet import RELEASE
from tests.fixtures.reference import reference_image
from tests.shared import needs_weights


@cache
def weights_file():
    return Mobilenet().find_weights() / "model.safetensors"


@needs_weights
@pytest.mark.skipif(not importlib.util.find_spec("timm"), reason="needs timm, as the oracle")
@pytest.mark.parametrize(("size", "detail"), [(224, 160), (128, 128)])
def test_it_gives_timms_features(size, detail, photos):
    import torch

    from benchmarks.timm_peer import timm_layers

    images = [Image.open(x) for x in sorted(photos.iterdir())[::4]]
    images.append(Image.fromarray(reference_image()).convert("L"))
    bands = [[band.convert("F") for band in image.convert("RGB").split()] for image in images]
    for side in (detail, size):
        bands = [[x.resize((side, side), Image.Resampling.BILINEAR) for x in row] for row in bands]
    mean, deviation = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    pixels = torch.tensor((np.array(bands) / 255 - mean) / deviation, dtype=torch.float32)
    layers = timm_layers(RELEASE.name.removeprefix("timm/"), pixels)
    expected = torch.cat([layer / layer.sum(dim=1, keepdim=True) for layer in layers], dim=1)
    np.testing.assert_allclose(Mobilenet(size, detail).transform(images) ** 2, expected, atol=2e-6)


@needs_weights
def test_its_values_are_those_that_stored_models_rely_on():
    features = Mobilenet().transform([reference_image()])[0]
    ramp = np.linspace(0, 1, 280)
    frozen = [2.0583, 2.4415, 1.6253, 1.8066, 2.2676, 2.0428, 1.7597, 2.0662]
    assert (features.reshape(8, -1) @ ramp).tolist() == pytest.approx(frozen, rel=1e-3)


@needs_weights
def test_its_values_do_not_depend_on_the_batch(photos):
    paths = sorted(photos.iterdir())[:7]
    alone = [Mobilenet().transform([path])[0] for path in paths]
    np.testing.assert_allclose(Mobilenet().transform(paths), alone, atol=1e-5)


@needs_weights
def test_a_folder_is_known_by_the_values_in_it(tmp_path):
    weights = load_file(weights_file())
    for name, change in [("resaved", 0), ("changed", 1e-3)]:
        (tmp_path / name).mkdir()
        weights["bn1.bias"] = weights["bn1.bias"] + np.float32(change)
        save_file(weights, tmp_path / name / "model.safetensors", {"saved by": "another program"})
    resaved = Mobilenet(model=str(tmp_path / "resaved"))
    assert resaved.spec() == Mobilenet().spec()
    np.testing.assert_array_equal(*(x.transform([np.eye(30)]) for x in (resaved, Mobilenet())))
    with pytest.raises(ScenesigError, match=r"lacks a whole model\.safetensors"):
        Mobilenet(model=str(tmp_path / "changed")).transform([np.eye(30)])


@needs_weights
def test_it_is_part_of_the_default_in_python(examples):
    paths = sorted(examples.glob("*/*-0[01].jpg"))
    model = SceneClassifier().fit(paths, [path.parent.name for path in paths])
    assert model.measurement_.title == "scene+mobilenet+dinov2"


@needs_weights
def test_onnx_runtime_keeps_no_record_of_this_machine(scenesig, photos, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    (home := tmp_path / "home").mkdir()
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "TMPDIR"], str(home))
    env["SCENESIG_MOBILENET"] = str(weights_file().parent)
    command = "extract", photos, "--descriptor", "mobilenet", "--no-index", "--out", "x.npz"
    scenesig(*command, env=env, fresh=True)  # libraries find their folders as they are imported
    assert [path for path in home.rglob("*") if path.is_file()] == []


@needs_weights
@pytest.mark.parametrize("in_colour", [0, 2, 20])
def test_with_grey_examples_colour_makes_no_difference(in_colour, examples, photos, tmp_path):
    paths = sorted(examples.glob("*/*"))

    def grey(path):
        return np.asarray(Image.open(path)).mean(axis=2) / 255

    images = [*paths[:in_colour], *map(grey, paths[in_colour:])]
    SceneClassifier().fit(images, [path.parent.name for path in paths]).save(tmp_path / "model")
    model = SceneClassifier.load(tmp_path / "model")
    tests = sorted(photos.iterdir())
    change = abs(model.predict_proba(tests) - model.predict_proba(list(map(grey, tests)))).max()
    assert (change < 2e-3) == (in_colour < len(paths) / 4)
