"""A user's own image encoder as a descriptor."""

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
        (lambda path: path.write_text("a,b\n"), "", "not an ONNX file"),
        (lambda path: write_encoder(path, (1, 3, 96, 96)), "", r"\[1, 3, 96, 96\].*size="),
        (lambda path: write_encoder(path, (1, 224, 224, 3)), "", "does not run on one float image"),
        (lambda path: write_encoder(path, has_vector=False), "", "gives no vector"),
        (write_encoder, ",output=pooled", "gives no vector pooled.*GlobalAveragePool"),
        (write_encoder, ",mean=1/2", "one number or three"),
        (write_encoder, ",deviation=0", "above 0"),
    ],
)
def test_a_mistake_is_named(make, settings, message, tmp_path):
    make(tmp_path / "x.onnx")
    with pytest.raises(ScenesigError, match=message):
        as_descriptor(f"onnx:model={tmp_path / 'x.onnx'}{settings}")


def test_weights_in_another_file_are_refused(encoder, tmp_path, monkeypatch):
    """The digest would not cover them."""
    monkeypatch.chdir(tmp_path)
    model = onnx.load(encoder)
    onnx.save(model, "split.onnx", save_as_external_data=True, location="data", size_threshold=0)
    with pytest.raises(ScenesigError, match="with its weights inside"):
        as_descriptor("onnx:model=split.onnx")
