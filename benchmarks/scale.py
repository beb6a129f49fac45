"""Large collections and rasters. The figures are in docs/scale.md."""

import subprocess
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import partial
from pathlib import Path
from shutil import which

import numpy as np
from PIL import Image

from benchmarks.common import (
    DATA,
    SETS,
    command_line,
    indexed,
    link_examples,
    measure,
    print_table,
    run_sections,
    side_by_side,
)
from benchmarks.files import crops
from benchmarks.speed import trained_model
from scenesig import Extractor
from scenesig.collection import Index
from scenesig.search.embedding import EMBEDDING_LENGTH, nearest
from scenesig.workflows import Collection


def collection() -> None:
    """Different 256 x 256 JPEGs, and 15 examples of each of 21 categories, on all cores."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows = []
        photos = crops(folder / "photos", 100_000)
        examples = link_examples("ucmerced", folder / "examples", 15)
        query = photos / "0" / "1.jpg"
        for count, source in [(10_000, photos / "0"), (100_000, photos)]:
            index = folder / f"index-{count}"
            options = "--quiet", "--index", index
            classify = "classify", source, "--examples", examples, *options
            classify += "--out", folder / "out.csv"
            search = "search", query, "--in", source, *options
            commands = {
                "first `classify`": classify,
                "second `classify`": classify,
                "the same with `--report`": (*classify, "--report", folder / "report.html"),
                "first `search`": search,
                "later `search`": search,
            }
            rows += [[f"{count:,}: {title}", *measure(*x)] for title, x in commands.items()]
            kilobytes = index.stat().st_size / count / 1000
            print(f"At {count:,}, the index takes {kilobytes:.1f} KB an image.")
        print_table(["", "Seconds", "MB"], rows)
        _open_collection(photos, index, query)
        _labelling_page(photos, index, examples, folder / "labels.csv")


def _open_collection(photos: Path, index: Path, query: Path) -> None:
    with Extractor(index=index) as extractor:
        images = Collection(photos, extractor=extractor)
        seconds = side_by_side({"": (partial(images.search, query), 1)})[""]
        rows = range(0, len(images.paths), 2000)
        agreeing = 0
        for row in rows:
            distances = np.linalg.norm(images.vectors.astype(float) - images.vectors[row], axis=1)
            expected = [images.paths[at] for at in np.argsort(distances, kind="stable")[:10]]
            agreeing += [match.path for match in images.search(images.paths[row])] == expected
    print(f"An open collection answers in {1000 * seconds:.0f} ms, from the query's file.")
    print(f"{agreeing} of {len(rows)} queries equal brute force.")


_SECONDS_UNTIL = """([key, watched]) => new Promise((resolve) => {
    const start = performance.now();
    const drawn = () => requestAnimationFrame(() => resolve((performance.now() - start) / 1000));
    new MutationObserver(drawn).observe(document.querySelector(watched), { childList: true });
    document.body.dispatchEvent(new KeyboardEvent("keydown", { ...key, bubbles: true }));
})"""


def _labelling_page(photos: Path, index: Path, examples: Path, table: Path) -> None:
    """From the key to the change on the page, in Chromium on the same cores."""
    from playwright.sync_api import sync_playwright

    rows = [f"{path.resolve()},{path.parent.name}\n" for path in sorted(examples.glob("*/*"))]
    table.write_text("".join(["path,label\n", *rows]))
    command = command_line("label", photos, "--labels", table, "--index", index, "--no-browser")
    times = defaultdict(list)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            with sync_playwright() as playwright:
                page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
                page.set_default_timeout(600_000)
                page.goto(server.stdout.readline())
                page.wait_for_selector("#progress:has-text('images'):not(:has-text('described'))")
                page.wait_for_selector(".guess span")
                for _ in range(5):
                    for _ in range(4):
                        page.wait_for_timeout(1000)
                        seconds = page.evaluate(_SECONDS_UNTIL, [{"key": "1"}, ".cursor .given"])
                        times["A label shows"].append(seconds)
                    keys = {"key": "Enter", "shiftKey": True}
                    times["The next batch"].append(page.evaluate(_SECONDS_UNTIL, [keys, "#grid"]))
                start = time.perf_counter()
                page.keyboard.press("b")
                page.wait_for_selector("#page-number:has-text('image')")
                times["Browse's first page"].append(time.perf_counter() - start)
        finally:
            server.terminate()
    figures = [[title, f"{np.median(x):.2f}", f"{max(x):.2f}"] for title, x in times.items()]
    print_table([f"The page, from {len(rows)} labels", "Median seconds", "Longest"], figures)


def million() -> None:
    """The search itself, over a million random vectors in memory."""
    vectors = (
        np.random.default_rng(0).standard_normal((1_000_000, EMBEDDING_LENGTH), np.float32) / 8
    )
    seconds = side_by_side({"": (partial(nearest, vectors, vectors[0], 10), 1)})[""]
    print(f"{1000 * seconds:.0f} ms a query, in {vectors.nbytes / 1e6:.0f} MB.")


def precision() -> None:
    """Per cent of the 10 nearest images that are of the query's category, itself left out."""
    rows = []
    for spec in ("scene+mobilenet", "scene", "gist", "dinov2"):
        rows.append([f"`{spec}`"])
        for name in SETS:
            with indexed() as extractor:
                images = Collection(DATA / name, spec, extractor=extractor)
            truth = np.array([Path(path).parent.name for path in images.paths])
            hits = []
            for row, vector in enumerate(images.vectors):
                found, _ = nearest(images.vectors, vector, 11)
                hits.append(np.mean(truth[found[found != row][:10]] == truth[row]))
            rows[-1].append(100 * float(np.mean(hits)))
    print_table(["Descriptor", *SETS.values()], rows)


def kills() -> None:
    """A run on Scene-15, killed ten times at random moments, beside an uninterrupted one."""
    with tempfile.TemporaryDirectory() as name:
        index = Path(name, "index")
        counts = []
        rng = np.random.default_rng(0)
        classify = command_line(
            "classify", DATA / "scene15", "--model", trained_model(Path(name)), "--quiet"
        )
        for _ in range(10):
            with suppress(subprocess.TimeoutExpired):  # on which it is sent SIGKILL
                subprocess.run(
                    [*classify, "--index", index],
                    capture_output=True,
                    timeout=rng.uniform(1.5, 3.5),
                )
            with Index(index) as opened:
                counts.append(opened.summary().pictures)
        outputs = {
            subprocess.check_output([*classify, *x]) for x in (["--index", index], ["--no-index"])
        }
    print(f"Pictures in the index after each kill: {counts}. Outputs equal: {len(outputs) == 1}.")


def raster() -> None:
    """A 20,000 x 20,000 mosaic of UC Merced, beside `classify` on as many tiles as JPEG files."""
    import rasterio

    tiles = [np.asarray(Image.open(path)) for path in sorted((DATA / "ucmerced").glob("*/*"))]
    tiles = [tile for tile in tiles if tile.shape == (256, 256, 3)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        count = 79 * 79
        measure(
            "train",
            link_examples("ucmerced", folder / "examples"),
            "--out",
            folder / "model",
            "--descriptor",
            "scene",
            "--quiet",
        )
        options = "--model", folder / "model", "--quiet", "--no-index"
        files = crops(folder / "tiles", count)
        rows = [["`classify`", *measure("classify", files, "--exhaustive", *options)]]
        grid = {"crs": "EPSG:32611", "transform": rasterio.Affine(0.3, 0, 5e5, 0, -0.3, 4.1e6)}
        layouts = {
            "in strips": {},
            "tiled, Deflate": {"tiled": True, "compress": "deflate", "zlevel": 1},
        }
        for title, layout in layouts.items():
            with rasterio.open(
                folder / "in.tif", "w", "GTiff", 20_000, 20_000, 3, dtype="uint8", **grid, **layout
            ) as out:
                for row, top in enumerate(range(0, 20_000, 256)):
                    strip = np.hstack([tiles[(79 * row + x) % len(tiles)] for x in range(79)])[
                        : 20_000 - top, :20_000
                    ]
                    out.write(
                        np.moveaxis(strip, -1, 0), window=((top, top + len(strip)), (0, 20_000))
                    )
            usage = measure(
                "map", folder / "in.tif", *options, "--resolution", 0.3, "--out", folder / "map.tif"
            )
            rows.append([f"`map`, {title}", *usage])
    print_table([f"{count:,} tiles", "Seconds", "MB"], rows)


if __name__ == "__main__":
    run_sections(collection, million, precision, kills, raster)
