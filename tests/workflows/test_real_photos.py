"""Tags on real photos, from examples and in archives as people have them."""

import csv
import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from scenesig import Extractor
from scenesig.labels.decisions import Decision, Decisions, Medium
from scenesig.workflows import classify, train
from tests.shared import SHARED, needs_shared, needs_weights

pytestmark = [needs_shared, needs_weights, pytest.mark.slow]

DATA = SHARED / "data"
TAUGHT = "coast", "forest", "mountain", "pets"
OBJECTS = "bird", "car", "dog", "flower"


def save(folder, kind, places, alter=lambda image: image, frames=1):
    files = sorted(DATA.glob(f"{'everyday' if kind in ('pets', 'other') else 'scene8'}/{kind}/*"))
    random.Random(1).shuffle(files)
    (folder / kind).mkdir(parents=True, exist_ok=True)
    for path in files[places]:
        for frame in range(frames):
            alter(Image.open(path).convert("RGB")).save(folder / kind / f"{path.stem}-{frame}.jpg")


def shaken(image):
    left, top = random.randrange(17), random.randrange(17)
    return image.crop((left, top, image.width - 16 + left, image.height - 16 + top))


def stamped(image):
    draw = ImageDraw.Draw(image, "RGBA")
    for top in range(0, image.height, 60):
        draw.text((-top // 3, top), "preview    " * 5, (255, 255, 255, 110), font_size=20)
    return image


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    """Twenty photos of each taught category, among 150 others; and a function that tags it."""
    folder = tmp_path_factory.mktemp("real")
    for kind in [*TAUGHT, "street", "highway", "other"]:
        save(folder / "photos", kind, slice(60, 170 if kind == "other" else 80))

    def rows(examples, *more):
        with Extractor(jobs=0, index=folder / "index") as extractor:
            training = train(examples, extractor=extractor)
            return training, list(
                classify([folder / "photos", *more], training, extractor=extractor)
            )

    return rows


def right(rows):
    return sum(row.has(row.path.split("/")[-2]) for row in rows)


def test_the_frames_of_a_burst_count_as_one_example(archive, tmp_path):
    random.seed(0)
    for kind in TAUGHT:
        save(tmp_path, kind, slice(7), shaken, frames=3)
    training, rows = archive(tmp_path)
    assert 26 <= len(set(training.examples.groups)) <= 30
    assert right(rows) >= 55


def test_watermarked_examples_find_clean_photos_or_offer_them(archive, tmp_path):
    for kind in TAUGHT:
        save(tmp_path, kind, slice(20), stamped)
    rows = archive(tmp_path)[1]
    for kind in TAUGHT:
        assert sum(row.label == kind and f"/{kind}/" in row.path for row in rows) >= 5


def test_photos_that_lie_on_their_side_are_tagged_or_offered(archive, tmp_path):
    for kind in TAUGHT:
        save(tmp_path / "turned", kind, slice(20, 30), lambda x: x.rotate(90, expand=True))
        save(tmp_path / "examples", kind, slice(20))
    rows = archive(tmp_path / "examples", tmp_path / "turned")[1]
    assert sum(row.status == "none" for row in rows if "/turned/" in row.path) <= 8
    assert sum("on its side" in row.note for row in rows if "/turned/" not in row.path) <= 20


def test_consumer_photos_get_the_right_tags_even_two():
    with (DATA / "flickr/labels.csv").open() as stream:
        truth = {
            str(DATA / "flickr" / x["path"]): x["tags"].split(";") for x in csv.DictReader(stream)
        }
    names = [*OBJECTS, "clouds", "night", "tree"]
    examples = [
        Decision(path, name, Medium.TABLE)
        for name in names
        for path in [x for x, tags in truth.items() if tags == [name]][:20]
    ]
    rows = classify(DATA / "flickr/images", train(Decisions(examples)))
    rows = [row for row in rows if row.decided_by != "example"]
    given = np.array([[row.has(name) for name in OBJECTS] for row in rows])
    true = np.array([[name in truth[row.path] for name in OBJECTS] for row in rows])
    assert true[given].mean() > 0.85
    assert given[true].mean() > 0.62
    assert sum(len({*row.tags()} & {*truth[row.path]}) > 1 for row in rows) >= 3
