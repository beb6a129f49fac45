"""The portable path and the deep descriptor, which need PyTorch."""

import json
import shutil
from collections import Counter
from functools import partial
from hashlib import sha256
from itertools import product
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from scenesig import Extractor, SceneClassifier, ScenesigError, transforms
from scenesig.descriptors import Dinov2, Gist, as_descriptor
from scenesig.descriptors.spec import why_no_default
from scenesig.errors import MissingWeights
from scenesig.images.reader import read_picture
from scenesig.transforms.devices import on_device
from scenesig.workflows import classify_by_words, extract
from tests import tables
from tests.descriptors.weight_free import NAMES
from tests.workflows.archive import draw

torch = pytest.importorskip("torch", reason="needs PyTorch, from the deep extra")

# "cpu:0" takes the tensor path on the processor.
DEVICES = ["cpu:0", *["cuda"] * torch.cuda.is_available()]
FUNCTIONS = sorted(set(transforms.__all__) - {"line_angles", "trispectrum"})


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("f4", 1e-4), ("f8", 1e-9)])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_transforms_answer_on_the_tensors_device_with_numpys_values(name, dtype, tolerance, device):
    images = np.random.default_rng(0).random((2, 3, 16, 16)).astype(dtype)
    options = {"reconstruct": {"source": "foss", "method": "recursive"}, "foss": {"centred": True}}
    function = getattr(transforms, name)
    tensor = torch.from_numpy(images).to(device)
    expected, result = (function(x, **options.get(name, {})) for x in (images, tensor))
    assert result.device == tensor.device
    result = result.cpu().resolve_conj().numpy()
    assert result.dtype == expected.dtype
    np.testing.assert_allclose(result, expected, 0, tolerance * abs(expected).max())


@pytest.mark.parametrize("device", DEVICES)
def test_the_callers_reduced_precision_applies_only_to_the_callers_work(device, request):
    images = torch.rand(4, 128, 128, generator=torch.Generator().manual_seed(0)).to(device)
    expected = transforms.ridgelet_signature(images)
    for mode, precision in [(torch.backends.cuda, "tf32"), (torch.backends.mkldnn, "bf16")]:
        request.addfinalizer(partial(setattr, mode.matmul, "fp32_precision", "none"))
        mode.matmul.fp32_precision = precision
    with torch.autocast(images.device.type, torch.bfloat16):
        assert torch.equal(transforms.ridgelet_signature(images), expected)
        assert (images @ images).dtype == torch.bfloat16
    assert torch.backends.cuda.matmul.fp32_precision == "tf32"


@pytest.mark.parametrize("device", DEVICES)
def test_descriptors_on_a_device_give_numpys_values(device, examples):
    descriptor = as_descriptor(
        "+".join(
            [*NAMES, *["mobilenet"] * (not why_no_default()), "high-order:log_polar=true,tile=16"]
        )
    )
    with Extractor(device=device) as extractor:
        paths, features = zip(
            *extract(examples / "city", descriptor, extractor=extractor), strict=True
        )
    ends = np.cumsum([part.width() for part in descriptor.parts()])[:-1]
    for part, in_run in zip(descriptor.parts(), np.hsplit(np.array(features), ends), strict=True):
        expected = part.transform(paths)
        prepared = np.stack([part.prepare(read_picture(path)) for path in paths])
        on_tensors = on_device(part.compute, prepared, device).cpu()
        for values in (in_run, on_tensors):
            np.testing.assert_allclose(
                values, expected, 0, 2e-4 * abs(expected).max(), err_msg=part.name
            )


@pytest.mark.parametrize("device", DEVICES)
def test_words_on_a_device_give_the_same_labels(device, tiny_siglip, tmp_path):
    for category, number in product(["sea", "wood", "town"], range(15)):
        draw(tmp_path / f"{category}-{number}.jpg", category)
    with Extractor(jobs=0, device=device) as extractor:
        rows = classify_by_words(tmp_path, ["sea", "wood"], "gist", extractor=extractor).rows
    found = Counter((Path(row.path).name.partition("-")[0], row.label) for row in rows if row.label)
    assert found == {("sea", "sea"): 15, ("wood", "wood"): 15}


def test_inherited_precision_settings_stay_inherited(request):
    modes = [torch.backends.cuda.matmul, torch.backends.mkldnn.matmul, torch.backends.mkldnn.conv]
    request.addfinalizer(partial(setattr, torch.backends, "fp32_precision", "none"))
    torch.backends.fp32_precision = "tf32"
    transforms.ridgelet_signature(torch.eye(8))
    assert {mode.fp32_precision for mode in modes} == {"tf32"}
    torch.backends.fp32_precision = "ieee"
    assert {mode.fp32_precision for mode in modes} == {"ieee"}


each_way_to_be_full = pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB"),
        RuntimeError("CUDA error: out of memory"),
        RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR"),
        RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    ],
)


@each_way_to_be_full
def test_a_full_gpu_is_explained_in_a_run(error, monkeypatch, photos):
    monkeypatch.setattr(Gist, "compute", Mock(side_effect=error))
    with Extractor(0, device="cpu:0") as extractor, pytest.raises(ScenesigError, match="stop what"):
        list(extract(photos, "gist", extractor=extractor))


@each_way_to_be_full
def test_a_full_gpu_is_explained_at_the_start(error, monkeypatch):
    monkeypatch.setattr(torch, "ones", Mock(side_effect=error))
    with pytest.raises(ScenesigError, match="stop what else runs on it"):
        Extractor(device="cpu:0")


def test_an_old_driver_is_explained(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", Mock(side_effect=RuntimeError("The driver is too old")))
    with pytest.raises(ScenesigError, match=r"too old.*update the NVIDIA driver"):
        Extractor(device="cuda")


def test_a_gpu_that_is_not_there_is_an_error(scenesig, photos):
    done = scenesig("index", photos, "--device", "cuda:99", status=1)
    assert "there is no GPU cuda:99" in done.stderr


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    pytest.importorskip("transformers", reason="needs the deep extra")
    try:
        cached = Dinov2().find_weights()
    except MissingWeights as error:
        pytest.skip(str(error))
    folder = tmp_path_factory.mktemp("weights")
    for name in ("config.json", "model.safetensors"):
        shutil.copyfile(cached / name, folder / name)
    return folder


@pytest.mark.parametrize("device", ["cpu", *DEVICES[1:]])
def test_dinov2_equals_the_pooled_tokens_of_transformers(weights, photos, device):
    from PIL import Image
    from transformers import AutoModel

    path = next(photos.iterdir())
    pixels = np.asarray(Image.open(path).resize((224, 224))) / 255
    pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        output = AutoModel.from_pretrained(weights)(
            torch.tensor(pixels).float().permute(2, 0, 1)[None]
        )
    expected = torch.cat([output.pooler_output, output.last_hidden_state[:, 1:].mean(dim=1)], dim=1)
    with Extractor(jobs=0, device=device) as extractor:
        [(_, features)] = extract(path, "dinov2", extractor=extractor)
    np.testing.assert_allclose(features, expected[0], atol=1e-3)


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


def test_refining_with_dinov2_saves_a_model_that_needs_no_pytorch(weights, scenesig, collection):
    examples, photos = collection
    options = "--refine", "dinov2", "--budget", "0.25", "--descriptor", "high-order", "--exhaustive"
    done = scenesig("classify", photos, "--examples", examples, *options, "--save-model", "fast")
    deep = [row for row in tables.parse(done.stdout) if row["decided_by"] == "dinov2"]
    assert len(deep) == 5
    assert all(row["path"].rpartition("/")[2].startswith(row["label"]) for row in deep)
    done = scenesig("classify", photos, "--model", "fast", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert " numpy\n" in done.stderr
    assert " torch\n" not in done.stderr
