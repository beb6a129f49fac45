"""Whole runs on collections in which many images are in no taught category."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from lxml import html

from scenesig import Extractor, SceneClassifier
from scenesig.labels.examples import read_examples
from scenesig.outputs import link_into, write_sidecars
from scenesig.workflows import Row, classify, learn_collection, refine, train
from scenesig.workflows.demo import draw_collection
from tests import tables
from tests.shared import SHARED, needs_shared, needs_weights
from tests.tables import assert_same_rows

FIXTURES = Path(__file__).parents[1] / "fixtures"
TAUGHT = ("city", "open")


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Examples of two kinds of synthetic scene, and forty photos of each of four."""
    examples, photos = draw_collection(tmp_path_factory.mktemp("mixed"), examples=15, photos=40)
    for name in ("closed", "indoor"):
        shutil.rmtree(examples / name)
    return examples, photos


def kind(path):
    return Path(path).name.partition("-")[0]


def check_tags(rows, taught=TAUGHT):
    tagged = [kind(row.path) == row.label for row in rows if row.status == "ok"]
    assert np.mean(tagged) > 0.95
    assert sum(tagged) > 0.72 * 40 * len(taught)
    of_none = [row for row in rows if row.status == "none"]
    assert len(of_none) > 0.7 * 40 * (4 - len(taught))
    assert all(not row.label and row.predicted in taught for row in of_none)


def as_rows(text):
    return [Row(**row) for row in tables.parse(text)]


def test_only_what_fits_a_category_is_filed_under_it(mixed, scenesig, tmp_path):
    photos = shutil.copytree(mixed[1], tmp_path / "photos")
    command = "classify", photos, "--examples", mixed[0], "--xmp", "--link-into", "sorted"
    scenesig(*command, "--exhaustive")
    assert len(list(tmp_path.glob("sorted/*/*"))) == 160

    done = scenesig(*command, "--report", "report.html")
    rows = as_rows(done.stdout)
    check_tags(rows)
    linked = {os.readlink(link) for link in tmp_path.glob("sorted/*/*")}
    assert linked == {row.path for row in rows if row.status != "none"}
    tagged = {str(x)[:-4] for x in photos.glob("*.xmp") if b"Scene|" in x.read_bytes()}
    assert tagged == {row.path for row in rows if row.status == "ok"}
    page = html.parse(tmp_path / "report.html")
    assert f"{len(rows) - len(linked)} in no category" in page.getroot().text_content()
    assert len(page.xpath("//*[@id='none']//img")) == 48


def test_a_saved_model_rejects_as_its_examples_would(mixed, scenesig):
    examples, photos = mixed
    direct = scenesig("classify", photos, "--examples", examples).stdout
    scenesig("train", examples, "--out", "plain")
    assert_same_rows(
        scenesig("classify", photos, "--model", "plain", "--save-model", "seen").stdout, direct
    )
    few = sorted(photos.iterdir())[::9]
    done = scenesig("classify", *few, "--model", "seen")
    assert_same_rows(as_rows(done.stdout), as_rows(direct)[::9])
    assert "too few" not in done.stderr

    done = scenesig("classify", *few, "--model", "plain", "--save-model", "still plain")
    assert done.stderr.count("too few images") == 1
    assert all(kind(x.path) == x.label for x in as_rows(done.stdout) if x.status == "ok")
    assert_same_rows(scenesig("classify", photos, "--model", "still plain").stdout, direct)


def test_one_category_is_enough(mixed, scenesig, tmp_path):
    shutil.copytree(mixed[0] / "city", tmp_path / "one/city")
    assert "1 category from 15" in scenesig("train", "one", "--out", "model").stderr
    check_tags(as_rows(scenesig("classify", mixed[1], "--model", "model").stdout), ["city"])
    assert "at least two categories" in scenesig("evaluate", "one", status=1).stderr


def test_examples_of_none_are_filed_nowhere(mixed, scenesig, tmp_path):
    photos = shutil.copytree(mixed[1], tmp_path / "photos")
    examples = shutil.copytree(mixed[0], tmp_path / "examples")
    (examples / "None").mkdir()
    shutil.copy(photos / "city-20.jpg", examples / "None")
    options = "--out", "labels.csv", "--xmp", "--link-into", "sorted"
    scenesig("classify", photos, "--examples", examples, *options)
    (row,) = [x for x in tables.read(tmp_path / "labels.csv") if x["decided_by"] == "example"]
    assert (row["label"], row["predicted"], row["status"]) == ("", "city", "none")
    assert not (photos / "city-20.jpg.xmp").exists()
    assert not any(b"none" in x.read_bytes().lower() for x in photos.glob("*.xmp"))
    assert not [*tmp_path.glob("sorted/*/city-20.jpg"), *tmp_path.glob("sorted/[Nn]one")]
    assert read_examples(tmp_path / "labels.csv").labels == {}


def test_of_a_table_with_none_rows_only_a_persons_changes_count(tmp_path):
    table = Path(shutil.copy(FIXTURES / "results-2.csv", tmp_path))
    rows = tables.read(table)
    for row in rows:
        (tmp_path / row["path"]).touch()

    def decided():
        return {Path(path).name: label for path, label in read_examples(table).labels.items()}

    assert decided() == {"given.jpg": "beach", "given-none.jpg": "none"}
    changes = {"none.jpg": "beach", "ok.jpg": "none"}  # the first only accepts `predicted`
    tables.write(table, [row | {"label": changes.get(row["path"], row["label"])} for row in rows])
    assert decided() == {"given.jpg": "beach", "given-none.jpg": "none", **changes}


@pytest.mark.parametrize("copy", [False, True])
def test_a_photo_that_becomes_none_leaves_the_catalogue(copy, photos, tmp_path):
    photo = shutil.copy(next(photos.iterdir()), tmp_path)
    row = Row(photo, "city", "city", 0.9, "ok", "scene", "")
    for current, count in [(row, 1), (row._replace(label="", status="none"), 0)]:
        link_into([current], tmp_path / "sorted", copy=copy)
        write_sidecars([current])
        assert len(list(tmp_path.glob("sorted/*/*.jpg"))) == count
        assert sum(b"Scene|city" in x.read_bytes() for x in tmp_path.glob("*.xmp")) == count


def test_a_large_collection_is_learnt_from_a_repeatable_sample_of_its_run(
    mixed, tmp_path, monkeypatch
):
    monkeypatch.setattr("scenesig.model.unlabelled.SAMPLE_SIZE", 120)
    training = train(mixed[0], "scene")
    moved = shutil.copytree(mixed[1], tmp_path / "elsewhere" / mixed[1].name)
    steps = {}
    with Extractor(0, progress=lambda title, _, total: steps.update({title: total})) as extractor:
        rows = list(classify(mixed[1], training, extractor=extractor))
    assert steps == {"Sampling": 120, "Classifying": 40}
    assert [row.path for row in rows] == sorted(map(str, mixed[1].iterdir()))
    unplaced = [[x._replace(path="") for x in run] for run in (classify(moved, training), rows)]
    assert_same_rows(*unplaced)
    assert_same_rows(classify(mixed[1], learn_collection(mixed[1], training)), rows)
    assert training.classifier.head_.open_set is None


def test_refining_follows_the_same_rules(mixed):
    refined = refine(mixed[1], train(mixed[0], "ridgelet:size=16,angles=4"), "scene", budget=1)
    direct = list(classify(mixed[1], train(mixed[0], "scene")))
    assert [(x.tags(), x.status) for x in refined.rows] == [(x.tags(), x.status) for x in direct]
    assert all(row.tags() == [kind(row.path)] * (kind(row.path) in TAUGHT) for row in refined.rows)
    assert "scene" in {row.decided_by for row in refined.rows}
    assert refined.classifier.head_.open_set


def test_a_model_of_the_first_release_doubts_its_guesses_on_unlike_photos(mixed):
    model = SceneClassifier.load(FIXTURES / "format-1-default.model")
    rows = list(classify(mixed[1], model))
    assert [row.predicted for row in rows] == list(map(str, model.predict([x.path for x in rows])))
    assert "ok" not in {row.status for row in rows}  # it was taught stripes


def test_evaluate_measures_tagging_with_categories_untaught(scenesig, tmp_path):
    examples, _ = draw_collection(tmp_path, examples=35, photos=1)
    options = "--untaught", "0.5", "--train-per-class", "10", "--repeats", "2"
    done = scenesig("evaluate", examples, *options, "--json", "--report", "report.html")
    (result,) = json.loads(done.stdout)["results"]
    assert min(result["precision"]["mean"], result["recall"]["mean"]) > 0.7
    assert '<th class="number">Precision</th><th' in (tmp_path / "report.html").read_text()
    (row,) = tables.parse(scenesig("evaluate", examples, *options).stdout)
    assert float(row["recall"]) == pytest.approx(result["recall"]["mean"], abs=1e-4)
    scenesig("evaluate", examples, "--untaught", "1", status=2)
    once = json.loads(scenesig("evaluate", examples, *options[:-1], "1", "--json").stdout)
    assert len(once["results"][0]["per_category"]) == 2  # the others would show as all wrong
    assert once["results"][0]["descriptor"].startswith("scene")


@needs_shared
@needs_weights
@pytest.mark.slow
def test_tags_are_right_in_a_real_archive(tmp_path):
    data = SHARED / "data"
    files = sorted(data.glob("everyday/*/*"))
    for name in ("coast", "forest", "mountain", "highway", "street"):
        files += sorted((data / "scene8" / name).iterdir())[::2][:100]
    taught = "coast", "forest", "mountain", "pets", "food"
    members = [[str(x) for x in files if x.parent.name == name] for name in taught]
    rng = np.random.default_rng(0)
    chosen = np.concatenate([rng.permutation(paths)[:20] for paths in members])
    tables.write(tmp_path / "t.csv", [{"path": x, "label": Path(x).parent.name} for x in chosen])
    rows = [x for x in classify(files, train(tmp_path / "t.csv")) if x.decided_by != "user"]
    right = [Path(row.path).parent.name == row.label for row in rows if row.status == "ok"]
    assert np.mean(right) >= 0.9
    assert sum(right) >= 0.72 * (sum(map(len, members)) - 100)
