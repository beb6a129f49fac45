"""Land-cover maps beside a random forest on the same sites. The figures are in docs/maps.md."""

import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import rasterio
import shapely
from scipy.ndimage import uniform_filter
from sklearn.ensemble import RandomForestClassifier

from benchmarks.common import DATA, balanced, in_parallel, measure, print_table, run_sections
from scenesig import Extractor
from scenesig.geo.raster import Window
from scenesig.geo.sites import Site, read_sites
from scenesig.geo.stack import Stack
from scenesig.workflows import map_raster, train_on_pixels

FOLDER = DATA / "landcover"
SETS = {
    "para-sentinel": ("sites.geojson", None),
    "carolina-coast": ("sites.shp", None),
    "carolina-landsat": ("sites.gpkg", "polygons"),
}
DRAWS = range(3)
EVERY = 10**9


class Trial(NamedTuple):
    sites: list[Site]
    positions: np.ndarray  # to test on
    truth: np.ndarray


def rasters_of(name: str) -> list[Path]:
    return sorted(set((FOLDER / name).glob("*.tif")) - {FOLDER / name / "reference.tif"})


def sites_of(name: str, stack: Stack) -> list[Site]:
    file, layer = SETS[name]
    return read_sites(FOLDER / name / file, stack, layer).found


def pixels_of(sites: list[Site]) -> tuple[np.ndarray, np.ndarray]:
    each = [site.pixels(EVERY) for site in sites]
    return np.concatenate(each), np.repeat([x.label for x in sites], list(map(len, each)))


def trials(name: str, stack: Stack, seed: int) -> Iterator[Trial]:
    """Three folds of polygons; for dubai, 20 points a class in five parts of a chequerboard."""
    rng = np.random.default_rng(seed)
    if name == "dubai":
        with rasterio.open(FOLDER / name / "reference.tif") as dataset:
            truth = dataset.read(1)
        rows, columns = np.indices(truth.shape)
        is_taught = (3 * rows // truth.shape[0] + 3 * columns // truth.shape[1]) % 2 == 0
        sites = [
            Site(str(code), shapely.Point(column + 0.5, row + 0.5))
            for code in range(1, 6)
            for row, column in rng.choice(np.argwhere(is_taught & (truth == code)), 20)
        ]
        tested = np.argwhere(~is_taught & (truth > 0))[::7]
        yield Trial(sites, tested, truth[*tested.T].astype(str))
        return
    sites = sites_of(name, stack)
    shuffled = sorted((sites[x] for x in rng.permutation(len(sites))), key=lambda x: x.label)
    for fold in range(3):
        taught = [site for at, site in enumerate(shuffled) if at % 3 != fold]
        tested = [x for x in shuffled[fold::3] if x.label in {site.label for site in taught}]
        yield Trial(taught, *pixels_of(tested))


def write_sites(sites: list[Site], stack: Stack, path: Path) -> Path:
    features = [
        {
            "type": "Feature",
            "properties": {"label": site.label},
            "geometry": shapely.affinity.affine_transform(
                site.shape, stack.transform.to_shapely()
            ).__geo_interface__,
        }
        for site in sites
    ]
    crs = {"type": "name", "properties": {"name": stack.crs.to_string()}}
    path.write_text(json.dumps({"type": "FeatureCollection", "crs": crs, "features": features}))
    return path


def forest_features(values: np.ndarray) -> list[np.ndarray]:
    mean = uniform_filter(values, 15, axes=(1, 2))
    deviation = np.sqrt((uniform_filter(values**2, 15, axes=(1, 2)) - mean**2).clip(0))
    return [values, np.concatenate([values, mean, deviation])]


def one_draw(name: str, seed: int) -> list[float]:
    stack = Stack.open(rasters_of(name))
    values, is_valid = stack.read(Window(0, 0, *stack.shape))
    features = forest_features(values)
    results, expected = [], []
    with tempfile.TemporaryDirectory() as folder, Extractor(0) as extractor:
        for sites, positions, truth in trials(name, stack, seed):
            has_data = is_valid[*positions.T]
            positions, truth = positions[has_data], truth[has_data]
            examples = write_sites(sites, stack, Path(folder, "sites.geojson"))
            model = train_on_pixels(rasters_of(name), examples, extractor=extractor)
            expected.append(model.accuracy.mean if model.accuracy else np.nan)
            rows = map_raster(rasters_of(name), model, extractor=extractor).rows
            numbers = np.array([row for row, _ in rows])[*positions.T]
            answers = [model.classes_[numbers - 1]]
            taught, labels = pixels_of(sites)
            has_data = is_valid[*taught.T]
            for planes in features:
                forest = RandomForestClassifier(random_state=seed)
                forest.fit(planes[:, *taught[has_data].T].T, labels[has_data])
                answers.append(forest.predict(planes[:, *positions.T].T))
            results.append([truth, *answers])
    truth, *answers = (np.concatenate(column) for column in zip(*results, strict=True))
    return [*(100 * balanced(truth, x) for x in answers), 100 * np.nanmean(expected)]


def accuracy(names: tuple[str, ...] = (*SETS, "dubai"), seeds: range = DRAWS) -> None:
    """Balanced accuracy on held-out sites, over 3 draws."""
    runs = in_parallel(one_draw, [(name, seed) for name in names for seed in seeds])
    means = np.reshape(runs, (len(names), len(seeds), -1)).mean(axis=1).tolist()
    header = ["", "scenesig", "Forest", "Forest with context", "What scenesig expected"]
    print_table(header, [[name, *figures] for name, figures in zip(names, means, strict=True)])


def one_shuffle(name: str, seed: int) -> list[float]:
    stack = Stack.open(rasters_of(name))
    sites = sites_of(name, stack)
    labels = np.random.default_rng(seed).permutation([site.label for site in sites])
    shuffled = [Site(str(label), site.shape) for label, site in zip(labels, sites, strict=True)]
    with tempfile.TemporaryDirectory() as folder, Extractor(0) as extractor:
        examples = write_sites(shuffled, stack, Path(folder, "sites.geojson"))
        model = train_on_pixels(rasters_of(name), examples, extractor=extractor)
    chance = 100 / (len(model.classes_) - len(model.accuracy.untested))
    return [100 * model.accuracy.mean, chance]


def shuffled() -> None:
    """The accuracy that is reported for labels that are shuffled among the polygons, 10 times."""
    rows = []
    for name in SETS:
        reported, chance = np.transpose(in_parallel(one_shuffle, [(name, x) for x in range(10)]))
        rows.append([name, chance.mean(), reported.mean(), reported.min(), reported.max()])
    print_table(["", "Chance", "Reported", "Lowest", "Highest"], rows)


def scene() -> None:
    """A raster of a Sentinel-2 scene's size, made of para-sentinel's first 10 bands."""
    stack = Stack.open(rasters_of("para-sentinel")).with_bands(list(range(1, 11)))
    values = stack.read(Window(0, 0, *stack.shape))[0].astype("u2")
    side = 10_980
    with tempfile.TemporaryDirectory() as name:
        raster = Path(name, "scene.tif")
        place = {"crs": stack.crs, "transform": stack.transform, "tiled": True}
        with rasterio.open(raster, "w", "GTiff", side, side, 10, dtype="uint16", **place) as out:
            for top in range(0, side, 512):
                rows = np.arange(top, min(side, top + 512))
                strip = values[:, rows % stack.shape[0]][:, :, np.arange(side) % stack.shape[1]]
                out.write(strip, window=((top, top + len(rows)), (0, side)))
        sites = FOLDER / "para-sentinel" / "sites.geojson"
        usage = measure("map", raster, "--examples", sites, "--out", Path(name, "map.tif"))
    taught, labels = pixels_of(sites_of("para-sentinel", stack))
    forest = RandomForestClassifier(n_jobs=-1).fit(values[:, *taught.T].T, labels)
    strip = np.tile(values.reshape(10, -1).T.astype("f4"), (50, 1))
    start = time.perf_counter()
    forest.predict(strip)
    seconds = (time.perf_counter() - start) * side**2 / len(strip)
    rows = [["`map`, from the sites to the files", *usage], ["The forest's `predict`", seconds, ""]]
    print_table(["", "Seconds", "MB"], rows)


if __name__ == "__main__":
    run_sections(accuracy, shuffled, scene)
