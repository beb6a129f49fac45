"""The blocks of the default recipe, against literal definitions."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest

from scenesig.descriptors import Colour, Covariance, Patterns, RidgeletPyramid, Scene
from scenesig.descriptors.contrast import normalise_contrast
from scenesig.descriptors.log_covariance import log_covariance
from scenesig.learning.blocks import symmetries
from tests.fixtures.reference import reference_image
from tests.transforms import oracles

COLOUR = reference_image()[:128, :128]
GREY = COLOUR[..., 0]
AROUND = [(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)]


def pooled(channels, ceiling, octaves):
    side = channels[0].shape[0]
    y, x = np.indices((side, side)) / (side - 1)
    flat = np.reshape([*channels, x**2, y**2, (1 - x) ** 2, (1 - y) ** 2], (-1, side * side))
    values, vectors = np.linalg.eigh(np.cov(flat, bias=True))
    octave_counts = sum(1 - (1 - values / ceiling) ** 2**k for k in range(octaves))
    matrix = vectors * np.log(2) * octave_counts @ vectors.T
    return np.concatenate([flat.mean(axis=1), matrix[np.triu_indices(len(flat))]])


def test_the_recipe_has_at_most_3000_values():
    assert Scene().width() == 2614


@pytest.mark.parametrize("descriptor", [Scene(), RidgeletPyramid(), Patterns()], ids=repr)
def test_each_symmetry_of_the_square_only_reorders_the_features(descriptor):
    images = [reference_image().repeat(2, 0)[:256, :256]]
    for step in range(7):
        images.append(images[-1].swapaxes(0, 1) if step % 2 else images[-1][:, ::-1])
    features = descriptor.transform(images)
    orders = symmetries(descriptor.blocks())
    assert len(np.unique(orders, axis=0)) == 8
    np.testing.assert_allclose(features, features[0][orders], 0, 1e-3)


def test_the_chain_of_products_is_a_logarithm_above_its_floor():
    variances = np.geomspace(0.01, 1, 8)
    channels = np.sqrt(8 * variances)[:, None] * np.hstack([np.eye(8), -np.eye(8)])
    diagonal = log_covariance(channels[None], 64, 20)[0, 8:][np.equal(*np.triu_indices(8))]
    assert np.ptp(diagonal - np.log(variances)) < 0.02


def test_covariance_equals_its_definition():
    def cells(plane, spacing=1):
        places = 63.5 + (np.arange(len(plane)) - (len(plane) - 1) / 2) * spacing
        tents = [np.maximum(0, 4 - abs(places - (4 * cell + 1.5))) for cell in range(32)]
        return np.array([[np.average(plane, weights=np.outer(a, b)) for b in tents] for a in tents])

    def corners(x):
        return [x[:-1, :-1], x[:-1, 1:], x[1:, :-1], x[1:, 1:]]

    def edges(image):
        a, b, c, d = corners(image)
        planes = np.zeros((8, *a.shape))
        for at in np.ndindex(a.shape):
            gradient = (c + d - a - b)[at], (b + d - a - c)[at]
            first = int(np.arctan2(*gradient) // (np.pi / 4)) % 8
            pair = [first, (first + 1) % 8]
            units = [np.divide(AROUND[i], np.hypot(*AROUND[i])) for i in pair]
            planes[pair, *at] = np.linalg.solve(np.transpose(units), gradient)
        return planes

    image = GREY / 255
    bends = [
        (2 * image - np.roll(image, v, (0, 1)) - np.roll(image, np.negative(v), (0, 1)))
        / np.hypot(*v)
        for v in AROUND[:4]
    ]
    ridges = [np.maximum(0, sign * bend[1:-1, 1:-1]) for sign in (1, -1) for bend in bends]
    half = image.reshape(64, 2, 64, 2).mean(axis=(1, 3))
    groups = [
        np.swapaxes([corners(cells(plane)) for plane in edges(image)], 0, 1).reshape(32, 31, 31),
        np.array([np.mean(corners(cells(plane)), axis=0) for plane in ridges]),
        np.array([np.mean(corners(cells(plane, 2)), axis=0) for plane in edges(half)]),
    ]
    channels = [x for group in groups for x in np.sqrt(group / (group.mean(axis=0) + 0.01) + 1e-3)]
    channels.append(np.mean(corners(cells(image[1:-1, 1:-1])), axis=0))
    channels.append(0.3 * np.log(groups[0].mean(axis=0) + 0.01))
    np.testing.assert_allclose(Covariance().transform([GREY])[0], pooled(channels, 64, 16), 0, 1e-3)


def test_colour_equals_its_definition():
    red, green, blue = np.moveaxis(COLOUR[:32, :32] / 255, -1, 0)
    planes = np.array([(red + green + blue) / 3, 3 * (red - green), 3 * ((red + green) / 2 - blue)])
    a = planes[:, :-1, :-1]
    b = planes[:, :-1, 1:]
    c = planes[:, 1:, :-1]
    d = planes[:, 1:, 1:]
    mean = (a + b + c + d) / 4
    change = np.sqrt(abs(a - d) + abs(b - c) + 1e-3)
    expected = [abs(planes[1:]).max() / 3, *pooled([*mean, *abs(mean[1:]), *change], 64, 19)]
    np.testing.assert_allclose(Colour().transform([COLOUR[:32, :32]])[0], expected, 0, 1e-3)


def test_colour_marks_grey_images():
    features = Colour().transform([COLOUR[:32, :32], GREY, np.dstack([GREY] * 3)])
    assert features[1, 0] == features[2, 0] == 0


def test_patterns_equal_their_definition():
    arcs = [{(first + i) % 8 for i in range(n)} for n in range(1, 8) for first in range(8)]
    arcs = [set(), *arcs, set(range(8))]
    expected = []
    for image, sign in product([GREY * 1.0, GREY.reshape(64, 2, 64, 2).mean(axis=(1, 3))], [1, -1]):
        half = len(image) // 2
        counts = np.zeros((2, 2, 59))
        for y, x in product(range(1, len(image) - 1), repeat=2):
            steps = [sign * (image[y + down, x + right] - image[y, x]) for down, right in AROUND]
            arc = {i for i, step in enumerate(steps) if step > 5}
            counts[y // half, x // half, arcs.index(arc) if arc in arcs else 58] += 1
        expected += list(np.sqrt(counts.ravel()) / (half - 1))
    np.testing.assert_allclose(Patterns(scales=2).transform([GREY])[0], expected, 0, 1e-6)


def test_pyramid_equals_its_definition_on_the_symmetric_grid():
    tile = normalise_contrast(GREY[None] / 255)[0, 32:64, 96:]
    u, v = np.indices((32, 32)) - 15.5
    k = np.arange(-32, 32)
    columns = []
    for panel, slope in product((0, 1), np.arange(-15, 16, 2) / 16):
        offsets = (-v - slope * u if panel else u - slope * v).ravel()
        spectrum = np.exp(-1j * np.pi * np.outer(k, offsets) / 32) @ (tile - tile.mean()).ravel()
        columns.append(
            oracles.meyer((np.exp(1j * np.pi * np.outer(k, k) / 32) @ spectrum).real / 64)
        )
    expected = np.log(
        oracles.block_means(np.transpose(columns)).reshape(4, 8, 4).mean(axis=2) + 0.01
    )
    features = RidgeletPyramid(coarsest=4, angles=32).transform([GREY]).reshape(4, 4, 4, 8)
    np.testing.assert_allclose(features[1, 3], expected, 0, 1e-3)


def test_describing_imports_nothing_that_would_slow_a_workers_start(photos):
    program = (
        "import sys; from scenesig.descriptors import Scene; "
        "Scene().transform(sys.argv[1:]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", program, next(photos.iterdir())]
    imported = set(subprocess.check_output(command, text=True).split())
    assert imported & {"numpy", "numpy.f2py", "scipy", "sklearn"} == {"numpy"}
