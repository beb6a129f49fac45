"""What the page is told, without a server or a browser."""

import re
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
from scenesig.labelling.learner import Learner
from scenesig.labelling.session import LabellingSession
from scenesig.labelling.store import LabelStore
from scenesig.workflows import classify, gather_decisions, train
from tests import tables
from tests.processes import wait_until
from tests.tables import assert_same_rows


@pytest.fixture
def start(tmp_path):
    new_extractor = partial(Extractor, 0, index=tmp_path / "index")
    with ExitStack() as stack:

        def start(folders):
            descriptor = as_descriptor("scene")
            indexer = BackgroundIndexer(find_images(folders), descriptor, Reading(), new_extractor)
            stack.callback(indexer.close)
            wait_until(lambda: indexer.is_done or indexer.failure)
            learner = Learner(indexer, "default", exhaustive=False)
            stack.callback(learner.close)
            return LabellingSession(learner, LabelStore(tmp_path / "labels.csv"))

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


def awaited(view):
    wait_until(lambda: not view().get("waiting"))
    return cards(view())


def browse(session, category, passed=(), doubtful_first=False):
    return awaited(lambda: session.predicted(category, passed, doubtful_first))


def save(session, output="table", folder="", group="Scene"):
    preview = session.finisher.preview(output, folder, group)
    return preview | session.finisher.write(preview["plan"])


def test_it_opens_on_groups_of_alike_images(session):
    opening = session.suggestions()
    assert (opening["opening"], session.state()["canLearn"]) == (True, False)
    assert {kind_of(card["name"]) for card in cards(opening)} == {
        "city",
        "closed",
        "indoor",
        "open",
    }


def test_it_cannot_predict_before_it_is_taught(session):
    with pytest.raises(ScenesigError, match="two images of one category"):
        browse(session, "city")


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
    assert len(browse(session, "closed")) == 3


def test_browsing_shows_the_unlabelled_images_of_a_category_by_confidence(session):
    teach(session)
    shown = browse(session, "closed")
    assert [kind_of(card["name"]) for card in shown] == ["closed"] * 10
    assert shown == sorted(shown, key=lambda card: -card["confidence"])
    assert browse(session, "closed", doubtful_first=True)[0] == shown[-1]
    assert len(cards(session.labelled("closed", []))) == 5
    assert cards(session.similar(shown[0]["id"]))[0]["id"] == shown[0]["id"]


def test_the_next_page_skips_nothing_when_this_one_has_been_labelled(session, monkeypatch):
    monkeypatch.setattr("scenesig.labelling.session.PAGE", 4)
    teach(session)
    seen = []
    while shown := browse(session, "closed", seen):
        session.store.assign({session.indexer.paths[x["id"]]: "closed" for x in shown[1:]})
        seen += [card["id"] for card in shown]
    assert len(set(seen)) == len(seen) == 10


def test_a_wrong_label_is_suspected(session):
    teach(session, "*-0?.jpg")
    (wrong,) = [path for path in session.indexer.paths if path.endswith("open-03.jpg")]
    session.store.assign({wrong: "closed"})
    weakest = cards(session.suspects())[0]
    assert (weakest["name"], weakest["guess"]) == ("open-03.jpg", "open")
    assert session.suspect_count() == 1


def test_saving_writes_what_train_would_without_losing_the_users_work(session, photos, tmp_path):
    teach(session)
    expected = train(tmp_path / "labels.csv", session.indexer.descriptor).classifier
    rare = str((photos / "open-10.jpg").resolve())
    session.store.assign({rare: "moor"})
    saved = save(session)
    tests = sorted(photos.iterdir())
    assert_same_rows(SceneClassifier.load(saved["model"]).judge(tests), expected.judge(tests))
    assert saved["leftOut"] == ["moor"]
    assert {row["path"]: row["label"] for row in tables.read(saved["results"])}[rare] == "moor"
    Path(saved["results"]).write_text("edited")
    assert Path(save(session)["results"]).name == "labels-2-results.csv"


def test_tiles_of_high_bit_depth_get_a_range_as_in_train(start, examples, tmp_path):
    (tmp_path / "tiles").mkdir()
    for path in examples.glob("*/*-0[0-5].jpg"):
        values = np.asarray(Image.open(path)) * np.uint16(10)
        tifffile.imwrite(tmp_path / "tiles" / f"{path.stem}.tif", values, photometric="rgb")
    session = start(tmp_path / "tiles")
    assert (session.state()["unreadable"], session.state()["failure"]) == (0, "")
    teach(session, "*.tif")
    saved = SceneClassifier.load(save(session)["model"])
    assert saved.value_range == train(tmp_path / "labels.csv").classifier.value_range


def test_a_collection_without_a_readable_image_says_why(start, tmp_path):
    (tmp_path / "cut.jpg").touch()
    session = start(tmp_path / "cut.jpg")
    assert "empty file" in session.state()["failure"]
    session.indexer.done = 0  # as after a crash
    assert not session.suggestions()["waiting"]


def test_one_category_is_enough_to_guess_it_against_none(session):
    teach(session, "city-0[0-4].*")
    assert {card["guess"] for card in cards(session.suggestions())} == {"city", "none"}
    others = [x for x in session.indexer.paths if kind_of(x) != "city" and "-00" in x]
    session.store.confirm(dict.fromkeys(others, "none"))
    for card in cards(session.suggestions()):
        assert card["guess"] == ("city" if kind_of(card["name"]) == "city" else "none")


def test_a_crash_while_judging_fails_only_one_request(session, monkeypatch):
    teach(session)
    with monkeypatch.context() as patch:
        patch.setattr("threading.excepthook", lambda _: None)
        patch.setattr(Learner, "_verdicts", lambda *_: 1 / 0)
        with pytest.raises(ScenesigError, match="ZeroDivisionError"):
            browse(session, "closed")
    assert len(browse(session, "closed")) == 10


@pytest.fixture
def large(start, large_folder):
    session = start(large_folder)
    teach(session, "*-0?.jpg")
    return session


def test_a_sample_is_scored_by_the_model_that_drew_it(large):
    asked = awaited(large.measure)
    assert len(asked) == 60
    assert not any(card["label"] for card in asked)
    paths = {large.indexer.paths[card["id"]]: card["guess"] for card in asked}
    cities = [path for path, guess in paths.items() if guess == "city"]
    elsewhere = large.store.assign(paths)
    assert large.state()["measured"] is None
    large.store.undo(elsewhere)
    large.note_answers(list(paths))
    large.store.assign(dict.fromkeys(cities[:3], "open"))
    assert large.state()["measured"]["each"] == []  # not 0 of 3
    action = large.store.assign(paths | dict.fromkeys(cities[:3], "open"))
    assert [card["id"] for card in awaited(large.measure)] == [card["id"] for card in asked]
    measured = large.state()["measured"]
    shares = {x["name"]: x["share"] for x in measured["each"]}
    assert shares == {"city": 12 / 15, "closed": 1, "indoor": 1, "open": 1}
    assert (measured["overall"]["answers"], measured["isCurrent"]) == (60, True)

    renaming = large.store.rename("city", "town")
    awaited(large.measure)
    large.store.undo(renaming)
    assert large.state()["measured"] == measured
    for _ in range(2):  # a double click
        large.measure_more(1)
    assert large.measure()["page"] == 2
    large.learner.exhaustive = True
    assert not large.state()["measured"]["isCurrent"]
    large.learner.exhaustive = False
    large.store.undo(action)
    assert (large.measure()["page"], large.state()["measured"]["each"]) == (1, [])


def test_it_says_when_more_labels_no_longer_help(large):
    def is_settled():
        awaited(large.measure)
        return large.state()["measured"]["isSettled"]

    taught = large.store.current().by_path
    large.store.assign({path: "" for path in taught if Path(path).match("open-0[2-9].jpg")})
    assert not is_settled()
    teach(large, "*-[0-2]?.jpg")
    assert is_settled()


@pytest.mark.parametrize("output", ["tags", "links", "copies"])
def test_finishing_writes_only_a_preview_that_is_up_to_date(output, start, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    session = start(folder)
    teach(session, "*-1[0-2].jpg")
    before = set(tmp_path.rglob("*.*"))
    preview = session.finisher.preview(output, '"sorted"', "Place")
    assert {x for x in tmp_path.rglob("*.*") if "index" not in x.name} <= before
    assert preview["actions"] == {"add": preview["statuses"]["ok"] if output == "tags" else 20}

    teach(session, "city-13.jpg")
    with pytest.raises(ScenesigError, match="out of date"):
        session.finisher.write(preview["plan"])
    preview = session.finisher.preview(output, '"sorted"', "Place")
    assert session.finisher.write(preview["plan"])["changes"] == preview["changes"]
    if output == "tags":
        assert "Place|city" in (folder / "city-13.jpg.xmp").read_text()
    else:
        assert (tmp_path / "sorted/city/city-13.jpg").is_symlink() == (output == "links")
    assert SceneClassifier.load(tmp_path / "labels.model").group == "Place"
    assert save(session, **session.state()["usualChoices"])["changes"] == []


def test_finishing_respects_a_tag_that_was_changed_in_the_catalogue(start, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    session = start(folder)
    teach(session, "*-1[0-2].jpg")
    save(session, "tags")
    sidecar = folder / "city-10.jpg.xmp"
    sidecar.write_text(re.sub(r"(<rdf:li>(Scene[|/])?)city<", r"\1open<", sidecar.read_text()))
    rows = tables.read(save(session, "tags")["results"])
    assert [row["label"] for row in rows if row["path"].endswith("city-10.jpg")] == ["open"]
    assert "<rdf:li>Scene|city" not in sidecar.read_text()
    training = train(gather_decisions(tmp_path / "labels.csv", folder), "scene")
    expected = [row.confidence for row in classify(folder, training)]
    assert [float(row["confidence"]) for row in rows] == pytest.approx(expected, abs=2e-4)


def test_a_category_that_is_renamed_on_the_page_takes_its_tags_along(start, large_folder, tmp_path):
    folder = shutil.copytree(large_folder, tmp_path / "photos")
    session = start(folder)
    teach(session, "*-?[0-1].jpg")
    save(session, "tags")
    session.store.rename("city", "town")
    with pytest.raises(ScenesigError, match="would remove many tags of city"):
        save(session, "tags")
    session.finisher.write(session.finisher.preview("tags", "", "Scene")["plan"], force=True)
    text = b"".join(path.read_bytes() for path in folder.glob("*.xmp"))
    assert (b"Scene|city" in text, text.count(b">Scene|town") > 30) == (False, True)
