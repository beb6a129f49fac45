"""Large collections, made from the data sets."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks.common import DATA, SETS, in_parallel


def crops(folder: Path, count: int) -> Path:
    """Write different 256 x 256 colour JPEGs, 10,000 to a sub-folder, by cropping and flipping."""
    sources = [path for name in SETS for path in sorted((DATA / name).glob("*/*"))]
    calls = [
        (path, folder, range(first, count, len(sources))) for first, path in enumerate(sources)
    ]
    in_parallel(_write_crops, calls)
    return folder


def _write_crops(source: Path, folder: Path, numbers: range) -> None:
    image = Image.open(source).convert("RGB")
    for number in numbers:
        left, top, right, bottom = np.random.default_rng(number).uniform(0, 40, 4)
        box = left, top, image.width - right, image.height - bottom
        crop = image.resize((256, 256), Image.Resampling.BILINEAR, box)
        place = folder / str(number // 10_000)
        place.mkdir(parents=True, exist_ok=True)
        (ImageOps.mirror(crop) if number % 2 else crop).save(place / f"{number}.jpg", quality=80)


def large_photos(folder: Path, count: int) -> list[Path]:
    """Write 12-megapixel JPEGs of about 3.5 MB: enlarged photos, with a sensor's grain."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    paths = [folder / f"{n}.jpg" for n in range(count)]
    grain = rng.normal(0, 5, (3000, 4000, 1)).astype("f4")
    originals = []
    for source in sorted((DATA / "scene8").glob("*/*"))[::400]:
        pixels = np.asarray(Image.open(source).resize((4000, 3000))) + grain
        Image.fromarray(pixels.clip(0, 255).astype("u1")).save(paths[0], quality=92)
        originals.append(paths[0].read_bytes())
    for number, path in enumerate(paths):  # a tail after the picture makes each a different file
        path.write_bytes(originals[number % len(originals)] + str(number).encode())
    return paths


def tiny_files(folder: Path, count: int) -> Path:
    """Link to 16-pixel pictures, 100,000 to a sub-folder and 1,000 to each folder in that."""
    for first in range(0, count, 1000):
        place = folder / str(first // 100_000) / f"a day out, number {first // 1000}"
        place.mkdir(parents=True)
        original = place / f"IMG_{first}.bmp"
        Image.effect_noise((16, 16), 50).save(original)
        for number in range(first + 1, first + 1000):
            (place / f"IMG_{number}.bmp").hardlink_to(original)
    return folder
