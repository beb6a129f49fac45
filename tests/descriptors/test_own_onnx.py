"""A user's own image encoder as a descriptor."""

import os
import shutil

import numpy as np
import onnx
import pytest

from scenesig import SceneClassifier, ScenesigError
from scenesig.descriptors import Onnx, as_descriptor
from scenesig.descriptors.networks.graph import INPUT, Graph
from tests import tables

RED = np.full((40, 50, 3), (255, 0, 51), np.uint8)


def write_encoder(path, shape=(1, 3, 224, 224), gain=1.0, has_vector=True):
    """Its first output is its input, and its second the mean of each channel."""
    graph = Graph()
    scaled = graph.apply("Mul", INPUT, np.array([gain]))
    means = graph.apply("GlobalAveragePool", scaled)
    path.write_bytes(graph.serialised(shape, [scaled, means][: 1 + has_vector]))
    return path


@pytest.fixture
def encoder(tmp_path):
    return write_encoder(tmp_path / "encoder.onnx")


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("", [(1 - 0.485) / 0.229, -0.456 / 0.224, (0.2 - 0.406) / 0.225]),
        (",mean=0.5,deviation=0.5", [1, -1, -0.6]),
        (",mean=0,deviation=1/2/4", [1, 0, 0.05]),
    ],
)
def test_the_network_gets_normalised_rgb(settings, expected, encoder):
    features = as_descriptor(f"onnx:model={encoder}{settings}").transform([RED, RED])
    np.testing.assert_allclose(features, [expected] * 2, atol=1e-3)


def test_it_is_known_by_its_content(encoder, tmp_path):
    copy = shutil.copy(encoder, tmp_path / "copy.onnx")
    other = write_encoder(tmp_path / "other.onnx", gain=2.0)
    specs = [Onnx(str(path)).spec() for path in (encoder, copy, other)]
    assert specs[0] == specs[1] != specs[2]
    assert str(tmp_path) not in specs[0]


def test_a_saved_model_finds_its_file_by_the_variable(
    encoder, examples, photos, scenesig, tmp_path, monkeypatch
):
    teaching = "--examples", examples, "--descriptor", "onnx:model=encoder.onnx,mean=0.5"
    taught = scenesig("classify", photos, *teaching, "--exhaustive", "--save-model", "model")
    assert {row["decided_by"] for row in tables.parse(taught.stdout)} == {"onnx"}
    command = "classify", photos, "--model", "model", "--exhaustive", "--no-index"
    assert "SCENESIG_ONNX" in scenesig(*command, status=1).stderr
    again = scenesig(*command, env={"SCENESIG_ONNX": str(encoder)})
    tables.assert_same_rows(again.stdout, taught.stdout)

    monkeypatch.setenv("SCENESIG_ONNX", str(write_encoder(tmp_path / "other.onnx", gain=2.0)))
    with pytest.raises(ScenesigError, match="that the model was trained with"):
        SceneClassifier.load(tmp_path / "model").predict([RED])


@pytest.mark.parametrize(
    ("make", "settings", "message"),
    [
        (lambda path: None, "", "there is no file"),
        (lambda path: path.write_text("a,b\n"), "", "not a whole ONNX file"),
        (lambda path: write_encoder(path, (1, 3, 96, 96)), "", r"\[1, 3, 96, 96\].*size="),
        (lambda path: write_encoder(path, (1, 224, 224, 3)), "", "does not run on one float image"),
        (lambda path: write_encoder(path, has_vector=False), "", "gives no vector"),
        (write_encoder, ",output=pooled", "gives no vector pooled.*GlobalAveragePool"),
        (write_encoder, ",hidden=9", "is 3, and not 9"),
        (write_encoder, ",mean=1/2", "one number or three"),
        (write_encoder, ",deviation=0", "above 0"),
    ],
)
def test_a_mistake_is_named(make, settings, message, tmp_path):
    make(tmp_path / "x.onnx")
    with pytest.raises(ScenesigError, match=message):
        as_descriptor(f"onnx:model={tmp_path / 'x.onnx'}{settings}").transform([RED])


def test_weights_in_another_file_count_in_its_identity(tmp_path):
    specs = []
    for gain in (1.0, 2.0):
        (folder := tmp_path / str(gain)).mkdir()
        model = onnx.load(write_encoder(folder / "whole.onnx", gain=gain))
        options = {"save_as_external_data": True, "location": "data", "size_threshold": 0}
        onnx.save(model, folder / "split.onnx", **options)
        descriptor = Onnx(str(folder / "split.onnx"), mean=0, deviation=(1, 1, 1))
        np.testing.assert_allclose(descriptor.transform([RED])[0, 0], gain, atol=1e-3)
        specs.append(descriptor.spec())
    assert len({path.read_bytes() for path in tmp_path.glob("*/split.onnx")}) == 1
    assert specs[0] != specs[1]


def test_a_model_of_two_networks_finds_each_among_those_listed(encoder, tmp_path, monkeypatch):
    other = write_encoder(tmp_path / "other.onnx", gain=2.0)
    both = as_descriptor(f"onnx:model={encoder}+onnx:model={other}")
    monkeypatch.setenv("SCENESIG_ONNX", f"{other}{os.pathsep}{encoder}")
    np.testing.assert_allclose(as_descriptor(both.spec()).transform([RED]), both.transform([RED]))
