import numpy as np
import pytest

from scenesig.transforms import foss, log_polar, reconstruct, toss
from tests.transforms import oracles

both = pytest.mark.parametrize(("statistic", "parts"), [(toss, 2), (foss, 3)])


def noise(*shape):
    return np.random.default_rng(1).normal(size=shape)


@both
@pytest.mark.parametrize("shape", [(2, 2), (8, 8), (7, 10), (1, 5), (12, 9)])
@pytest.mark.parametrize("centred", [False, True])
def test_equals_the_literal_sum_over_splits(statistic, parts, shape, centred):
    expected = oracles.structure(noise(*shape), parts, centred)
    np.testing.assert_allclose(statistic(noise(*shape), centred=centred), expected, 0, 1e-9)


@both
def test_printed_formulas_are_as_printed(statistic, parts):
    image = noise(8, 10)
    printed = statistic(image, formula="printed")
    np.testing.assert_allclose(printed, oracles.printed_structure(image, parts), 0, 1e-9)


@both
def test_printed_formulas_differ_from_the_definition(statistic, parts):
    image = noise(8, 10)
    printed = statistic(image, formula="printed")
    assert abs(printed - statistic(image)).max() > 1


@both
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_bins_with_no_imaginary_part_have_phases_of_exactly_zero_or_pi(statistic, parts, dtype):
    image = np.random.default_rng(2).integers(-9, 9, (12, 12)).astype(float)
    symmetric = image + np.roll(image[::-1, ::-1], 1, axis=(0, 1))
    for case in (symmetric, np.tile(image[:3, :4], (4, 3)), np.full((6, 6), 0.1), np.zeros((4, 4))):
        result = statistic(case.astype(dtype))
        assert result.dtype == dtype
        np.testing.assert_allclose(result, oracles.structure(case, parts), 1e-6, 1e-9)


def test_refuses_an_unknown_formula():
    with pytest.raises(ValueError, match="'definition' or 'printed'"):
        toss(noise(4, 4), formula="fast")


@pytest.mark.parametrize("shape", [(16, 16), (9, 12)])
def test_phase_alone_is_the_images_spectrum_at_unit_magnitude(shape):
    spectrum = np.fft.fft2(noise(*shape))
    np.testing.assert_allclose(np.fft.fft2(reconstruct(noise(*shape))), spectrum / abs(spectrum))


@pytest.mark.parametrize(("source", "statistic"), [("toss", toss), ("foss", foss)])
def test_direct_reconstruction_uses_the_statistic_as_the_phase(source, statistic):
    image = noise(9, 9)
    image -= image.mean()
    spectrum = np.fft.fft2(reconstruct(image, source))[:5, :5]
    np.testing.assert_allclose(spectrum, np.exp(-1j * statistic(image)), atol=1e-9)


@pytest.mark.parametrize("source", ["toss", "foss"])
def test_recursive_reconstruction_is_the_phase_only_image_shifted(source):
    image = noise(33, 41) + 1
    spectrum = np.fft.fft2(reconstruct(image))
    m = np.fft.fftfreq(33, 1 / 33)[:, None]
    n = np.fft.fftfreq(41, 1 / 41)
    shifted = np.fft.ifft2(spectrum / spectrum[1, 0] ** m / spectrum[0, 1] ** n).real
    np.testing.assert_allclose(reconstruct(image, source, method="recursive"), shifted, atol=1e-8)


def test_log_polar_samples_a_plane_exactly():
    down, along = np.indices((32, 48)) - np.array([15.5, 23.5])[:, None, None]
    radius = np.geomspace(0.5, 15.5, 32)[:, None]
    angle = np.arange(48) * 2 * np.pi / 48
    expected = radius * (2 * np.sin(angle) + 3 * np.cos(angle))
    np.testing.assert_allclose(log_polar(2 * down + 3 * along), expected, atol=1e-10)


def test_log_polar_makes_a_quarter_turn_a_shift():
    image = noise(16, 16)
    turned = log_polar(np.rot90(image, -1))
    np.testing.assert_allclose(turned, np.roll(log_polar(image), 4, axis=1), atol=1e-10)
