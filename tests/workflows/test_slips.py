"""A run takes away only what it could judge, and no slip makes or loses a decision."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from scenesig import ScenesigError
from scenesig.catalogues.xmp_packet import Packet
from scenesig.catalogues.xmp_record import take_record
from scenesig.cli import run_command
from scenesig.outputs import link_into, remove_tags, write_sidecars, write_table
from scenesig.workflows import classify, gather_decisions, train
from tests import tables
from tests.workflows.archive import (
    add_comment,
    all_links,
    all_tags,
    decided,
    edit,
    make_archive,
    make_seasons,
    relabel,
    retag,
    run,
    tags,
    turn,
)

SEA = Path("photos/2020/sea0.jpg")
BOTH = {"xmp": True, "links": "sorted"}
TAGS = {"Scene/sea": 12, "Scene/town": 12, "Scene/wood": 12}
LINKS = {"sea": 12, "town": 12, "wood": 12}
COMMAND = "classify photos --descriptor colour --exhaustive --min-confidence 0 --jobs 1".split()


@pytest.fixture(autouse=True)
def _tagged_archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    make_archive(tmp_path, 12)
    run("examples", out="1.csv", **BOTH)
    assert (all_tags(), all_links()) == (TAGS, LINKS)


def seas():
    return sorted(Path("photos").rglob("sea*.jpg"))


def folders_of(name):
    return sorted(path.parent.name for path in Path("sorted").glob(f"*/{name}"))


def everything():
    return {x: os.readlink(x) if x.is_symlink() else x.read_bytes() for x in Path().rglob("*.*")}


def test_a_run_with_other_categories_leaves_the_earlier_ones():
    make_seasons()
    run("seasons", **BOTH)
    assert (tags(SEA), folders_of(SEA.name)) == (["Scene/sea", "Scene/summer"], ["sea", "summer"])
    assert all_tags().items() >= TAGS.items()
    both = all_tags()
    run("examples", **BOTH)
    assert (all_tags(), folders_of(SEA.name)) == (both, ["sea", "summer"])
    run("examples", dropped=["summer", "winter"], force=True, **BOTH)
    assert (all_tags(), all_links()) == (TAGS, LINKS)


def test_the_links_of_an_untaught_category_follow_their_photos():
    make_seasons()
    os.rename("photos/2020", "photos/older")
    run("seasons", **BOTH)
    assert all_links().items() >= LINKS.items()
    assert all(path.exists() for path in Path("sorted").glob("*/*"))


def test_corrections_do_not_teach_a_run_of_another_question():
    for name in ("sea0.jpg", "sea1.jpg"):
        edit("1.csv", name, label="wood")
    run("examples", "1.csv", **BOTH)
    woods = all_tags()["Scene/wood"]
    make_seasons()
    training, _ = run("seasons", **BOTH)
    assert training.examples.categories == ["summer", "winter"]
    assert (all_tags()["Scene/wood"], all_links()["wood"]) == (woods, woods)


def test_a_run_with_too_few_images_leaves_what_is_there(caplog):
    cautious = {"exhaustive": False, "min_confidence": 1}
    _, rows = run("examples", photos="photos/2020", judging=cautious, **BOTH)
    assert "too few images" in caplog.text
    assert "ok" not in {row.status for row in rows.values()}
    assert (all_tags(), all_links()) == (TAGS, LINKS)


def test_a_run_with_too_few_images_still_applies_a_correction():
    edit("1.csv", SEA.name, label="wood")
    run("examples", "1.csv", photos="photos/2020", judging={"exhaustive": False}, **BOTH)
    assert (tags(SEA), folders_of(SEA.name)) == (["Scene/wood"], ["wood"])


@pytest.mark.parametrize(
    "write", [write_sidecars, lambda rows, **x: link_into(rows, "sorted", **x)]
)
@pytest.mark.parametrize(
    ("total", "count", "stops"), [(12, 10, False), (12, 11, True), (55, 11, False)]
)
def test_removing_much_of_a_category_needs_force(write, total, count, stops):
    make_archive(Path(), total)
    rows = list(run("examples", **BOTH)[1].values())
    doubted = [x._replace(status="unsure") for x in rows if x.label == "sea"][:count]
    rows = list({row.path: row for row in [*rows, *doubted]}.values())
    before = everything()
    if stops:
        with pytest.raises(ScenesigError, match=r"(?s)of sea.*force=True.*sea: 12 .* 11 to remove"):
            write(rows)
        assert everything() == before
    write(rows, force=stops)
    assert min(all_tags()["Scene/sea"], all_links()["sea"]) == total - count


def test_links_that_follow_a_moved_archive_are_no_removal():
    os.rename("photos", "elsewhere")
    run("examples", photos="elsewhere", links="sorted")
    assert sum(path.exists() for path in Path("sorted").glob("*/*")) == 36


def test_the_command_only_sums_up_a_sweeping_change_until_it_is_forced(scenesig):
    os.rename("examples/sea", "examples/swap")
    os.rename("examples/town", "examples/sea")
    os.rename("examples/swap", "examples/town")
    command = *COMMAND, "--examples", "examples", "--xmp", "--link-into", "sorted", "--quiet"
    before = everything()
    _, *summary = scenesig(*command, "--out", "2.csv", status=1).stderr.splitlines()
    assert everything() == before
    assert "  sea: 12 tags now, 12 to add, 12 to remove (too many without --force)" in summary
    lines = scenesig(*command, "--dry-run").stderr.splitlines()
    assert lines[: len(summary)] == [line.strip() for line in summary]
    scenesig(*command, "--force")
    assert tags(SEA) == ["Scene/town"]


@pytest.mark.usefixtures("no_weights")
@pytest.mark.parametrize(
    "options",
    [["--xmp"], ["--link-into", "new"], ["--out", "1.csv"], ["--out", "1.csv", "--force"]],
)
def test_the_command_falls_back_only_where_it_replaces_nothing(options, capsys):
    command = ["classify", "photos", "--examples", "examples", "--exhaustive", "--jobs", "1"]
    before = everything()
    assert run_command([*command, *options]) == 1
    assert "--descriptor scene" in capsys.readouterr().err
    assert everything() == before


@pytest.mark.usefixtures("no_weights")
def test_python_falls_back_only_where_it_replaces_nothing():
    training, rows = run("examples", descriptor="default", out="new.csv")
    training.classifier.save("model")
    assert rows[SEA.name].decided_by == "scene"
    for write in [
        write_sidecars,
        lambda rows: link_into(rows, "sorted"),
        lambda rows: write_table(rows, "1.csv", force=True),
        lambda rows: training.classifier.save("model"),
    ]:
        with pytest.raises(ScenesigError, match="without the default descriptor's network"):
            write(rows.values())
    run("examples", descriptor="scene", **BOTH)


@pytest.mark.parametrize("label", ["wood", ""])
@pytest.mark.parametrize("place", [{"xmp": True}, {"links": "sorted"}])
@pytest.mark.parametrize("older", [["1.csv"], []])
def test_an_older_table_or_none_puts_no_guess_over_a_correction(older, place, label):
    shutil.copy("1.csv", "later.csv")
    edit("later.csv", SEA.name, label=label)
    run("examples", "later.csv", **place)
    state = all_tags(), all_links()
    assert decided(run("examples", *older, **place)[1]) == {SEA.name: label}
    assert (all_tags(), all_links()) == state != (TAGS, LINKS)


@pytest.mark.parametrize("label", ["wood", ""])
def test_rows_that_never_saw_a_correction_leave_it_too(label):
    edit("1.csv", SEA.name, label=label)
    run("examples", "1.csv", **BOTH)
    state = all_tags(), all_links()
    rows = list(classify("photos", train("examples", "colour"), exhaustive=True, min_confidence=0))
    assert write_sidecars(rows) == link_into(rows, "sorted") == []
    assert (all_tags(), all_links()) == state


@pytest.mark.parametrize("label", ["wood", ""])
def test_a_withdrawn_correction_leaves_the_catalogue(label):
    edit("1.csv", SEA.name, label=label)
    run("examples", "1.csv", out="2.csv", **BOTH)
    edit("2.csv", SEA.name, decided_by="Withdrawn")
    run("examples", "2.csv", out="3.csv", **BOTH)
    assert decided(run("examples", "3.csv", **BOTH)[1]) == {}
    assert (all_tags(), all_links()) == (TAGS, LINKS)


def test_a_keyword_that_was_deleted_everywhere_is_given_afresh():
    edit("1.csv", "wood0.jpg", label="sea")
    run("examples", "1.csv", xmp=True)
    for photo in [*seas(), "photos/2020/wood0.jpg"]:
        retag(photo, "sea")
    for _ in range(2):
        assert decided(run("examples", xmp=True)[1]) == {"wood0.jpg": "sea"}
        assert all_tags()["Scene/sea"] == 13


def test_deleting_all_keywords_of_small_categories_teaches_nothing():
    for photo in Path("photos/2020").glob("*.jpg"):
        retag(photo, photo.name.rstrip("0123456789.jpg"))
    assert decided(run("examples", photos="photos/2020", xmp=True)[1]) == {}
    assert all_tags() == TAGS


@pytest.mark.parametrize("new", [None, "ocean"])
def test_a_keyword_edited_on_most_photos_never_becomes_a_decision(new, caplog):
    for photo in seas()[:11]:
        retag(photo, "sea", new)
    assert decided(run("examples", xmp=True)[1]) == {}
    assert "11 of its 12 photos" in caplog.text
    make_archive(Path(), 30)  # now they are a minority
    for photos in ("photos", "photos", "photos/2020"):
        assert decided(run("examples", photos=photos, xmp=True)[1]) == {}
    assert all_tags()["Scene/sea"] == 19
    remove_tags("photos")
    assert decided(run("examples")[1]) == {}


@pytest.mark.parametrize("new", ["shore", "", "town"])
def test_an_edit_of_a_whole_category_in_the_label_column_is_refused(new):
    relabel("1.csv", "sea", new)
    with pytest.raises(ScenesigError, match=r"12 of its 12 photos.*decided_by"):
        run("examples", "1.csv")
    for photo in seas():
        edit("1.csv", photo.name, decided_by="user")
    assert len(decided(run("examples", "1.csv")[1])) == 12


def test_a_small_category_that_was_renamed_with_its_examples_is_refused_too():
    run("examples", photos="photos/2020", out="few.csv")
    os.rename("examples/sea", "examples/shore")
    relabel("few.csv", "sea", "shore")
    with pytest.raises(ScenesigError, match="sea became shore on 6 of its 6"):
        run("examples", "few.csv", dropped=["sea"])
    Path("few.csv").write_text(re.sub(r",sea(?=,)", ",shore", Path("few.csv").read_text()))
    assert decided(run("examples", "few.csv")[1]) == {}


def test_rejecting_every_unsure_row_is_a_review():
    run("examples", out="unsure.csv", judging={"exhaustive": False, "min_confidence": 1})
    relabel("unsure.csv", "sea", "none")
    assert len(decided(run("examples", "unsure.csv")[1])) == 12


def test_a_table_of_only_the_corrected_rows_is_taken():
    relabel("1.csv", "sea", "wood", most=7)
    tables.write("1.csv", [x for x in tables.read("1.csv") if x["label"] != x["label_was"]])
    assert len(decided(run("examples", "1.csv")[1])) == 7


@pytest.mark.parametrize("folder", ["ocean", "none", "town"])
def test_links_that_were_all_moved_at_once_stay_there_as_guesses(folder, caplog):
    os.makedirs(f"sorted/{folder}", exist_ok=True)
    for photo in seas():
        os.rename(f"sorted/sea/{photo.name}", f"sorted/{folder}/{photo.name}")
    for _ in range(2):
        assert decided(run("examples", "sorted", links="sorted")[1]) == {}
        assert folders_of(SEA.name) == [folder]
    assert caplog.text.count("whole category") == 1


@pytest.mark.parametrize("change", [None, "edited", "renamed"])
def test_links_that_were_made_real_still_count_as_links(change):
    shutil.copytree("sorted", "real", symlinks=False)
    shutil.rmtree("sorted")
    os.rename("real", "sorted")
    os.rename("sorted/wood/wood0.jpg", "sorted/town/wood0.jpg")
    if change == "edited":
        add_comment(Path("sorted/sea/sea0.jpg"))
    if change == "renamed":
        os.rename("sorted/sea", "sorted/ocean")
    for _ in range(2):
        training, rows = run("examples", "sorted", links="sorted")
        assert (len(training.examples.labels), decided(rows)) == (13, {"wood0.jpg": "town"})
        assert all_links().total() == 36 + (change == "edited")


@pytest.mark.parametrize("loss", ["record", "sidecar"])
def test_our_keywords_under_another_group_are_never_examples(loss):
    run("examples", xmp=True, group="Place")
    remove_tags("photos", group="Scene")
    for photo in Path("photos").rglob("*.jpg"):
        sidecar = Path(f"{photo}.xmp")
        keywords = Packet()
        for name in ("dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"):
            keywords.add(name, Packet(sidecar.read_bytes()).items(name))
        sidecar.write_bytes(keywords.to_bytes())
        if loss == "sidecar":  # after a catalogue has copied them into the photo
            block = b"http://ns.adobe.com/xap/1.0/\0" + keywords.to_bytes()
            data = photo.read_bytes()
            photo.write_bytes(
                data[:2] + b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block + data[2:]
            )
            sidecar.unlink()
    with pytest.raises(ScenesigError, match="other than from scenesig"):
        gather_decisions(photos="photos", tagged=["sea", "wood"])
    mine = Packet()
    mine.add("lr:hierarchicalSubject", ["Place|sea"])
    mine.add("digiKam:TagsList", ["Place/sea"])
    Image.new("RGB", (32, 32), "navy").save("photos/mine.jpg", xmp=mine.to_bytes())
    (example,) = gather_decisions(photos="photos", tagged=["sea"], group="Place").found
    assert example.path.endswith("mine.jpg")


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("medium", ["table", "catalogue", "link"])
def test_a_photo_that_is_turned_by_its_tag_keeps_its_correction(medium, orientation):
    if medium == "table":
        edit("1.csv", SEA.name, label="town")
    elif medium == "catalogue":
        retag(SEA, "sea", "town")
    else:
        os.rename("sorted/sea/sea0.jpg", "sorted/town/sea0.jpg")
    turn(SEA, orientation)
    for examples in (["examples", "1.csv"], ["examples"]):
        assert decided(run(*examples, **BOTH)[1]) == {SEA.name: "town"}
        assert (tags(SEA), folders_of("sea0*")) == (["Scene/town"], ["town"])
    record = take_record(Packet(Path(f"{SEA}.xmp").read_bytes()))
    assert list(record.tags) == [("scene", "sea", ""), ("scene", "town", "")]  # none is detached


def test_a_moved_link_follows_a_photo_that_was_edited_under_a_new_name():
    os.rename("sorted/sea/sea0.jpg", "sorted/town/sea0.jpg")
    add_comment(SEA)
    SEA.rename("photos/2020/new.jpg")
    run("examples", links="sorted")
    assert decided(run("examples", links="sorted")[1]) == {"new.jpg": "town"}
    assert (folders_of("sea0.jpg"), folders_of("new.jpg")) == ([], ["town"])


def test_a_moved_link_goes_with_its_photo_but_its_correction_waits():
    os.rename("sorted/sea/sea0.jpg", "sorted/town/sea0.jpg")
    SEA.rename("away.jpg")
    run("examples", links="sorted")
    assert folders_of("sea0.jpg") == []
    os.rename("away.jpg", "photos/back.jpg")
    assert decided(run("examples", links="sorted")[1]) == {"back.jpg": "town"}


@pytest.mark.parametrize("medium", ["table", "catalogue", "link"])
def test_a_near_spelling_stops_the_run_until_it_is_confirmed_once(medium):
    for photo in seas()[:2]:
        if medium == "table":
            edit("1.csv", photo.name, label="woood")
        elif medium == "catalogue":
            retag(photo, "sea", "woood")
        else:
            os.renames(f"sorted/sea/{photo.name}", f"sorted/woood/{photo.name}")
    with pytest.raises(ScenesigError, match=r"is woood a typo for wood\?.*confirmed=.*woood"):
        run("examples", "1.csv", "sorted", **BOTH)
    run("examples", "1.csv", "sorted", confirmed=["woood"], out="2.csv", **BOTH)
    assert "woood" in run("examples", "2.csv", "sorted", **BOTH)[0].examples.categories


def test_labels_that_differ_in_a_number_are_no_typos():
    os.rename("examples/sea", "examples/trip 2020")
    run("examples", out="2.csv")
    edit("2.csv", SEA.name, label="trip 2021")
    assert decided(run("examples", "2.csv")[1]) == {SEA.name: "trip 2021"}


def test_all_bad_cells_are_reported_in_one_run(scenesig):
    edit("1.csv", "sea0.jpg", label="twon")
    edit("1.csv", "sea1.jpg", label="sea, wod")
    edit("1.csv", "sea2.jpg", label="nome")
    edit("1.csv", "sea3.jpg", label="wood", path="", content_id="")
    with open("1.csv", "a") as table:
        table.write("photos/2020/sea4.jpg,wood" + ",x" * 13)
    done = scenesig(*COMMAND, "--examples", "examples", "--examples", "1.csv", status=1)
    first, *lines = done.stderr.splitlines()
    assert first == "Error: 5 things need a look:"
    assert all(re.match(r"  .*1\.csv, line \d+: ", line) for line in lines)


def test_many_moved_copies_are_each_found_by_their_own_path():
    for number in range(50):
        os.makedirs(f"photos/copies/{number}")
        shutil.copy(SEA, f"photos/copies/{number}")
    edit("1.csv", SEA.name, label="town")
    run("examples", "1.csv", out="2.csv")
    os.rename("photos", "elsewhere")
    found = gather_decisions("2.csv", "elsewhere", categories=LINKS).found
    assert {x.path for x in found} == set(map(str, Path("elsewhere").absolute().rglob(SEA.name)))


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that are not UTF-8, and bash")
@pytest.mark.parametrize("name", [b"Fot\xf3s", b"it's\ta \\ \n1", "caf\u00e9\u202e".encode()])
def test_the_printed_command_works_whatever_the_folders_name(name, scenesig):
    os.rename(b"photos", name)
    done = scenesig(
        COMMAND[0], os.fsdecode(name), *COMMAND[2:], "--examples", "examples", "--out", "2.csv"
    )
    (command,) = re.findall(r"^  scenesig (.*)", done.stderr, re.MULTILINE)
    words = subprocess.check_output(["bash", "-c", f"printf '%s\\0' {command}"]).split(b"\0")
    assert words[1] == os.path.abspath(name)


@pytest.mark.parametrize("new", [None, "ocean"])
def test_a_run_on_a_sub_folder_sees_that_the_whole_keyword_was_edited(new):
    for photo in seas():
        retag(photo, "sea", new)
    assert decided(run("examples", photos=seas()[:2], xmp=True)[1]) == {}
    assert decided(run("examples", xmp=True)[1]) == {}


def test_a_run_on_one_photo_learns_its_removed_tag():
    retag(SEA, "sea")
    assert decided(run("examples", photos=SEA, xmp=True)[1]) == {SEA.name: ""}


@pytest.mark.parametrize("runs_between", [0, 1])
def test_a_keyword_that_was_renamed_is_still_ours_to_correct_or_remove(runs_between):
    for photo in seas():
        retag(photo, "sea", "ocean")
    for _ in range(runs_between):
        run("examples", xmp=True)
    os.rename("examples/sea", "examples/ocean")
    if not runs_between:
        run("examples", xmp=True)
    retag(seas()[0], "ocean", "town")
    assert decided(run("examples", xmp=True)[1]) == {seas()[0].name: "town"}
    remove_tags("photos")
    assert all_tags() == {"Scene/town": 1}


def test_the_corrections_of_two_questions_in_one_group_leave_each_other_alone():
    edit("1.csv", SEA.name, label="wood")
    run("examples", "1.csv", **BOTH)
    before = all_tags(), all_links()
    make_seasons()
    shutil.copytree("photos", "copy", ignore=shutil.ignore_patterns("*.xmp"))
    run("seasons", photos="copy", out="seasons.csv")
    for name in (SEA.name, "sea2.jpg"):
        edit("seasons.csv", name, label="winter")
    shutil.rmtree("copy")
    run("seasons", "seasons.csv", **BOTH)
    assert (tags(SEA), folders_of(SEA.name)) == (["Scene/winter", "Scene/wood"], ["winter", "wood"])
    rows = run("examples", **BOTH)[1]
    assert [rows[x].tags() for x in (SEA.name, "sea2.jpg")] == [
        ["wood", "winter"],
        ["winter", "sea"],
    ]
    run("examples", dropped=["summer", "winter"], force=True, **BOTH)
    assert (all_tags(), all_links()) == before


def test_deleting_the_second_tag_of_a_group_does_not_reject_the_first():
    make_seasons()
    run("seasons", xmp=True)
    retag(SEA, "summer")
    for examples, said in [("seasons", {SEA.name: ""}), ("examples", {})]:
        assert decided(run(examples, xmp=True)[1]) == said
    assert tags(SEA) == ["Scene/sea"]


def test_an_old_withdrawal_does_not_cover_a_later_correction():
    edit("1.csv", SEA.name, label="wood")
    run("examples", "1.csv", out="2.csv", **BOTH)
    edit("2.csv", SEA.name, decided_by="withdrawn")
    run("examples", "2.csv", out="3.csv", **BOTH)
    edit("3.csv", SEA.name, label="town")
    run("examples", "3.csv", **BOTH)
    assert decided(run("examples", "2.csv", **BOTH)[1]) == {SEA.name: "town"}
    assert (tags(SEA), folders_of(SEA.name)) == (["Scene/town"], ["town"])


def test_a_merger_with_an_exception_is_still_a_merger():
    edit("1.csv", SEA.name, label="wood")
    relabel("1.csv", "sea", "town")
    with pytest.raises(ScenesigError, match="sea became town on 11 of its 12"):
        run("examples", "1.csv")


def test_the_documented_renaming_takes_corrections_from_the_catalogue_along():
    for name in ("wood0.jpg", "wood2.jpg"):
        retag(f"photos/2020/{name}", "wood", "sea")
    run("examples", out="2.csv", **BOTH)
    os.rename("examples/sea", "examples/shore")
    cells = [
        {x: "shore" if y == "sea" else y for x, y in row.items()} for row in tables.read("2.csv")
    ]
    tables.write("2.csv", cells)
    run("examples", "2.csv", dropped=["sea"], force=True, out="3.csv", **BOTH)
    training, rows = run("examples", "3.csv", **BOTH)
    assert training.examples.categories == ["shore", "town", "wood"]
    assert (list(decided(rows).values()), all_links()["sea"]) == (["shore", "shore"], 0)


def test_a_dropped_category_takes_its_corrections_with_it():
    for name in ("wood0.jpg", "wood2.jpg"):
        edit("1.csv", name, label="sea")
    run("examples", "1.csv", out="2.csv", **BOTH)
    shutil.rmtree("examples/sea")
    run("examples", "2.csv", dropped=["sea"], force=True, out="3.csv", **BOTH)
    assert run("examples", "3.csv", **BOTH)[0].examples.categories == ["town", "wood"]
    assert (all_tags()["Scene/sea"], all_links()["sea"]) == (0, 0)


def test_no_link_dangles_after_an_archive_moved_with_a_turned_photo():
    turn(SEA, 6)
    os.rename("photos", "elsewhere")
    run("examples", photos="elsewhere", links="sorted")
    assert [path.exists() for path in Path("sorted").glob("*/*")] == [True] * 36


@pytest.mark.parametrize("cells", [{"label": "unsure"}, {"label": "?"}, {"decided_by": "withdraw"}])
def test_a_cell_that_is_unlikely_to_be_meant_stops_the_run(cells):
    edit("1.csv", SEA.name, **cells)
    with pytest.raises(ScenesigError, match=r"line 2: is .*\?"):
        run("examples", "1.csv")
