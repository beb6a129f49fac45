import numpy as np
import pytest

from scenesig.transforms import inverse_ridgelet, ridgelet, ridgelet_adjoint


@pytest.mark.parametrize("n", [8, 32, 128])
def test_adjoint_moves_the_transform_across_an_inner_product(n):
    rng = np.random.default_rng(n)
    image = rng.normal(size=(n, n))
    coefficients = rng.normal(size=(2 * n, 2 * n))
    expected = np.sum(ridgelet(image) * coefficients)
    assert np.sum(image * ridgelet_adjoint(coefficients)) == pytest.approx(expected, rel=1e-11)


def test_adjoint_is_the_transposed_matrix():
    forward = ridgelet(np.eye(64).reshape(64, 8, 8)).reshape(64, 256)
    backward = ridgelet_adjoint(np.eye(256).reshape(256, 16, 16)).reshape(256, 64)
    np.testing.assert_allclose(backward, forward.T, atol=1e-12)


@pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-9), ("f4", 1e-4)])
@pytest.mark.parametrize("n", [8, 128])
def test_inverse_returns_the_image(n, dtype, tolerance):
    image = np.random.default_rng(0).random((n, n)).astype(dtype)
    restored = inverse_ridgelet(ridgelet(image))
    assert restored.dtype == dtype
    assert abs(restored - image).max() < tolerance


def test_each_image_of_a_batch_converges_at_its_own_scale():
    scales = np.array([0, 1e-20, 1, 1e20], "f4")[:, None, None]
    images = np.random.default_rng(0).random((4, 16, 16), "f4") * scales
    assert (abs(inverse_ridgelet(ridgelet(images)) - images) <= 1e-4 * scales).all()


def test_refuses_a_tolerance_of_zero():
    with pytest.raises(ValueError, match="between 0 and 1"):
        inverse_ridgelet(np.ones((16, 16)), tolerance=0)
