"""Fetching weights from a stand-in for the Hugging Face Hub."""

import hashlib
import shutil
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from safetensors.numpy import save

from scenesig import Extractor
from scenesig.descriptors import Mobilenet, dinov2, spec
from scenesig.descriptors.mobilenet import RELEASE
from scenesig.workflows import train
from tests import tables
from tests.shared import needs_weights
from tests.tables import assert_same_rows

FALLBACK = "Using the descriptor scene alone"
QUICK = "scene+mobilenet"
BLOCK_PAGE = b"<html>This site is blocked</html>"


def weights_file():
    return Mobilenet().find_weights() / "model.safetensors"


class Hub(ThreadingHTTPServer):
    """Serves `content` as every file, and notes each request."""

    content = save({"weight": np.ones(3)})
    refusals = 0  # of the first requests, as too many
    is_silent = False
    is_blocked = False  # by a proxy, which answers in its place

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubHandler)
        self.requests = []
        self.closing = threading.Event()


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.requests.append((self.path, str(self.headers)))
        if hub.is_silent:
            hub.closing.wait()
            return
        content = BLOCK_PAGE if hub.is_blocked else hub.content
        self.send_response(429 if len(hub.requests) <= hub.refusals else 200)
        self.send_header("Content-Length", str(len(content)))
        if not hub.is_blocked:
            self.send_header("X-Repo-Commit", self.path.split("/")[-2])
            self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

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
        for name in ("HF_HUB_OFFLINE", "SCENESIG_MOBILENET", "SCENESIG_DINOV2"):
            monkeypatch.delenv(name, raising=False)
        yield server
        server.closing.set()
        server.shutdown()


@pytest.fixture
def fetch(scenesig, photos):
    def fetch(descriptor="mobilenet", **options):
        photo = next(photos.iterdir())
        command = "extract", photo, "--descriptor", descriptor, "--no-index", "--out", "x.npz"
        return scenesig(*command, **options).stderr

    return fetch


def deciders(done):
    return {row["decided_by"] for row in tables.parse(done.stdout)}


@needs_weights
def test_the_weights_are_fetched_only_when_no_sound_copy_is_cached(
    hub, scenesig, examples, photos, tmp_path
):
    hub.content = weights_file().read_bytes()
    command = "classify", photos, "--examples", examples, "--no-index", "--descriptor", QUICK
    done = scenesig(*command, env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert deciders(done) == {QUICK}
    assert done.stderr.count(f"Fetching model.safetensors of {RELEASE.name} (15 MB)") == 1
    assert " torch\n" not in done.stderr
    for path, headers in hub.requests:
        assert path == f"/{RELEASE.name}/resolve/{RELEASE.revision}/model.safetensors"
        assert "Bearer hf_secret" in headers
        assert not any(word in headers for word in ("torch", "agent/"))

    hub.requests.clear()
    assert_same_rows(scenesig(*command).stdout, done.stdout)
    assert not hub.requests
    (cached,) = (tmp_path / "cache").glob("*/snapshots/*/*")
    cached.write_bytes(hub.content[:-4] + b"spot")
    assert_same_rows(scenesig(*command).stdout, done.stdout)


@needs_weights
def test_a_passing_refusal_is_tried_again(hub, fetch):
    hub.content, hub.refusals = weights_file().read_bytes(), 2
    assert "Read 1;" in fetch()


@needs_weights
def test_a_proxys_block_page_does_not_outlast_the_block(hub, fetch):
    hub.content, hub.is_blocked = weights_file().read_bytes(), True
    assert "cannot fetch" in fetch(status=1)
    hub.is_blocked = False
    assert "Read 1;" in fetch()


def test_a_wrong_file_of_settings_in_the_cache_is_not_used(hub, fetch, tmp_path):
    release = dinov2.RELEASE
    repository = tmp_path / "cache" / f"models--{release.name.replace('/', '--')}"
    (snapshot := repository / "snapshots" / release.revision).mkdir(parents=True)
    (snapshot / "config.json").write_bytes(BLOCK_PAGE)
    assert "wrong digest" in fetch("dinov2", status=1)
    assert hub.requests[-1][0].endswith("/config.json")


def test_without_a_network_nothing_is_tried_again(hub, fetch, monkeypatch):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{unheard.getsockname()[1]}")
        (line,) = fetch(status=1).splitlines()
    assert "Connect" in line
    assert "set SCENESIG_MOBILENET" in line


@pytest.mark.parametrize(("is_silent", "reason"), [(False, "wrong digest"), (True, "Timeout")])
def test_without_the_weights_the_default_falls_back_with_one_warning(
    is_silent, reason, hub, scenesig, examples, photos, monkeypatch
):
    hub.is_silent = is_silent
    monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "1" if is_silent else "60")
    done = scenesig("classify", photos, "--examples", examples, "--exhaustive", "--quiet")
    assert deciders(done) == {"scene"}
    (line,) = done.stderr.splitlines()
    assert FALLBACK in line
    assert reason in line


@needs_weights
def test_without_dinov2_the_default_keeps_mobilenet_but_writes_no_tags(
    hub, scenesig, examples, photos
):
    hub.content = weights_file().read_bytes()
    command = "classify", photos, "--examples", examples
    done = scenesig(*command)
    assert deciders(done) == {QUICK}
    assert f"Using the descriptor {QUICK} alone" in done.stderr
    refused = scenesig(*command, "--link-into", "sorted", status=1)
    assert "set SCENESIG_DINOV2" in refused.stderr
    assert f"add --descriptor {QUICK}" in refused.stderr


@needs_weights
def test_a_fallback_of_several_parts_stays_one_in_grey(no_weights, monkeypatch):
    monkeypatch.setattr(spec, "_usable_default", lambda: (QUICK, "there is no network"))
    assert "there is no network" in spec.as_descriptor("default").in_grey().fallback_reason


@needs_weights
def test_a_run_that_requires_the_network_never_falls_back(
    hub, scenesig, examples, photos, tmp_path
):
    model_file = tmp_path / "default.model"
    train(examples, QUICK, extractor=Extractor(0)).classifier.save(model_file)
    for source in [("--model", model_file), ("--examples", examples, "--descriptor", "mobilenet")]:
        done = scenesig("classify", photos, *source, "--no-index", status=1)
        assert "set SCENESIG_MOBILENET" in done.stderr
    shutil.copyfile(weights_file(), tmp_path / "model.safetensors")
    hub.requests.clear()
    folder = {"SCENESIG_MOBILENET": str(tmp_path)}
    done = scenesig("classify", photos, "--model", model_file, "--no-index", env=folder)
    assert (deciders(done), hub.requests) == ({QUICK}, [])


def test_commands_that_need_no_weights_ask_for_nothing(hub, scenesig, examples, photos):
    scenesig("demo")
    scenesig("classify", photos, "--examples", examples, "--descriptor", "scene")
    scenesig("train", examples, "--descriptor", "ridgelet+high-order", "--out", "model")
    scenesig("search", next(photos.iterdir()), "--in", photos, "--model", "model")
    scenesig("index", "--info")
    assert not hub.requests
