"""What the page asks, shows and writes."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from scenesig import SceneClassifier, ScenesigError
from scenesig.workflows import train, undo
from tests import tables
from tests.archive.owner import RESULTS, begun, corrections, updated
from tests.labelling.person import answer, learnt, numbers, saved, teach, written
from tests.processes import wait_until
from tests.workflows.archive import all_tags, edit, retag, tags

pytestmark = pytest.mark.slow

ALL = {"tag": "", "period": "", "folder": 0, "words": ""}


def test_a_theme_that_is_named_becomes_a_tag(start):
    session = start().session
    theme = wait_until(lambda: session.state()["themes"])[0]
    cards = session.question("theme", str(theme["id"]))["cards"]
    (kind,) = {card["name"].rstrip("0123456789.jpg") for card in cards}
    session.answer("start", kind, [card["id"] for card in cards], [], [])
    asked = [card["id"] for _ in range(2) for card in answer(session, "unsure", kind)]
    assert len({*asked, *(card["id"] for card in cards)}) == len(cards) + 48
    assert 50 <= learnt(session)[kind]["count"] <= 62


def test_one_photo_starts_a_tag(start):
    session = start().session
    first = numbers(session, "wood")[0]
    cards = session.question("photo", str(first))["cards"]
    assert [card["id"] for card in cards if card["isYes"]] == [first]
    assert all(card["name"].startswith("wood") for card in cards[:10])
    session.answer("start", "wood", [first], [], [])
    assert len(session.question("unsure", "wood")["cards"]) == 24


def test_a_tag_is_good_enough_once_answers_change_little(start):
    session = start().session
    teach(session, "sea")
    assert not learnt(session)["sea"]["isSettled"]
    for _ in range(5):
        answer(session, "unsure", "sea")
    assert learnt(session)["sea"]["isSettled"]


def test_copies_are_one_card(start):
    for name in ("a", "b"):
        shutil.copy("photos/2020/sea0.jpg", f"photos/2021/copy-{name}.jpg")
    session = start().session
    cards, at = [], 0
    while at is not None:
        page = session.browse(ALL, at)
        cards, at = cards + page["cards"], page["next"]
    assert sorted(x for card in cards for x in [card["id"], *card["twins"]]) == list(range(182))
    assert [len(card["twins"]) for card in cards if card["twins"]] == [2]


def test_photos_are_found_by_date_folder_or_tag(start):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "1999:07:04 10:30:00"
    Image.open("photos/2020/sea0.jpg").save("photos/2021/old.jpg", exif=exif)
    session = start().session
    for period in ("1999", "1999-07"):
        (card,) = session.browse(ALL | {"period": period}, 0)["cards"]
    assert session.photo(card["id"])["date"] == "1999-07-04 10:30"
    page = session.browse(ALL | {"folder": 1}, 0)
    assert (page["folders"], page["total"]) == (["photos", "2020", "2021"], 90)
    teach(session, "wood", "town", count=20)
    learnt(session)
    names = [x["name"] for x in session.browse(ALL | {"tag": "wood"}, 0)["cards"]]
    assert sum(name.startswith("wood") for name in names) > max(40, 0.9 * len(names))


def test_a_whole_folder_is_answered_at_once(start):
    session = start().session
    session.answer("start", "trip", [100], [0], [])
    session.answer_all(ALL | {"folder": 1}, "Trip", True)
    assert (len(saved()), saved()["sea0.jpg", "trip"]) == (91, False)
    assert len(session.knowledge().decisions.to_learn()) == 11


def test_a_question_leaves_what_another_tab_has_answered(start):
    session = start().session
    teach(session, "sea")
    first = session.question("unsure", "sea")["cards"][0]
    session.answer("photo", "sea", [first["id"]], [], [])
    session.answer("unsure", "sea", [], [first["id"]], [])
    assert saved()[first["name"], "sea"]


def test_a_wrong_answer_is_the_first_to_check(start):
    session = start().session
    teach(session, "sea", count=20)
    session.answer("photo", "sea", numbers(session, "town")[:1], [], [])
    assert session.question("check", "sea")["cards"][0]["name"] == "town0.jpg"


def test_a_measurement_outlasts_a_restart(start):
    session = start().session
    teach(session, "sea", "wood", count=20)
    cards = answer(session, "measure", "sea")
    precision = learnt(session)["sea"]["precision"]
    assert precision["share"] == np.mean([x["name"].startswith("sea") for x in cards])
    assert learnt(start().session)["sea"]["precision"] == precision


def test_a_crash_while_learning_is_shown_until_it_is_past(start, monkeypatch):
    session = start().session
    with monkeypatch.context() as patch:
        patch.setattr("scenesig.labelling.learner.classify", lambda *x, **y: 1 / 0)
        teach(session, "sea")
        assert "ZeroDivisionError" in wait_until(lambda: session.state()["trouble"])
    teach(session, "wood")
    assert learnt(session)["wood"]["count"] >= 10
    assert not session.state()["trouble"]


def test_a_collection_without_a_readable_image_says_why(start):
    Path("cut.jpg").touch()
    assert "empty file" in start(folder="cut.jpg").session.state()["trouble"]


def test_tiles_of_high_bit_depth_get_a_range_as_in_train(start):
    os.mkdir("tiles")
    for path in Path("examples").glob("*/*.jpg"):
        values = np.asarray(Image.open(path)) * np.uint16(10)
        tifffile.imwrite(f"tiles/{path.stem[8:]}.tif", values, photometric="rgb")
    session = start(folder="tiles").session
    teach(session, "sea", "wood", "town")
    written(session, output="table")
    expected = train("labels.csv", "colour").classifier.value_range
    assert SceneClassifier.load("labels.model").value_range == expected


def test_only_a_preview_that_is_up_to_date_is_written(start):
    session = start(exhaustive=True).session
    teach(session, "sea", "wood", "town")
    choices = {"output": "links", "folder": "sorted", "group": "Scene", "force": False}
    plan = session.write(choices | {"plan": ""})["plan"]
    session.answer("photo", "sea", [], [1], [])
    with pytest.raises(ScenesigError, match="out of date"):
        session.write(choices | {"plan": plan})
    assert not os.path.exists("sorted")
    Path("labels-results.csv").write_text("mine")
    written(session, **choices)
    assert len(tables.read("labels-2-results.csv")) == 180
    assert len(os.listdir("sorted/wood")) > 40


@pytest.mark.parametrize("labels", ["labels.csv", None])
def test_a_renamed_tag_takes_its_sidecars_along(start, labels):
    session = start(labels, exhaustive=True).session
    teach(session, "sea", "wood", "town")
    written(session)
    before = all_tags()
    session.rename("sea", "ocean")
    choices = {"output": "tags", "folder": "", "group": "Scene", "plan": "", "force": False}
    assert session.write(choices)["needsForce"]
    assert all_tags() == before
    written(session, force=True)
    assert (all_tags()["Scene/sea"], all_tags()["Scene/ocean"] > 40) == (0, True)


def test_on_an_archive_it_starts_from_all_that_is_known(start):
    begun(min_confidence=0)
    edit(RESULTS, "sea0.jpg", label="wood")
    counts = updated().tags
    shutil.rmtree("examples")
    session = start(None, "photos/2021").session
    state = session.state()
    assert ({x["name"]: x["count"] for x in state["tags"]}, state["isLearning"]) == (counts, False)
    assert len(session.question("unsure", "town")["cards"]) == 24
    with pytest.raises(ScenesigError, match="taught outside this page"):
        session.rename("sea", "ocean")

    session.answer("photo", "sea", [0], [], [])
    session.answer("photo", "wood", [], [0], [])
    assert written(session)["isDone"]
    assert (tags("photos/2020/sea0.jpg"), corrections()) == (["Scene/sea"], {("sea0.jpg", "sea")})
    assert not session.state()["isLearning"]
    undo("photos")
    assert tags("photos/2020/sea0.jpg") == ["Scene/wood"]
    updated()
    assert tags("photos/2020/sea0.jpg") == ["Scene/sea"]
    retag("photos/2020/sea0.jpg", "sea")
    updated()
    assert "Scene/sea" not in tags("photos/2020/sea0.jpg")


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_an_archive_takes_its_answers_along(start, carry):
    with start(None) as served:
        teach(served.session, "sea", "wood")
        written(served.session)
        before = {x: y["count"] for x, y in learnt(served.session).items()}
    carry("photos", "elsewhere")
    session = start(None, "elsewhere").session
    assert {x: y["count"] for x, y in learnt(session).items()} == before
    assert min(before.values()) > 10
    assert len(session.indexer.ids_of(session.knowledge().answers["sea"])) == 10


def test_a_corrected_tag_can_be_renamed(start):
    session = start(None).session
    teach(session, "sea", "wood")
    written(session)
    edit(RESULTS, "town5.jpg", label="sea")
    written(session)
    session.rename("sea", "ocean")
    assert list(learnt(session)) == ["ocean", "wood"]
    assert "force" not in "".join(written(session)["notes"])
    written(session, force=True)
    assert list(learnt(session)) == ["ocean", "wood"]
    assert ("town5.jpg", "ocean") in corrections()
    edit(RESULTS, "town6.jpg", label="sea")
    updated()
    assert "sea" in learnt(start(None).session)


def test_after_a_fresh_start_the_old_tags_go(start):
    with start(None) as served:
        teach(served.session, "sea")
        written(served.session)
    Path("photos/.scenesig/labels.csv").unlink()
    session = start(None).session
    teach(session, "wood")
    assert written(session)["needsForce"]
    written(session, force=True)
    assert tags("photos/2020/sea0.jpg") == []


def test_looking_leaves_nothing_in_the_folder(start):
    start(None).close()
    assert not Path("photos/.scenesig").exists()
