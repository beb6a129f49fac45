"""DINOv2: its values, its quick variants, and how a stored model knows its weights."""

import json
import shutil
from hashlib import sha256
from unittest.mock import Mock

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save_file

from scenesig import Extractor, SceneClassifier, ScenesigError
from scenesig.descriptors import Dinov2, as_descriptor
from scenesig.errors import MissingWeights
from scenesig.workflows import extract
from tests import tables
from tests.shared import SHARED, needs_shared


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    try:
        cached = Dinov2().find_weights()
    except MissingWeights as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("weights")
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(cached / name, folder / name)
    return folder


@pytest.mark.parametrize(("size", "pooling"), [(224, "plain"), (140, "rich")])
def test_it_equals_the_pooled_tokens_of_transformers(size, pooling, weights, photos):
    transformers = pytest.importorskip("transformers", reason="needs transformers, as the oracle")
    import torch

    path = next(photos.iterdir())
    pixels = np.asarray(Image.open(path).resize((size, size))) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        network = transformers.AutoModel.from_pretrained(weights)
        output = network(torch.tensor(pixels).float().permute(2, 0, 1)[None])
    patches = output.last_hidden_state[0, 1:].numpy()
    expected = [output.pooler_output[0].numpy(), patches.mean(axis=0)]
    if pooling == "rich":
        central = [10 * row + column for row in range(2, 8) for column in range(2, 8)]
        expected += [patches[central].mean(axis=0), patches.std(axis=0)]
    (found,) = Dinov2(size=size, pooling=pooling).transform([path])
    np.testing.assert_allclose(found, np.concatenate(expected), atol=1e-3)


@needs_shared
def test_in_8_bits_it_is_close_on_real_photos(weights):
    paths = sorted((SHARED / "data/flickr/images").iterdir())[::200]
    exact, quick = (Dinov2(size=140, bits=bits).transform(paths) for bits in (32, 8))
    lengths = np.linalg.norm(exact, axis=1) * np.linalg.norm(quick, axis=1)
    assert 0.985 < (np.vecdot(exact, quick) / lengths).mean() < 1


def test_in_8_bits_its_values_do_not_depend_on_the_batch(weights, photos):
    descriptor = Dinov2(size=140, bits=8)
    paths = sorted(photos.iterdir())[::5]
    alone = [descriptor.transform([path])[0] for path in paths]
    np.testing.assert_allclose(descriptor.transform(paths), alone, atol=1e-4)


def test_in_grey_it_sees_only_the_grey_of_a_picture(weights, photos):
    descriptor = Dinov2(size=56)
    colour = np.asarray(Image.open(next(photos.iterdir())))
    grey = np.rint(colour.mean(axis=2)).astype(np.uint8)
    of_colour, of_grey = descriptor.transform([colour, grey])
    found = descriptor.in_grey().transform([colour, grey])
    np.testing.assert_allclose(found, [of_grey, of_grey], atol=1e-3)
    assert abs(of_colour - of_grey).max() > 0.1


@pytest.mark.needs_weights
def test_an_index_of_the_quick_descriptor_lacks_only_dinov2(photos, tmp_path, monkeypatch):
    with Extractor(jobs=0, index=tmp_path / "index.sqlite") as extractor:
        quick = dict(extract(photos, "scene+mobilenet", extractor=extractor))
        for kind in map(type, as_descriptor("scene+mobilenet").parts()):
            monkeypatch.setattr(kind, "compute", Mock(side_effect=AssertionError))
        for path, features in extract(photos, extractor=extractor):
            assert features[: len(quick[path])].tolist() == quick[path].tolist()
            assert features[len(quick[path]) :].all()


def test_its_settings_are_stored_only_where_they_differ(weights):
    quick = as_descriptor("dinov2:size=154,bits=8").spec()
    assert quick == f"{Dinov2().spec()},size=154,bits=8"
    assert as_descriptor(quick).get_params()["bits"] == 8


@pytest.mark.parametrize("setting", ["size=150", "size=14", "bits=4"])
def test_a_bad_setting_is_refused(setting):
    with pytest.raises(ScenesigError, match=r"one of (56 to 518 in steps of 14|8, 32);"):
        as_descriptor(f"dinov2:{setting}")


def test_weights_in_half_precision_under_a_classifiers_names_are_read(weights, photos, tmp_path):
    folder = copy_of(weights, tmp_path / "tuned")
    tensors = load_file(weights / "model.safetensors")
    halved = {f"dinov2.{name}": x.astype(np.float16) for name, x in tensors.items()}
    save_file(halved | {"classifier.bias": np.ones(3)}, folder / "model.safetensors")
    paths = [next(photos.iterdir())]
    np.testing.assert_allclose(
        Dinov2(str(folder)).transform(paths), Dinov2().transform(paths), atol=0.2
    )


def test_a_variant_that_we_cannot_run_is_named(weights, tmp_path):
    folder = copy_of(weights, tmp_path / "other", hidden_act="relu")
    with pytest.raises(ScenesigError, match=r"variant of dinov2 .*relu"):
        Dinov2(str(folder)).find_weights()


def copy_of(weights, folder, **settings):
    shutil.copytree(weights, folder)
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | settings))
    return folder


def test_a_model_of_the_first_release_finds_its_own_dinov2_folder(weights, tmp_path, monkeypatch):
    folder = copy_of(weights, tmp_path / "own", layer_norm_eps=1e-5)
    files = [(folder / name).read_bytes() for name in ("config.json", "model.safetensors")]
    stored = sha256(b"".join(sha256(file).digest() for file in files)).hexdigest()[:16]
    monkeypatch.setenv("SCENESIG_DINOV2", str(folder))
    assert Dinov2(weights=stored, hidden=384).find_weights() == folder


def test_dinov2_is_known_by_its_weights_wherever_they_lie(weights, examples, tmp_path, monkeypatch):
    assert Dinov2(str(weights)).spec() == Dinov2().spec()
    paths = sorted(examples.glob("[co][ip]*/*-0[0-2].jpg"))
    labels = [path.parent.name for path in paths]
    SceneClassifier(Dinov2(str(weights))).fit(paths, labels).save(tmp_path / "model")
    assert str(weights).encode() not in (tmp_path / "model").read_bytes()
    assert SceneClassifier.load(tmp_path / "model").predict(paths).tolist() == labels

    resaved = copy_of(weights, tmp_path / "resaved", transformers_version="9")
    save_file(load_file(weights / "model.safetensors"), resaved / "model.safetensors", {"a": "b"})
    as_first_released = "dinov2:weights=841979360ebc5a28,hidden=384"
    assert Dinov2(str(resaved)).spec() == as_first_released

    other = copy_of(weights, tmp_path / "other", hidden_act="relu")
    monkeypatch.setenv("SCENESIG_DINOV2", str(other))
    with pytest.raises(ScenesigError, match="that the model was trained with"):
        SceneClassifier.load(tmp_path / "model").predict(paths)


def test_dinov2_without_a_network_or_a_folder_says_what_to_do(weights, scenesig, photos, tmp_path):
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = scenesig("index", photos, "--descriptor", "dinov2", status=1, env=offline)
    assert "cannot fetch facebook/dinov2-small" in done.stderr
    with pytest.raises(ScenesigError, match="is not a DINOv2 folder"):
        Dinov2(str(tmp_path)).fit()


def test_refining_with_dinov2_saves_a_fast_model(weights, scenesig, collection):
    examples, photos = collection
    options = "--refine", "dinov2", "--budget", "0.25", "--descriptor", "high-order", "--exhaustive"
    done = scenesig("classify", photos, "--examples", examples, *options, "--save-model", "fast")
    deep = [row for row in tables.parse(done.stdout) if row["decided_by"] == "dinov2"]
    assert len(deep) == 5
    assert all(row["path"].rpartition("/")[2].startswith(row["label"]) for row in deep)
    done = scenesig("classify", photos, "--model", "fast")
    assert {row["decided_by"] for row in tables.parse(done.stdout)} == {"high-order"}
