"""What `update` remembers, what it looks at, and when it learns."""

import os
import shutil
from pathlib import Path

import pytest

from scenesig import Extractor, ScenesigError
from scenesig.catalogues.xmp_packet import Packet
from scenesig.descriptors.spec import DEFAULT_SPEC
from scenesig.errors import MissingWeights
from scenesig.learning.verdicts import MAY_BE_NONE, UNFAMILIAR, Verdict
from scenesig.workflows import Settings, gather_decisions, update
from tests import tables
from tests.archive.owner import (
    DECISIONS,
    RESULTS,
    SETTINGS,
    STATE,
    begun,
    corrections,
    differences,
    everything,
    updated,
)
from tests.workflows.archive import (
    all_links,
    all_tags,
    draw,
    edit,
    make_archive,
    retag,
    run,
    tags,
)

EACH = {"sea": 4, "town": 4, "wood": 4}


def add(category, count, folder="photos/new"):
    for number in range(count):
        draw(Path(f"{folder}/new-{category}{number}.jpg"), category)


def give_keyword(photo, keyword):
    packet = Packet()
    packet.add("dc:subject", [keyword])
    Path(f"{photo}.xmp").write_bytes(packet.to_bytes())


def examples_in_decisions():
    return {Path(x["path"]).name for x in tables.read(DECISIONS) if x["kind"] != "correction"}


def test_new_photos_alone_are_read_with_the_options_of_the_first_run():
    assert (begun().tags, all_links()) == (EACH, EACH)
    add("sea", 2)
    model = (STATE / "archive.model").read_bytes()
    with Extractor(jobs=0) as extractor:
        result = update("photos/2020", extractor=extractor)
    assert len(extractor.statistics.read) == result.new == 2
    assert result.changes == {"sea": 2, "town": 0, "wood": 0}
    assert (all_tags()["Scene/sea"], all_links()["sea"], len(tables.read(RESULTS))) == (6, 6, 14)
    assert (STATE / "archive.model").read_bytes() == model


def test_an_idle_run_reads_no_photo():
    first = begun()
    with Extractor(jobs=0) as extractor:
        result = update("photos", extractor=extractor)
    assert not extractor.statistics.met
    assert (result.photos, result.tags, result.unsure) == (12, EACH, first.unsure)


def test_it_learns_again_once_the_archive_has_grown_by_half():
    begun()
    add("sea", 5)
    assert not updated().has_learnt
    add("wood", 1)
    assert updated().has_learnt


def test_a_moved_photo_is_not_new_but_a_deleted_one_is_gone():
    begun()
    os.renames("photos/2020", "photos/old/2020")
    os.remove("photos/2021/sea1.jpg")
    result = updated()
    assert (result.new, result.gone, result.has_learnt) == (0, 1, False)
    assert all(link.exists() for link in Path("sorted").glob("*/*"))
    assert sum(all_links().values()) == len(tables.read(RESULTS)) == 11


def test_a_deleted_sidecar_or_link_comes_back():
    begun()
    before = everything()
    os.remove("sorted/sea/sea0.jpg")
    updated()
    assert differences(before) == []
    os.remove("photos/2020/sea0.jpg.xmp")
    updated()
    assert tags("photos/2020/sea0.jpg") == ["Scene/sea"]


def test_a_photo_that_was_skipped_is_tried_again(monkeypatch):
    begun()
    add("sea", 1)
    with monkeypatch.context() as patch:
        patch.setattr("scenesig.images.sources.decode", _unreadable)
        assert updated().tags == EACH
    assert updated().tags["sea"] == 5


def _unreadable(*arguments):
    from scenesig import UnreadableImage

    raise UnreadableImage("the drive did not answer")


def test_a_keyword_removed_from_a_few_of_many_is_no_bulk_edit():
    make_archive(Path(), 30)
    begun(min_confidence=0)
    photos = sorted(Path("photos").rglob("sea*.jpg"))[:12]
    for photo in photos:
        retag(photo, "sea")
    updated()
    refused = [x["path"] for x in tables.read(DECISIONS) if x["answer"] == "no"]
    assert refused == [str(photo.resolve()) for photo in photos]
    assert all_links()["sea"] == 18  # a person's own no needs no force


@pytest.mark.parametrize("away", ["examples", "examples/sea"])
def test_examples_stay_learnt_while_they_are_away(away):
    begun()
    os.rename(away, "elsewhere")
    assert not updated().has_learnt
    edit(RESULTS, "wood0.jpg", label="town")
    add("sea", 1)
    result = updated()
    assert (result.has_learnt, result.tags["sea"], len(examples_in_decisions())) == (True, 5, 12)
    os.rename("elsewhere", away)
    assert not updated().has_learnt


def test_the_examples_of_a_table_stay_learnt_while_their_files_are_away():
    rows = [{"path": x.absolute(), "label": x.parent.name} for x in Path("examples").glob("*/*")]
    tables.write("labels.csv", rows)
    begun(examples="labels.csv")
    shutil.rmtree("examples")
    edit(RESULTS, "wood0.jpg", label="town")
    assert updated().tags["sea"] == 4


def test_an_example_that_is_taken_out_is_forgotten():
    begun()
    os.remove("examples/sea/example-sea0.jpg")
    assert updated().has_learnt
    assert len(examples_in_decisions()) == len(list(STATE.glob("examples/*"))) == 11


def test_a_sub_folder_of_examples_that_is_deleted_is_forgotten():
    add("wood", 2, "examples/sea/oops")
    begun()
    shutil.rmtree("examples/sea/oops")
    updated()
    assert len(examples_in_decisions()) == 12


def test_corrections_are_taken_in_before_their_place_is_given_up():
    begun(out="mine.csv")
    edit("mine.csv", "sea0.jpg", label="wood")
    os.rename("sorted/sea/sea1.jpg", "sorted/town/sea1.jpg")
    updated(Settings(links="other"), forget=["out"])
    assert corrections() == {("sea0.jpg", "wood"), ("sea1.jpg", "town")}


def test_another_archives_decisions_go_on_teaching():
    begun()
    add("sea", 1, "second")
    updated(Settings(examples=DECISIONS, descriptor="colour", exhaustive=True), "second")
    add("wood", 1, "second")
    assert updated(folder="second").tags.keys() == EACH.keys()


def test_a_renamed_category_is_refused_until_the_old_one_is_dropped():
    begun(min_confidence=0)
    edit(RESULTS, "sea0.jpg", decided_by="user")
    updated()
    os.rename("examples/sea", "examples/ocean")
    before = everything()
    with pytest.raises(ScenesigError, match="would forget sea"):
        updated()
    assert differences(before) == []
    assert updated(dropped=["sea"]).changes == {"ocean": 4, "sea": -4, "town": 0, "wood": 0}
    assert all_links() == {"ocean": 4, "town": 4, "wood": 4}
    assert corrections() == {("sea0.jpg", "ocean")}
    assert tags("photos/2020/sea0.jpg") == ["Scene/ocean"]
    assert not updated().has_learnt


def test_a_category_that_is_still_taught_cannot_be_dropped(caplog):
    begun()
    with pytest.raises(ScenesigError, match="examples still teaches sea"):
        updated(dropped=["sea"])
    updated(dropped=["see"])
    assert "no category see to drop" in caplog.text


def test_an_option_can_be_forgotten():
    begun(copy=True)
    add("sea", 1)
    updated(forget=["--link-into", "xmp"])
    assert (all_links(), all_tags()["Scene/sea"]) == (EACH, 4)
    assert not {"link-into", "copy", "xmp"} & set(SETTINGS.read_text().split())


def test_one_of_several_folders_of_examples_can_be_forgotten():
    os.renames("examples/town", "more/town")
    begun()
    assert updated(Settings(examples="more"), force=True).tags == EACH
    assert updated(forget=["examples=more"]).has_learnt
    assert len(examples_in_decisions()) == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"forget": ["xpm"]}, "no option xpm"),
        ({"forget": ["examples=other"]}, "not among the archive's examples"),
        ({"forget": ["examples"]}, "start in one of these ways"),
        ({"settings": Settings(examples="exmaples")}, "exmaples is neither a folder"),
        ({"settings": Settings(group="Place")}, "of the group Scene"),
        ({"settings": Settings(tagged="sae")}, "no photo has the keyword sae"),
        ({"settings": Settings(out=RESULTS)}, "one of this run's inputs"),
        ({"settings": Settings(descriptor="color")}, "no descriptor"),
    ],
)
def test_a_slip_is_not_remembered(options, message):
    begun()
    before = everything()
    with pytest.raises(ScenesigError, match=message):
        updated(**options)
    assert differences(before) == []


def test_a_dry_run_leaves_nothing():
    before = everything()
    result = updated(Settings(examples="examples", descriptor="colour", xmp=True), dry_run=True)
    assert result.new == 12
    assert (differences(before), STATE.exists()) == ([], False)


def test_the_descriptor_never_falls_back(no_weights, monkeypatch):
    def refuse(self):
        raise MissingWeights("there is no network")

    monkeypatch.setattr("scenesig.descriptors.Mobilenet.find_weights", refuse)
    with pytest.raises(MissingWeights):
        updated(Settings(examples="examples"))
    assert not STATE.exists()


@pytest.mark.needs_weights
@pytest.mark.slow
def test_the_default_descriptor_is_recorded_in_full():
    updated(Settings(examples="examples"))
    assert f'descriptor = "{DEFAULT_SPEC}"' in SETTINGS.read_text()


def test_an_earlier_table_is_taken_in_once():
    run("examples", out="labels.csv")
    edit("labels.csv", "sea0.jpg", label="wood")
    begun(examples=["examples", "labels.csv"])
    os.remove("labels.csv")
    updated(force=True)
    assert corrections() == {("sea0.jpg", "wood")}
    assert "labels.csv" not in SETTINGS.read_text()


def test_a_further_copy_of_the_results_can_be_corrected():
    begun(out="mine.csv", report="mine.html", save_model="mine.model")
    edit("mine.csv", "sea0.jpg", label="wood")
    updated()
    assert corrections() == {("sea0.jpg", "wood")}
    for copy, own in [("csv", "results.csv"), ("html", "report.html"), ("model", "archive.model")]:
        assert Path(f"mine.{copy}").read_bytes() == (STATE / own).read_bytes()
    assert not updated().publication.changes


def test_a_correction_outlasts_every_place_that_showed_it():
    begun()
    retag("photos/2020/sea0.jpg", "sea", "wood")
    updated()
    shutil.rmtree("sorted")
    for path in (RESULTS, "photos/2020/sea0.jpg.xmp"):
        os.remove(path)
    os.rename("photos/2020/sea0.jpg", "sea0.jpg")
    updated()
    os.rename("sea0.jpg", "photos/2021/back.jpg")
    assert not updated().has_learnt
    assert tags("photos/2021/back.jpg") == ["Scene/wood"]


def test_a_correction_can_be_withdrawn():
    begun()
    edit(RESULTS, "sea0.jpg", label="wood")
    updated()
    edit(RESULTS, "sea0.jpg", decided_by="withdrawn")
    updated()
    updated(force=True)
    assert (corrections(), tags("photos/2020/sea0.jpg")) == (set(), ["Scene/sea"])


def test_a_table_that_stayed_open_over_a_run_can_be_retyped():
    begun()
    shutil.copy(RESULTS, "open.csv")
    for label in ("wood", "town"):
        edit("open.csv", "sea0.jpg", label=label)
        shutil.copy("open.csv", RESULTS)
        updated()
    assert corrections() == {("sea0.jpg", "town")}


def test_results_that_are_saved_during_a_run_are_kept():
    begun()
    add("sea", 1)

    def save(title, done, total):
        if title == "Classifying" and done:
            edit(RESULTS, "sea0.jpg", label="wood")

    with Extractor(jobs=0, progress=save) as extractor:
        update("photos", extractor=extractor)
    assert updated().photos == 13
    assert corrections() == {("sea0.jpg", "wood")}


@pytest.mark.parametrize("place", ["catalogue", "links"])
def test_a_correction_during_a_run_is_learnt_by_the_next(place):
    begun(min_confidence=0)
    edit(RESULTS, "sea0.jpg", also="town")

    def correct(title, done, total):
        if (title, done) == ("Classifying", 0) and place == "links":
            os.rename("sorted/wood/wood0.jpg", "sorted/town/wood0.jpg")
        elif (title, done) == ("Classifying", 0):
            retag("photos/2020/sea0.jpg", "sea", "wood")

    with Extractor(jobs=0, progress=correct) as extractor:
        update("photos", extractor=extractor)
    updated()
    assert {"links": ("wood0.jpg", "town"), "catalogue": ("sea0.jpg", "wood")}[
        place
    ] in corrections()


def test_keywords_are_followed_as_they_come_or_go():
    for name in ("sea0", "sea2", "wood0", "wood2"):
        give_keyword(f"photos/2020/{name}.jpg", name[:-1])
    begun(examples=(), tagged=["sea", "wood"], xmp=False)
    add("town", 1)
    assert not updated().has_learnt
    give_keyword("photos/2021/sea1.jpg", "sea")
    os.remove("photos/2020/sea0.jpg.xmp")
    assert updated().has_learnt
    assert examples_in_decisions() == {"sea1.jpg", "sea2.jpg", "wood0.jpg", "wood2.jpg"}


def test_a_given_model_serves_while_it_is_away():
    run("examples")[0].classifier.save("given.model")
    begun(examples=(), descriptor=None, model="given.model")
    os.remove("given.model")
    add("sea", 7)
    assert updated().tags["sea"] == 11


def test_words_are_asked_only_when_it_learns(tiny_siglip):
    make_archive(Path(), 30)
    first = updated(Settings(words=["sea", "wood"], descriptor="colour"))
    assert first.tags == {"sea": 30, "wood": 30}
    deciders = [row["decided_by"] for row in tables.read(RESULTS)]
    assert not updated(force=True).has_learnt
    assert [row["decided_by"] for row in tables.read(RESULTS)] == deciders
    assert {x["label"] for x in tables.read(DECISIONS) if x["kind"] == "words"} == {"sea", "wood"}
    assert updated(dropped=["wood"]).tags == {"sea": 30}


def test_the_decisions_serve_as_examples_elsewhere():
    begun()
    edit(RESULTS, "sea0.jpg", label="wood")
    updated()
    with Extractor(jobs=0) as extractor:
        taught = gather_decisions(DECISIONS, extractor=extractor).to_learn()
    assert [label for path, label in taught if Path(path).name == "sea0.jpg"] == ["wood"]
    assert len(taught) == 13


def test_a_row_that_is_added_to_the_decisions_is_an_example():
    begun()
    with DECISIONS.open("a") as table:
        table.write("../2020/sea0.jpg,wood\n")
    updated()
    updated(force=True)
    assert "sea0.jpg" in examples_in_decisions()
    assert tags("photos/2020/sea0.jpg") == ["Scene/wood"]


@pytest.mark.parametrize(
    ("chance", "was_ok", "is_ok"),
    [(0.55, True, True), (0.45, True, False), (0.75, False, False), (0.85, False, True)],
)
def test_a_tag_changes_only_well_past_the_threshold(chance, was_ok, is_ok):
    verdict = Verdict("sea", chance, MAY_BE_NONE * (chance < 2 / 3))
    assert bool(verdict.steadied({"sea": was_ok}, 2 / 3).tags()) == is_ok
    assert verdict.steadied({}, 2 / 3) == verdict
    assert not Verdict("sea", chance, UNFAMILIAR).steadied({"sea": True}, 2 / 3).tags()
