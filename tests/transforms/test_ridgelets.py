import tracemalloc

import array_api_strict
import numpy as np
import pytest

from scenesig import transforms
from scenesig.transforms import line_angles, ridgelet, ridgelet_signature, slant_stack
from tests.shared import SHARED, needs_shared
from tests.transforms import oracles
from tests.transforms.precision import assert_close, each_precision, noise

NAMES = ["pseudo_polar_fft", "slant_stack", "ridgelet", "ridgelet_signature"]
each_transform = pytest.mark.parametrize("name", NAMES)


@each_transform
@each_precision
@pytest.mark.parametrize("n", [8, 16, 32])
def test_equals_the_literal_definition(name, dtype, tolerance, n):
    image = noise(n, n)
    result = getattr(transforms, name)(image.astype(dtype))
    assert result.real.dtype == dtype
    assert_close(result, getattr(oracles, name)(image), tolerance)


@needs_shared
@each_precision
@pytest.mark.parametrize(
    "case", ["random8", "random16", "delta16", "edge32", "camera32", "camera64", "camera128"]
)
def test_equals_the_reference_implementations(case, dtype, tolerance):
    golden = dict(np.load(SHARED / "golden" / f"ridgelet_{case}.npz"))
    image = golden.pop("image").astype(dtype)
    assert "ridgelet_signature" in golden
    for name, expected in golden.items():
        assert_close(getattr(transforms, name)(image), expected, tolerance)


@pytest.mark.parametrize("n", [128, 256])
def test_signature_is_the_block_means_of_the_transform_on_both_paths(n):
    image = noise(n, n)
    assert_close(ridgelet_signature(image), oracles.block_means(ridgelet(image)))


@pytest.mark.parametrize(("n", "angles"), [(8, 4), (32, 16), (128, 64), (256, 32)])
def test_compact_signature_is_a_subset_of_the_angles(n, angles):
    image = noise(n, n)
    expected = ridgelet_signature(image)[:, :: 2 * n // angles]
    assert_close(ridgelet_signature(image, angles=angles), expected)


@each_transform
def test_works_at_1024_in_under_a_gigabyte(name):
    image = noise(1024, 1024)
    tracemalloc.start()
    exact = getattr(transforms, name)(image)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.8e9
    assert_close(getattr(transforms, name)(image.astype("f4")), exact, 1e-5)


@each_transform
@pytest.mark.parametrize("leading", [(0,), (3, 13), (2, 0)])
def test_accepts_leading_axes(name, leading):
    transform = getattr(transforms, name)
    images = noise(*leading, 64, 64)
    result = transform(images)
    assert result.shape == (*leading, *transform(noise(64, 64)).shape)
    for index in np.ndindex(leading):
        assert_close(result[index], transform(images[index]))


@each_transform
def test_accepts_integers_as_float64(name):
    transform = getattr(transforms, name)
    image = np.arange(64, dtype="u1").reshape(8, 8)
    assert_close(transform(image), transform(image.astype(float)))


@each_transform
def test_accepts_lists_as_float64(name):
    transform = getattr(transforms, name)
    image = np.arange(64, dtype="u1").reshape(8, 8)
    assert_close(transform(image.tolist()), transform(image.astype(float)))


@each_transform
def test_runs_on_any_device_of_the_array_api(name):
    transform = getattr(transforms, name)
    images = noise(3, 16, 16)
    place = array_api_strict.Device("device1")
    result = transform(array_api_strict.asarray(images, device=place))
    assert result.device == place
    on_processor = result.to_device(array_api_strict.Device("CPU_DEVICE"))
    assert_close(np.from_dlpack(on_processor), transform(images))


@each_transform
@pytest.mark.parametrize("shape", [(16,), (4, 4), (12, 12), (16, 32), (16, 16, 3)])
def test_refuses_other_shapes(name, shape):
    with pytest.raises(ValueError, match=str(shape[-1])):
        getattr(transforms, name)(np.zeros(shape))


def test_refuses_complex_images():
    with pytest.raises(TypeError, match="complex"):
        ridgelet(np.zeros((8, 8), complex))


def test_refuses_odd_angle_counts():
    with pytest.raises(ValueError, match="from 4 to 16, got 6"):
        ridgelet_signature(np.zeros((8, 8)), angles=6)


@pytest.mark.parametrize(
    ("degrees", "line"),
    [(0, np.s_[16, :]), (90, np.s_[:, 16]), (45, (np.arange(32), np.arange(32)))],
)
def test_a_line_peaks_at_its_own_angle(degrees, line):
    image = np.zeros((32, 32))
    image[line] = 1
    offset, angle = np.unravel_index(slant_stack(image).argmax(), (64, 64))
    assert (offset, line_angles(32)[angle]) == (32, degrees)
