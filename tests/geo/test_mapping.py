import json
import shutil
import subprocess

import numpy as np
import pytest
import rasterio
from PIL import Image
from rasterio.control import GroundControlPoint
from rasterio.transform import from_origin
from rasterio.warp import transform_geom

from scenesig import Reading, SceneClassifier, ScenesigError
from scenesig.geo.map_files import write_map
from scenesig.images.resolution import resolution_of
from scenesig.workflows import classify, evaluate, map_raster, train, train_on_raster
from tests.geo.rasters import LEFT, NAMES, TOP, UTM, save
from tests.shared import SHARED, needs_shared

EXPECTED = [[1] * 5, [2] * 5, [3] * 5, [4] * 5]


def codes(*arguments, **options):
    return [row.tolist() for row, _ in map_raster(*arguments, **options).rows]


@pytest.fixture(scope="module")
def mosaic(photos):
    """A row of five 256-pixel tiles for each category."""
    rows = [[np.asarray(Image.open(x)) for x in sorted(photos.glob(f"{name}*"))] for name in NAMES]
    return np.vstack([np.hstack(row) for row in rows])


@pytest.fixture(scope="module")
def georeferenced_model(examples, tmp_path_factory):
    root = tmp_path_factory.mktemp("tiles")
    for path in examples.glob("*/*"):
        (root / path.parent.name).mkdir(exist_ok=True)
        save(root / path.parent.name / f"{path.stem}.tif", np.asarray(Image.open(path)))
    train(root).classifier.save(root / "model")
    return SceneClassifier.load(root / "model")


def test_each_tile_gets_classifys_answer_at_its_place(
    mosaic, photos, model_file, scenesig, tmp_path
):
    pixels = mosaic.copy()
    pixels[:256, :256] = 90
    pixels[768:, 1024:] = 0
    save(tmp_path / "in.tif", pixels, nodata=0)
    saving = "--resolution", "0.5", "--save-model", "saved", "--min-confidence", "0.9"
    scenesig("map", "in.tif", "--model", model_file, "--out", "map.tif", "--geojson", *saving)
    assert SceneClassifier.load(tmp_path / "saved").measurement_.ground_resolution == (0.5, 0.5)
    rows = list(classify(photos, SceneClassifier.load(model_file), exhaustive=True))
    with (
        rasterio.open(tmp_path / "map.tif") as result,
        rasterio.open(tmp_path / "map.confidence.tif") as sure,
    ):
        assert (result.crs, result.nodata, result.count) == (UTM, 0, 1)
        assert result.transform == sure.transform == from_origin(LEFT, TOP, 128, 128)
        assert result.tags(1) == {f"CLASS_{i}": x for i, x in enumerate([*NAMES, "unsure"], 1)}
        assert len({result.colormap(1)[code] for code in range(6)}) == 6
        expected = [NAMES.index(row.predicted) + 1 if row.confidence > 0.9 else 5 for row in rows]
        assert result.read(1).ravel().tolist()[1:] == [*expected[1:-1], 0]
        confidence = sure.read(1).ravel()
    np.testing.assert_allclose(confidence[1:-1], [row.confidence for row in rows[1:-1]], atol=1e-3)
    assert np.isnan(confidence[-1])

    features = json.loads((tmp_path / "map.geojson").read_text())["features"]
    (closed,) = (x["geometry"] for x in features if x["properties"]["label"] == "closed")
    corners = np.array(transform_geom("OGC:CRS84", UTM, closed)["coordinates"][0])
    bounds = [*corners.min(axis=0), *corners.max(axis=0)]
    np.testing.assert_allclose(bounds, [LEFT, TOP - 256, LEFT + 640, TOP - 128], 0, 0.01)
    assert "<Category>indoor</Category>" in (tmp_path / "map.tif.aux.xml").read_text()
    assert "scenesig's own output: 3" in scenesig("index", ".", "--descriptor", "colour").stderr
    if shutil.which("gdalinfo"):
        info = subprocess.check_output(["gdalinfo", tmp_path / "map.tif"], text=True)
        assert all(text in info for text in ["UTM zone 11N", "3: indoor", "NoData Value=0"])


def test_ragged_edges_are_covered(mosaic, georeferenced_model, tmp_path):
    ragged = save(tmp_path / "ragged.tif", mosaic[:1010, :1270])
    assert codes(ragged, georeferenced_model, min_confidence=0) == EXPECTED


def test_a_shorter_stride_gives_a_finer_map(mosaic, georeferenced_model, tmp_path):
    fine = map_raster(
        save(tmp_path / "in.tif", mosaic[:512, :512]), georeferenced_model, stride=128
    )
    assert (fine.shape, fine.transform) == ((4, 4), from_origin(LEFT, TOP, 64, 64))
    assert np.array([row for row, _ in fine.rows])[::3, ::3].tolist() == [[1, 1], [2, 2]]


def test_a_cell_without_data_is_nodata_whatever_lies_around_it(
    mosaic, georeferenced_model, tmp_path
):
    pixels = mosaic[:256, :256].clip(1)
    pixels[:64, 64:128] = 0
    found = codes(save(tmp_path / "in.tif", pixels, nodata=0), georeferenced_model, stride=64)
    assert np.argwhere(np.equal(found, 0)).tolist() == [[0, 1]]


@pytest.mark.filterwarnings("ignore:.*geotransform")
def test_a_raster_placed_by_control_points_is_refused(mosaic, georeferenced_model, tmp_path):
    points = [GroundControlPoint(y, x, LEFT + x, TOP - y) for y, x in [(0, 0), (0, 9), (9, 0)]]
    with pytest.raises(ScenesigError, match="gdalwarp"):
        map_raster(
            save(tmp_path / "in.tif", mosaic, transform=None, gcps=points), georeferenced_model
        )


def test_another_resolution_is_resampled_or_refused(
    mosaic, georeferenced_model, model_file, tmp_path
):
    assert georeferenced_model.measurement_.ground_resolution == pytest.approx((0.5, 0.5), rel=1e-3)
    finer = save(tmp_path / "finer.tif", mosaic.repeat(2, 0).repeat(2, 1), metres=0.25)
    assert map_raster(finer, georeferenced_model).transform == from_origin(LEFT, TOP, 128, 128)
    assert codes(finer, georeferenced_model, min_confidence=0) == EXPECTED
    assert (
        codes(finer, SceneClassifier.load(model_file), resolution=0.5, min_confidence=0) == EXPECTED
    )
    # At 60 degrees north, a Web Mercator unit is half a metre.
    grid = {"crs": "EPSG:3857", "transform": from_origin(0, 8_399_738, 1, 1)}
    assert (
        codes(save(tmp_path / "north.tif", mosaic, **grid), georeferenced_model, min_confidence=0)
        == EXPECTED
    )
    with pytest.raises(ScenesigError, match=r"pixels are 10 m and the examples' 0\.5 m"):
        map_raster(save(tmp_path / "coarse.tif", mosaic, metres=10), georeferenced_model)
    with pytest.raises(ScenesigError, match="give that in metres with `resolution=`"):
        map_raster(finer, SceneClassifier.load(model_file))
    with pytest.raises(ScenesigError, match="does not say what its own are"):
        map_raster(save(tmp_path / "plain.tif", mosaic, crs=None), georeferenced_model)


def test_a_raster_of_measurements_is_mapped_once_its_reading_is_given(
    mosaic, georeferenced_model, tmp_path
):
    path = save(
        tmp_path / "in.tif", np.dstack([mosaic[..., ::-1], mosaic[..., :2]]) * np.uint16(10)
    )
    for reading, message in [(None, "5 bands; name"), (Reading((3, 2, 1)), "value_range")]:
        with pytest.raises(ScenesigError, match=message):
            map_raster(path, georeferenced_model, reading=reading)
    assert (
        codes(path, georeferenced_model, reading=Reading((3, 2, 1), (0, 2550)), min_confidence=0)
        == EXPECTED
    )


@pytest.mark.parametrize("crs", ["degrees", "named", "the raster's own"])
def test_each_site_teaches_as_one_group_whatever_its_shape(crs, mosaic, tmp_path):
    def place(geometry):
        target = {"degrees": "OGC:CRS84", "named": "EPSG:3857"}.get(crs, UTM)
        return dict(transform_geom(UTM, target, geometry))

    features = []
    for row, name in enumerate(NAMES):
        top = TOP - 128 * row
        bottom = TOP - 128 * (row + 1)
        ring = [(LEFT, top), (LEFT + 256, top), (LEFT + 256, bottom), (LEFT, bottom), (LEFT, top)]
        shapes = [{"type": "Polygon", "coordinates": [ring]}]
        shapes += [{"type": "Point", "coordinates": (LEFT + x, top - 64)} for x in (320, 448)]
        features += [{"geometry": place(x), "properties": {"Label": name}} for x in shapes]
    named = (
        {"crs": {"properties": {"name": "urn:ogc:def:crs:EPSG::3857"}}} if crs == "named" else {}
    )
    (tmp_path / "sites.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features} | named)
    )
    path = save(tmp_path / "in.tif", mosaic * np.uint16(12))
    training = train_on_raster(path, tmp_path / "sites.geojson")
    assert np.unique(training.examples.groups, return_counts=True)[1].tolist() == [3, 1, 1] * 4
    assert training.classifier.value_range[1] == pytest.approx(12 * 255, rel=0.15)
    assert [row[:4] for row in codes(path, training, min_confidence=0)] == [
        row[:4] for row in EXPECTED
    ]


@needs_shared
@pytest.mark.parametrize(
    ("name", "refusal"),
    [
        ("RGB.byte", None),
        ("cogeo", None),
        ("goes", None),
        ("world.rgb", None),
        ("rgb1_fake_nir_epsg3857", None),
        ("RGBA.uint16", "value_range"),
        ("float32", "value_range|smaller than one"),
        ("float_nan", "value_range|smaller than one"),
    ],
)
def test_real_rasters_are_mapped_or_refused_with_a_reason(name, refusal, model_file):
    arguments = SHARED / "formats/rasterio" / f"{name}.tif", SceneClassifier.load(model_file)
    with rasterio.open(arguments[0]) as dataset:
        metres = max(resolution_of(dataset) or [0]) or None
    if refusal:
        with pytest.raises(ScenesigError, match=refusal):
            codes(*arguments, resolution=metres)
    else:
        assert np.any(codes(*arguments, resolution=metres))


def test_bands_apply_to_the_raster_rather_than_to_colour_examples(
    mosaic, examples, scenesig, tmp_path
):
    save(tmp_path / "rgb.tif", mosaic)
    save(tmp_path / "bgrn.tif", mosaic[..., [2, 1, 0, 0]], photometric="minisblack")
    save(tmp_path / "five.tif", mosaic[..., [2, 1, 0, 0, 0]])
    options = "--examples", examples, "--resolution", "0.5", "--descriptor", "colour"
    scenesig("map", "rgb.tif", *options, "--out", "a.tif")
    scenesig("map", "bgrn.tif", *options, "--bands", "3,2,1", "--out", "b.tif", "--save-model", "m")
    scenesig("map", "bgrn.tif", "--model", "m", "--out", "c.tif")
    assert len({(tmp_path / f"{name}.confidence.tif").read_bytes() for name in "abc"}) == 1
    refused = scenesig("map", "five.tif", "--model", "m", "--out", "d.tif", status=1)
    assert "is for 4 bands and five.tif has 5" in refused.stderr


def test_how_a_raster_is_stored_does_not_change_its_map(mosaic, georeferenced_model, tmp_path):
    def confidences(path):
        rows = map_raster(path, georeferenced_model, reading=Reading(None, (0, 0.255))).rows
        return [row for _, row in rows]

    finer = mosaic[:512, :512].repeat(2, 0).repeat(2, 1).astype("u2") * 10
    finer[1::2] //= 2
    for name, offset in [("plain.tif", 0), ("other.tif", 1000)]:
        with rasterio.open(save(tmp_path / name, finer + offset, metres=0.25), "r+") as dataset:
            dataset.scales, dataset.offsets = [1e-4] * 3, [-1e-4 * offset] * 3
            if offset:
                dataset.build_overviews([2])
    found = (confidences(tmp_path / name) for name in ("plain.tif", "other.tif"))
    np.testing.assert_allclose(*found, atol=1e-3)


def test_cells_that_overhang_the_raster_add_no_area(mosaic, georeferenced_model, tmp_path):
    land_use = map_raster(save(tmp_path / "in.tif", mosaic[:300, :600]), georeferenced_model)
    assert write_map(land_use, tmp_path / "map.tif").hectares.sum() == pytest.approx(4.5)


def test_evaluate_holds_overlapping_chips_out_together(photos, tmp_path):
    for place, path in enumerate(sorted(photos.iterdir())):
        (folder := tmp_path / "ab"[place % 2]).mkdir(exist_ok=True)
        for x, y in [(0, 0), (24, 0), (0, 24), (24, 24)]:
            chip = np.asarray(Image.open(path))[y : y + 200, x : x + 200]
            where = from_origin(LEFT + 1000 * place + x, TOP - y, 1, 1)
            save(folder / f"{place}-{x}-{y}.tif", chip, transform=where)
    assert evaluate(tmp_path, "scene")[0].balanced_accuracy.mean < 0.65
