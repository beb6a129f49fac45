"""What the page is told, without a server or a browser."""

import shutil
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from scenesig import Extractor, Reading, SceneClassifier, ScenesigError
from scenesig.descriptors import as_descriptor
from scenesig.images.walk import find_images
from scenesig.labelling.indexer import BackgroundIndexer
from scenesig.labelling.session import LabellingSession
from scenesig.labelling.store import LabelStore
from scenesig.workflows import train
from tests import tables
from tests.processes import wait_until


@pytest.fixture
def start(tmp_path):
    with ExitStack() as stack:

        def start(folders):
            paths = find_images(folders).paths
            descriptor = as_descriptor("scene")
            indexer = BackgroundIndexer(paths, descriptor, Reading(), partial(Extractor, 0))
            stack.callback(indexer.close)
            wait_until(lambda: indexer.done == indexer.size or indexer.failure)
            return LabellingSession(indexer, LabelStore(tmp_path / "labels.csv"))

        yield start


@pytest.fixture
def session(start, collection):
    return start(collection)


def kind_of(name):
    return Path(name).name.split("-")[0]


def teach(session, pattern="*-0[0-4].*"):
    paths = [path for path in session.indexer.paths if Path(path).match(pattern)]
    session.store.assign({path: kind_of(path) for path in paths})
    return paths


def cards(view):
    return [image for group in view["groups"] for image in group["images"]]


def test_it_opens_on_groups_of_alike_images_and_cannot_predict_yet(session):
    opening = session.suggestions()
    assert (opening["opening"], session.quality()["trained"]) == (True, False)
    assert {kind_of(card["name"]) for card in cards(opening)} == {
        "city",
        "closed",
        "indoor",
        "open",
    }
    with pytest.raises(ScenesigError, match="two images in each of two categories"):
        session.predicted("city", [], False)


def test_suggestions_leave_out_what_is_labelled_or_passed_over(session):
    taught = set(map(session.indexer.id_of, teach(session)))
    first = {card["id"] for card in cards(session.suggestions())}
    session.store.pass_over(session.indexer.paths[number] for number in first)
    second = {card["id"] for card in cards(session.suggestions())}
    assert (len(first), len(second), len(taught | first | second)) == (24, 16, 60)


def test_copies_of_a_labelled_image_are_not_offered(start, examples, tmp_path):
    session = start([examples, shutil.copytree(examples, tmp_path / "copies")])
    originals = [x for x in session.indexer.paths if "copies" not in Path(x).parts[-3]]
    session.store.assign({x: kind_of(x) for x in originals if Path(x).match("*-0[0-6].jpg")})
    assert len(cards(session.suggestions())) == 12
    assert len(cards(session.predicted("closed", [], False))) == 3


def test_browsing_shows_the_unlabelled_images_of_a_category_by_confidence(session):
    teach(session)
    shown = cards(session.predicted("closed", [], False))
    assert [kind_of(card["name"]) for card in shown] == ["closed"] * 10
    assert shown == sorted(shown, key=lambda card: -card["confidence"])
    assert cards(session.predicted("closed", [], True))[0] == shown[-1]
    assert len(cards(session.labelled("closed", []))) == 5
    assert cards(session.similar(shown[0]["id"]))[0]["id"] == shown[0]["id"]


def test_the_next_page_skips_nothing_when_this_one_has_been_labelled(session, monkeypatch):
    monkeypatch.setattr("scenesig.labelling.session.PAGE", 4)
    teach(session)
    seen = []
    while shown := cards(session.predicted("closed", seen, False)):
        session.store.assign({session.indexer.paths[x["id"]]: "closed" for x in shown[1:]})
        seen += [card["id"] for card in shown]
    assert len(set(seen)) == len(seen) == 10


def test_a_wrong_label_is_suspected(session):
    teach(session, "*-0?.jpg")
    (wrong,) = [path for path in session.indexer.paths if path.endswith("open-03.jpg")]
    session.store.assign({wrong: "closed"})
    weakest = cards(session.suspects())[0]
    assert (weakest["name"], weakest["guess"]) == ("open-03.jpg", "open")
    assert session.quality()["suspects"] == 1


def test_saving_gives_trains_model_and_keeps_a_label_too_rare_to_learn(session, photos, tmp_path):
    teach(session)
    expected = train(tmp_path / "labels.csv", session.indexer.descriptor).classifier
    rare = str((photos / "open-10.jpg").resolve())
    session.store.assign({rare: "moor"})
    saved = session.save()
    tests = sorted(photos.iterdir())
    assert SceneClassifier.load(saved["model"]).judge(tests) == expected.judge(tests)
    assert saved["leftOut"] == ["moor"]
    assert {row["path"]: row["label"] for row in tables.read(saved["results"])}[rare] == "moor"
    Path(saved["results"]).write_text("edited")
    assert Path(session.save()["results"]).name == "labels-2-results.csv"


def test_tiles_of_high_bit_depth_get_a_range_as_in_train(start, examples, tmp_path):
    (tmp_path / "tiles").mkdir()
    for path in examples.glob("*/*-0[0-5].jpg"):
        values = np.asarray(Image.open(path)) * np.uint16(10)
        tifffile.imwrite(tmp_path / "tiles" / f"{path.stem}.tif", values, photometric="rgb")
    session = start(tmp_path / "tiles")
    assert (session.state()["unreadable"], session.state()["failure"]) == (0, "")
    teach(session, "*.tif")
    saved = SceneClassifier.load(session.save()["model"])
    assert saved.value_range == train(tmp_path / "labels.csv").classifier.value_range


def test_a_collection_without_a_readable_image_says_why(start, tmp_path):
    (tmp_path / "cut.jpg").touch()
    session = start(tmp_path / "cut.jpg")
    assert "empty file" in session.state()["failure"]
    session.indexer.done = 0  # as after a crash
    assert not session.suggestions()["waiting"]
