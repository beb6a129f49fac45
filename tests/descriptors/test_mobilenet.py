"""The small network, its weights, and the default that is built on it."""

import importlib.util
import shutil
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file, save, save_file

from scenesig import Extractor, SceneClassifier, ScenesigError
from scenesig.descriptors import Mobilenet
from scenesig.descriptors.mobilenet import RELEASE
from scenesig.workflows import train
from tests import tables
from tests.fixtures.reference import reference_image
from tests.shared import needs_mobilenet
from tests.tables import assert_same_rows

FALLBACK = "Using the descriptor scene alone"


@cache
def weights_file():
    return Mobilenet().find_weights() / "model.safetensors"


@needs_mobilenet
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


@needs_mobilenet
def test_its_values_are_those_that_stored_models_rely_on():
    features = Mobilenet().transform([reference_image()])[0]
    ramp = np.linspace(0, 1, 280)
    frozen = [2.0583, 2.4415, 1.6253, 1.8066, 2.2676, 2.0428, 1.7597, 2.0662]
    assert (features.reshape(8, -1) @ ramp).tolist() == pytest.approx(frozen, rel=1e-3)


@needs_mobilenet
def test_its_values_do_not_depend_on_the_batch(photos):
    paths = sorted(photos.iterdir())[:7]
    alone = [Mobilenet().transform([path])[0] for path in paths]
    np.testing.assert_allclose(Mobilenet().transform(paths), alone, atol=1e-5)


@needs_mobilenet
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


@needs_mobilenet
def test_it_is_part_of_the_default_in_python(examples):
    paths = sorted(examples.glob("*/*-0[01].jpg"))
    model = SceneClassifier().fit(paths, [path.parent.name for path in paths])
    assert model.measurement_.title == "scene+mobilenet"


class Hub(ThreadingHTTPServer):
    """Serves `content` as every file. It notes each request, and can stall."""

    content = save({"weight": np.ones(3)})
    stalls_at = None  # after so many bytes of it

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.requests = []
        self.closing = threading.Event()


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, str(self.headers)))
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        if hub.stalls_at != 0:
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(hub.content) - start))
            self.end_headers()
            self.wfile.write(hub.content[start : hub.stalls_at])
        if hub.stalls_at is not None:
            hub.closing.wait()

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A stand-in for the Hub, and an empty cache, for the commands that the test starts."""
    with Hub() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("HF_TOKEN", "hf_secret")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_HUB_OFFLINE", "SCENESIG_MOBILENET"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.closing.set()
        server.shutdown()


def deciders(done):
    return {row["decided_by"] for row in tables.parse(done.stdout)}


@needs_mobilenet
def test_the_weights_are_fetched_only_when_no_sound_copy_is_cached(
    hub, scenesig, examples, photos, tmp_path
):
    hub.content = weights_file().read_bytes()
    command = "classify", photos, "--examples", examples, "--no-index"
    done = scenesig(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert deciders(done) == {"scene+mobilenet"}
    assert done.stderr.count(f"Fetching model.safetensors of {RELEASE.name} (15 MB)") == 1
    assert " torch\n" not in done.stderr
    for path, headers in hub.requests:
        assert path == f"/{RELEASE.name}/resolve/{RELEASE.revision}/model.safetensors"
        assert not any(word in headers for word in ("secret", "torch", "agent/"))

    hub.requests.clear()
    assert_same_rows(scenesig(*command).stdout, done.stdout)
    assert not hub.requests
    (cached,) = (tmp_path / "cache").glob("*/snapshots/*/*")
    cached.write_bytes(hub.content[:-4] + b"spot")
    assert_same_rows(scenesig(*command).stdout, done.stdout)


@needs_mobilenet
def test_a_download_goes_on_from_where_it_was_cut_off(hub, scenesig, photos):
    hub.content, hub.stalls_at = weights_file().read_bytes(), 2**22
    command = "index", next(photos.iterdir()), "--descriptor", "mobilenet", "--index", "new"
    assert "no answer" in scenesig(*command, status=1).stderr
    hub.stalls_at = None
    scenesig(*command)
    assert f"Range: bytes={2**22}-" in hub.requests[-1][1]


@pytest.mark.parametrize(("stalls_at", "reason"), [(None, "wrong digest"), (0, "no answer")])
def test_without_the_weights_the_default_falls_back_with_one_warning(
    stalls_at, reason, hub, scenesig, examples, photos, monkeypatch
):
    hub.stalls_at = stalls_at
    monkeypatch.setenv("HF_HUB_DOWNLOAD_TIMEOUT", "900")
    done = scenesig("classify", photos, "--examples", examples, "--exhaustive", "--quiet")
    assert deciders(done) == {"scene"}
    (line,) = done.stderr.splitlines()
    assert FALLBACK in line
    assert reason in line


@needs_mobilenet
def test_a_run_that_requires_the_network_never_falls_back(
    hub, scenesig, examples, photos, tmp_path
):
    model_file = tmp_path / "default.model"
    train(examples, extractor=Extractor(0)).classifier.save(model_file)
    for source in [("--model", model_file), ("--examples", examples, "--descriptor", "mobilenet")]:
        done = scenesig("classify", photos, *source, "--no-index", status=1)
        assert "set SCENESIG_MOBILENET" in done.stderr
    shutil.copyfile(weights_file(), tmp_path / "model.safetensors")
    hub.requests.clear()
    folder = {"SCENESIG_MOBILENET": str(tmp_path)}
    done = scenesig("classify", photos, "--model", model_file, "--no-index", env=folder)
    assert (deciders(done), hub.requests) == ({"scene+mobilenet"}, [])


def test_commands_that_need_no_weights_ask_for_nothing(hub, scenesig, examples, photos):
    scenesig("demo")
    scenesig("classify", photos, "--examples", examples, "--descriptor", "scene")
    scenesig("train", examples, "--descriptor", "ridgelet+high-order", "--out", "model")
    scenesig("search", next(photos.iterdir()), "--in", photos, "--model", "model")
    scenesig("index", "--info")
    assert not hub.requests


@needs_mobilenet
def test_onnx_runtime_keeps_no_record_of_this_machine(scenesig, photos, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    (home := tmp_path / "home").mkdir()
    env = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "TMPDIR"], str(home))
    env["SCENESIG_MOBILENET"] = str(weights_file().parent)
    command = "extract", photos, "--descriptor", "mobilenet", "--no-index", "--out", "x.npz"
    scenesig(*command, env=env, fresh=True)  # libraries find their folders as they are imported
    assert [path for path in home.rglob("*") if path.is_file()] == []


@needs_mobilenet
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
