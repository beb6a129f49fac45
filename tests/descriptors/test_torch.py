"""The path for a GPU, which needs PyTorch."""

from collections import Counter
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from scenesig import Extractor, ScenesigError, transforms
from scenesig.descriptors import Dinov2, Gist, Siglip, as_descriptor
from scenesig.descriptors.spec import why_no_default
from scenesig.errors import MissingWeights
from scenesig.images.reader import read_picture
from scenesig.transforms.devices import on_device
from scenesig.workflows import classify_by_words, extract
from tests.descriptors.weight_free import NAMES
from tests.workflows.archive import draw

torch = pytest.importorskip("torch", reason="needs PyTorch, from the gpu extra")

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


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("bits", "least_cosine"), [(32, 0.99999), (8, 0.98)])
@pytest.mark.parametrize("kind", [Dinov2, Siglip])
def test_a_transformer_on_a_device_gives_onnx_runtimes_values(
    kind, bits, least_cosine, device, tiny_siglip, photos
):
    """In 8 bits, a value that rounds the other way grows through the layers."""
    descriptor = kind(size=112 if kind is Dinov2 else 224, bits=bits)
    try:
        descriptor.find_weights()
    except MissingWeights as error:
        pytest.skip(str(error))
    prepared = np.stack(
        [descriptor.prepare(read_picture(x)) for x in sorted(photos.iterdir())[::7]]
    )
    found, expected = (descriptor.compute_on(prepared, x) for x in (device, "cpu"))
    lengths = [np.linalg.norm(x, axis=1) for x in (found, expected)]
    assert (np.vecdot(found, expected) / np.prod(lengths, axis=0)).min() > least_cosine
    np.testing.assert_allclose(*lengths, rtol=0.05)
