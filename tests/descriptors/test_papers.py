import numpy as np
import pytest

from scenesig.descriptors import HighOrder, PhaseCoupling, Ridgelet
from scenesig.transforms import foss, phase_coupling, ridgelet_signature, toss

IMAGE = np.random.default_rng(0).integers(0, 256, (256, 256), dtype="u1")


def tiles(side):
    starts = range(0, 256, side)
    cut = [IMAGE[y : y + side, x : x + side].astype(float) for y in starts for x in starts]
    return [tile - tile.mean() for tile in cut]


@pytest.mark.parametrize(("size", "length"), [(16, 96), (32, 256), (64, 640), (128, 1536)])
def test_ridgelet_is_the_signature_of_the_central_square(size, length):
    (features,) = Ridgelet(size).transform([IMAGE[:size, : size + 40]])
    assert len(features) == length
    expected = ridgelet_signature(IMAGE[:size, 20 : size + 20] / 255).ravel()
    np.testing.assert_allclose(features, expected, 1e-4, 1e-6)


def test_ridgelet_describes_a_wide_image_square_by_square():
    panorama = IMAGE[:32, :96]
    expected = Ridgelet(32, angles=8).transform(np.split(panorama, 3, axis=1)).ravel()
    np.testing.assert_allclose(Ridgelet(32, 8, squares=3).transform([panorama])[0], expected, 1e-5)


def test_ridgelet_reduces_without_aliasing():
    stripes = np.tile([0.0, 1.0], (384, 192))
    assert Ridgelet(remove_mean=True).transform([stripes]).max() < 0.15 * (
        Ridgelet(remove_mean=True).transform([stripes[:128, :128]]).max()
    )


@pytest.mark.parametrize("side", [4, 64, 256])
@pytest.mark.parametrize("options", [{}, {"centred": True}, {"formula": "printed"}])
def test_high_order_summarises_the_slices_of_each_tile(side, options):
    third = toss(np.array(tiles(side)), **options)
    fourth = foss(np.array(tiles(side)), **options)
    measures = [
        third.mean(axis=2).min(axis=1),
        np.median(third.mean(axis=1), axis=1),
        fourth.mean(axis=2).min(axis=1),
        fourth.mean(axis=1)[:, -1],
    ]
    expected = np.ravel([[x.mean(), x.var(), np.mean(x**2)] for x in measures])
    (features,) = HighOrder(tile=side, signed_log=False, **options).transform([IMAGE])
    np.testing.assert_allclose(features, expected, 1e-5, 1e-6)
    (fosf,) = HighOrder("fosf", side, **options).transform([IMAGE])
    np.testing.assert_allclose(fosf, (np.sign(expected) * np.log1p(abs(expected)))[6:], 1e-5, 1e-6)


@pytest.mark.parametrize("log_polar", [False, True, "image"])
def test_high_order_finds_no_phase_in_a_flat_image(log_polar):
    assert not HighOrder(log_polar=log_polar).transform([np.full((90, 70), 0.3)]).any()


def test_phase_coupling_averages_over_octave_rings_then_tiles():
    half = phase_coupling(np.array(tiles(64)))
    m, n = np.mgrid[-32:32, -32:32]
    full = np.where(n >= 0, half[..., m, abs(n)], half[..., -m, abs(n)].conj())
    rings = [(np.hypot(m, n) > r / 2) & (np.hypot(m, n) <= r) for r in (4, 8, 16, 32)]
    values = np.array(
        [[x[..., ring].mean(axis=-1) for ring in rings] for x in (full.real, abs(full))]
    )
    values = values.transpose(2, 0, 3, 1).reshape(16, -1)
    expected = np.concatenate([values.mean(axis=0), values.std(axis=0)])
    np.testing.assert_allclose(PhaseCoupling().transform([IMAGE])[0], expected, 1e-5, 1e-8)


def test_phase_coupling_of_one_tile_is_invariant_to_circular_shifts():
    still, moved = PhaseCoupling(256).transform([IMAGE, np.roll(IMAGE, (37, -90), (0, 1))])
    np.testing.assert_allclose(moved, still, 1e-3, 1e-8)
