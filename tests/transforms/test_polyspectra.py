import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scenesig.transforms import bispectrum, phase_coupling, toss, trispectrum
from tests.transforms import oracles

IMAGE = np.random.default_rng(3).normal(size=(3, 4))


def test_bispectrum_is_the_transform_of_the_triple_correlation():
    correlation = np.zeros((3, 4, 3, 4))
    for a, b, c, d in np.ndindex(correlation.shape):
        moved = np.roll(IMAGE, (-a, -b), (0, 1)) * np.roll(IMAGE, (-c, -d), (0, 1))
        correlation[a, b, c, d] = np.sum(IMAGE * moved)
    np.testing.assert_allclose(bispectrum(IMAGE), np.fft.fftn(correlation), atol=1e-10)


def test_trispectrum_is_the_quadruple_product():
    f = oracles.dft(IMAGE)
    result = trispectrum(IMAGE)
    for a, b, c, d, e, g in np.ndindex(3, 4, 3, 4, 3, 4):
        expected = f[a, b] * f[c, d] * f[e, g] * f[(a + c + e) % 3, (b + d + g) % 4].conj()
        assert abs(result[a, b, c, d, e, g] - expected) < 1e-9


def test_chosen_frequencies_index_the_full_bispectrum():
    images = np.stack([IMAGE, 2 * IMAGE])
    chosen = bispectrum(images, [[1, 2], [-1, 0]], [2, 3])
    np.testing.assert_allclose(chosen, bispectrum(images)[:, [1, 2], [2, 0], 2, 3])


def test_chosen_frequencies_index_the_full_trispectrum():
    single = trispectrum(IMAGE, (1, 2), (0, 1), (2, 2))
    np.testing.assert_allclose(single, trispectrum(IMAGE)[1, 2, 0, 1, 2, 2])


def test_refuses_a_full_spectrum_that_is_too_large():
    with pytest.raises(ValueError, match="choose frequencies"):
        bispectrum(np.zeros((128, 128)))


def test_refuses_partial_frequencies():
    with pytest.raises(ValueError, match="2 integer arrays"):
        bispectrum(IMAGE, [1, 1])


def test_coupling_is_the_mean_unit_vector_over_all_splits():
    expected = np.zeros((2, 3, 4), complex)
    for order, spectrum in enumerate([bispectrum(IMAGE), trispectrum(IMAGE)]):
        for index in np.ndindex(spectrum.shape):
            total = sum(index[::2]) % 3, sum(index[1::2]) % 4
            expected[order][total] += spectrum[index] / abs(spectrum[index]) / 12 ** (order + 1)
    np.testing.assert_allclose(phase_coupling(IMAGE), expected[..., :3], atol=1e-12)


@given(st.integers(0, 99), st.integers(-20, 20), st.integers(-20, 20))
def test_coupling_is_invariant_to_circular_shifts(seed, down, along):
    image = np.random.default_rng(seed).random((16, 21))
    moved = np.roll(image, (down, along), (0, 1))
    np.testing.assert_allclose(phase_coupling(moved), phase_coupling(image), atol=1e-10)


def test_toss_is_not_invariant_to_circular_shifts():
    image = np.random.default_rng(0).random((16, 16))
    assert abs(toss(np.roll(image, 3, axis=0)) - toss(image)).max() > 2 * np.pi
