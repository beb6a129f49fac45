import numpy as np
import pytest

from scenesig.descriptors import EdgeHistogram, Gist, HomogeneousTexture
from tests.shared import SHARED, needs_shared

IMAGE = np.random.default_rng(0).integers(0, 256, (128, 128), dtype="u1")


@needs_shared
@pytest.mark.parametrize(
    ("descriptor", "images", "expected", "tolerance"),
    [
        (Gist(256), "image256", "gist256", 1e-5),
        (Gist(128), "image128", "gist128", 1e-5),
        (HomogeneousTexture(), "image128", "homogeneous_texture128", 1e-3),
    ],
)
def test_equals_the_reference_software(descriptor, images, expected, tolerance):
    golden = np.load(SHARED / "golden" / "baselines.npz")
    np.testing.assert_allclose(descriptor.transform(golden[images]), golden[expected], 0, tolerance)


@needs_shared
@pytest.mark.parametrize("case", ["256", "128", "_wide"])
def test_edge_histogram_equals_the_reference_software_but_for_ties(case):
    golden = np.load(SHARED / "golden" / "baselines.npz")
    errors = abs(
        EdgeHistogram().transform(golden[f"image{case}"]) - golden[f"edge_histogram{case}"]
    )
    assert (errors > 1e-6).sum(axis=1).max() <= 2  # one block, moved between two bins
    assert errors.max() < 0.02


@pytest.mark.parametrize("side", [32, 64])
def test_gist_equals_the_literal_definition(side):
    image = IMAGE[:side, :side].astype(float)
    g = np.pad(np.log(1 + 255 * (image - image.min()) / np.ptp(image)), 5, "symmetric")
    f = np.fft.fftfreq(len(g), 1 / len(g))

    def blur(x):
        return np.fft.ifft2(np.fft.fft2(x) * 2 ** (-(f[:, None] ** 2 + f**2) / 16)).real

    d = g - blur(g)
    o = np.pad((d / (0.2 + np.sqrt(abs(blur(d**2)))))[5:-5, 5:-5], 32, "symmetric")
    fy, fx = np.meshgrid(*[np.fft.fftfreq(len(o))] * 2, indexing="ij")
    expected = []
    for s, q in np.ndindex(4, 8):
        delta = np.angle(np.exp(1j * (np.arctan2(fy, fx) + np.pi * q / 8)))
        gain = np.exp(-3.5 * (np.hypot(fx, fy) / (0.3 / 1.85**s) - 1) ** 2 - 2 * np.pi * delta**2)
        modulus = abs(np.fft.ifft2(np.fft.fft2(o) * gain))[32:-32, 32:-32]
        expected += list(modulus.reshape(4, side // 4, 4, -1).mean(axis=(1, 3)).T.ravel())
    np.testing.assert_allclose(Gist(side).transform([IMAGE[:side, :side]])[0], expected, 0, 1e-5)


def test_edge_histogram_equals_the_literal_definition():
    image = np.kron(IMAGE[:47, :67] // 12, np.ones((3, 3)))
    rows, columns = image.shape
    b = 4
    counts = np.zeros((16, 5))
    blocks = np.zeros((16, 1))
    for y in range(0, rows - b + 1, b):
        for x in range(0, columns - b + 1, b):
            (p, q), (r, s) = image[y : y + b, x : x + b].reshape(2, 2, 2, 2).mean(axis=(1, 3))
            diagonals = [2**0.5 * (p - s), 2**0.5 * (q - r)]
            strengths = np.abs([p + r - q - s, p + q - r - s, *diagonals, 2 * (p - q - r + s)])
            region = 4 * (4 * y // rows) + 4 * x // columns
            blocks[region] += 1
            counts[region, strengths.argmax()] += strengths.max() >= 11
    result = EdgeHistogram().transform([image.astype("u1")])[0]
    np.testing.assert_allclose(result, (counts / blocks).ravel(), 0, 1e-6)


def test_homogeneous_texture_equals_the_literal_definition():
    from scipy.ndimage import map_coordinates

    waves = np.exp(-2j * np.pi * np.outer(np.arange(-192, 193) / 3, np.arange(128) - 64) / 128)
    r, i = np.mgrid[:64, :180]
    points = 192 + 3 * r * np.array([np.cos(np.radians(i)), np.sin(np.radians(i))])
    power = abs(map_coordinates(waves @ IMAGE @ waves.T, points, order=1)) ** 2 * r**2 / 16
    channels = []
    for s, m in np.ndindex(5, 6):
        b = 2 ** (s + 1)
        offset = (i + 90 - 30 * m) % 180 - 89.5
        gain = 2 ** (-2 * ((r - 1.5 * b + 1.5) / (b / 2)) ** 2 - 2 * (offset / 15) ** 2)
        channels.append([np.log(1 + np.mean(power * gain)), np.log(1 + np.std(power * gain))])
    expected = [IMAGE.mean(), IMAGE.std(), *np.transpose(channels).ravel()]
    np.testing.assert_allclose(HomogeneousTexture().transform([IMAGE])[0], expected, 0, 1e-3)
