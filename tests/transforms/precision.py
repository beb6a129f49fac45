"""How near a transform must come to what is expected, and noise to try it on."""

import numpy as np
import pytest

each_precision = pytest.mark.parametrize(("dtype", "tolerance"), [("f8", 1e-10), ("f4", 1e-5)])


def noise(*shape):
    return np.random.default_rng(0).normal(0.3, 1, shape)


def assert_close(actual, expected, tolerance=1e-10):
    assert actual.shape == expected.shape
    assert abs(actual - expected).max() <= tolerance * abs(expected).max()
