"""`LandCoverClassifier` has one interface for pixels and for windows."""

import json

import numpy as np
import pytest
import rasterio
from rasterio.transform import from_origin
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from scenesig import Extractor, LandCoverClassifier, ScenesigError
from scenesig.workflows import make_map

SIDE = 64
TRUTH = np.kron(np.add.outer(range(4), range(4)) % 2, np.ones((SIDE, SIDE), int))
COLOURS = {"field": (170, 160, 60), "water": (30, 60, 150)}
LEFT, TOP = 500_000, 4_000_000
SETTINGS = {"pixels": {}, "windows": {"descriptor": "colour", "tile": SIDE // 2}}


@pytest.fixture(scope="module")
def raster(tmp_path_factory):
    noise = np.random.default_rng(0).normal(0, 8, (*TRUTH.shape, 3))
    pixels = (np.array(list(COLOURS.values()))[TRUTH] + noise).clip(0, 255).astype("u1")
    path = tmp_path_factory.mktemp("land") / "ground.tif"
    place = {"crs": "EPSG:32633", "transform": from_origin(LEFT, TOP, 10, 10)}
    with rasterio.open(path, "w", "GTiff", *TRUTH.shape, 3, dtype="uint8", **place) as dataset:
        dataset.write(pixels.transpose(2, 0, 1))
    return path


@pytest.fixture(scope="module")
def sites(raster):
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [LEFT + 10 * x, TOP - 10 * y]},
            "properties": {"label": list(COLOURS)[TRUTH[y, x]]},
        }
        for y in range(SIDE // 2, len(TRUTH), SIDE)
        for x in range(SIDE // 2, len(TRUTH), SIDE)
    ]
    path = raster.with_name("sites.geojson")
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.fixture(scope="module")
def extractor():
    with Extractor(0) as extractor:
        yield extractor


@pytest.fixture(scope="module", params=SETTINGS.values(), ids=SETTINGS)
def settings(request):
    return request.param


@pytest.fixture(scope="module")
def model(settings, raster, sites, extractor):
    return LandCoverClassifier(**settings).fit(raster, sites, extractor=extractor)


def numbers_of(model, raster, extractor):
    return np.array([numbers for numbers, _ in model.predict(raster, extractor=extractor).rows])


def test_it_maps_the_ground(model, raster, extractor):
    numbers = numbers_of(model, raster, extractor)
    step = len(TRUTH) // len(numbers)
    assert model.classes_.tolist() == list(COLOURS)
    assert (numbers - 1 == TRUTH[::step, ::step]).mean() > 0.95


def test_a_saved_model_gives_the_same_map(model, raster, extractor, tmp_path):
    model.save(tmp_path / "land.model")
    loaded = LandCoverClassifier.load(tmp_path / "land.model")
    np.testing.assert_array_equal(*(numbers_of(x, raster, extractor) for x in (loaded, model)))


def test_the_whole_job_writes_the_estimators_map(
    model, settings, raster, sites, extractor, tmp_path
):
    make_map(raster, tmp_path / "map.tif", examples=sites, **settings, extractor=extractor)
    with rasterio.open(tmp_path / "map.tif") as dataset:
        np.testing.assert_array_equal(dataset.read(1), numbers_of(model, raster, extractor))


def test_a_clone_keeps_only_the_settings(model, raster):
    twin = clone(model)
    assert twin.get_params() == model.get_params()
    with pytest.raises(NotFittedError):
        twin.predict(raster)


def test_a_model_of_pixels_refuses_a_stride(raster, sites, extractor):
    model = LandCoverClassifier().fit(raster, sites, extractor=extractor)
    with pytest.raises(ScenesigError, match="maps each pixel"):
        model.predict(raster, stride=8)
