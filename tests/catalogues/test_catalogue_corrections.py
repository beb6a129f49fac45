"""Corrections in a catalogue and in a folder of links, groups, and a person's own keywords."""

import os
import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from PIL import Image

from scenesig import ScenesigError
from scenesig.catalogues.xmp_packet import Packet
from scenesig.learning.open_set.self_training import NO
from scenesig.outputs import remove_tags, write_sidecars
from tests.catalogues.exiftool import exiftool, needs_exiftool
from tests.catalogues.rows import row
from tests.catalogues.sidecars import lists
from tests.workflows.archive import add_comment, decided, edit, make_archive, retag, run, tags

FIXTURES = Path(__file__).parents[1] / "fixtures"
SEA = Path("photos/2020/sea0.jpg")


@pytest.fixture(autouse=True)
def _archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_archive(tmp_path)


def stored():
    return {path: path.read_bytes() for path in Path("photos").rglob("*.xmp")}


def places(name):
    return sorted(x.parent.relative_to("sorted").as_posix() for x in Path("sorted").rglob(name))


@pytest.mark.parametrize("new", ["town", None])
@pytest.mark.parametrize(
    "edited",
    [
        ["dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList"],
        ["dc:subject", "lr:hierarchicalSubject"],
        ["digiKam:TagsList"],
        ["dc:subject"],
    ],
    ids=["digiKam", "darktable", "Immich", "flat"],
)
def test_a_changed_tag_becomes_a_lasting_decision(edited, new):
    run("examples", xmp=True)
    retag(SEA, "sea", new, lists=edited)
    for _ in range(2):
        before = stored()
        training, rows = run("examples", xmp=True)
        assert decided(rows) == {"sea0.jpg": new or ""}
        assert training.examples.labels[12:] == [new] * bool(new)
        assert training.examples.hints[0].answers == {"sea": NO}
        assert tags(SEA) == ([f"Scene/{new}"] if new else [])
    assert stored() == before
    remove_tags("photos")
    assert decided(run("examples")[1]) == {"sea0.jpg": new or ""}
    assert list(stored()) == [Path(f"{SEA}.xmp")]


def test_a_guess_never_brings_a_removed_tag_back():
    write_sidecars([row(SEA, "sea")])
    retag(SEA, "sea")
    for label, shown in [("sea", []), ("wood", ["Scene/wood"]), ("sea", [])]:
        write_sidecars([row(SEA, label), row(SEA, "winter")._replace(group="Season")])
        assert tags(SEA) == [*shown, "Season/winter"]
    assert decided(run("examples")[1]) == {"sea0.jpg": ""}


def test_a_correction_stays_with_its_picture_when_the_file_changes():
    run("examples", xmp=True)
    retag(SEA, "sea")
    original = SEA.read_bytes()
    Image.open(SEA).crop((0, 0, 28, 28)).save(SEA)
    _, rows = run("examples", xmp=True)
    assert (rows["sea0.jpg"].label, rows["sea0.jpg"].decided_by, tags(SEA)) == ("sea", "colour", [])
    Path("photos/original.jpg").write_bytes(original)
    assert decided(run("examples", xmp=True)[1]) == {"original.jpg": ""}


@needs_exiftool
@pytest.mark.parametrize("new", ["town", None])
def test_our_tag_stays_ours_when_a_catalogue_copies_it_into_the_photo(new):
    run("examples", xmp=True)
    lists_only = "-Subject", "-HierarchicalSubject", "-TagsList"
    exiftool("-overwrite_original", "-tagsfromfile", f"{SEA}.xmp", *lists_only, SEA)
    run("examples", xmp=True)
    retag(SEA, "sea", new)
    for _ in range(3):
        assert decided(run("examples", xmp=True)[1]) == {"sea0.jpg": new or ""}
        assert tags(SEA) == ([f"Scene/{new}"] if new else [])


@pytest.mark.parametrize(("imported", "is_removal"), [(-100, False), (100, True)])
def test_darktable_removes_a_tag_for_a_person_only_if_it_has_read_it(imported, is_removal):
    run("examples", xmp=True)
    packet = Packet(Path(f"{SEA}.xmp").read_bytes())
    since_year_1 = datetime.now(UTC) - datetime(1, 1, 1, tzinfo=UTC) + timedelta(seconds=imported)
    packet.set_text("darktable:import_timestamp", str(since_year_1 // timedelta(microseconds=1)))
    Path(f"{SEA}.xmp").write_bytes(packet.to_bytes())
    for expected in (is_removal, True):
        retag(SEA, "sea", lists=["dc:subject", "lr:hierarchicalSubject"])
        assert bool(decided(run("examples", xmp=True)[1])) == expected
        assert (lists(SEA)[1] == []) == expected


def test_a_person_can_change_their_mind_in_either_place():
    run("examples", xmp=True)
    retag(SEA, "sea")
    run("examples", out="1.csv")
    edit("1.csv", "sea0.jpg", label="sea")
    run("examples", "1.csv", out="2.csv")
    run("examples", "2.csv", out="3.csv", xmp=True)
    assert tags(SEA) == ["Scene/sea"]
    for old, new in [("sea", "wood"), ("wood", "town"), ("town", None)]:
        retag(SEA, old, new)
        assert decided(run("examples", "3.csv", xmp=True)[1]) == {"sea0.jpg": new or ""}
    assert tags(SEA) == []


@pytest.mark.parametrize("change", ["respelt", "filed elsewhere", "renamed"])
def test_tidying_a_catalogues_keywords_teaches_nothing(change, tmp_path):
    make_archive(tmp_path, 10)
    run("examples", xmp=True)
    for sidecar in Path("photos").rglob("sea*.xmp"):
        packet = Packet(sidecar.read_bytes())
        for name, mark in [("lr:hierarchicalSubject", "|"), ("digiKam:TagsList", "/")]:
            new = {
                "respelt": "scene/Sea",
                "filed elsewhere": "Places/sea",
                "renamed": "Scene/ocean",
            }
            packet.remove(name, f"Scene{mark}sea")
            packet.add(name, [new[change].replace("/", mark)])
        sidecar.write_bytes(packet.to_bytes())
    before = tags(SEA)
    for _ in range(2):
        assert decided(run("examples", xmp=True)[1]) == {}
    assert tags(SEA) == before


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_a_correction_in_a_sidecar_of_every_format_is_learnt(version):
    os.rename("examples/sea", "examples/coast")
    shutil.copyfile(FIXTURES / f"sidecar-{version}.xmp", f"{SEA}.xmp")
    assert decided(run("examples")[1]) == {}
    retag(SEA, "coast", "town")
    assert decided(run("examples", xmp=True)[1]) == {"sea0.jpg": "town"}


def test_groups_that_share_a_word_stay_independent():
    answers = {"Place": "sea", "Print": "yes", "Share": "yes"}
    for group, label in answers.items():
        write_sidecars([row(SEA, label)._replace(group=group)])
    assert tags(SEA) == ["Place/sea", "Print/yes", "Share/yes"]
    assert lists(SEA)[0] == ["sea", "yes"]
    write_sidecars([row(SEA, "wood")._replace(group="place")])
    remove_tags("photos", group="print")
    assert (tags(SEA), lists(SEA)[0]) == (["Share/yes", "place/wood"], ["wood", "yes"])
    remove_tags("photos")
    assert stored() == {}


@needs_exiftool
def test_only_a_persons_own_keywords_are_examples():
    photos = {path.stem: str(path) for path in Path("photos").rglob("*.jpg")}
    exiftool("-overwrite_original", "-IPTC:Keywords=Sea", photos["sea0"])
    exiftool("-overwrite_original", "-XMP:HierarchicalSubject=Places|sea|Kerry", photos["sea1"])
    exiftool("-Subject=wood", f"{photos['wood0']}.xmp")
    exiftool("-TagsList=Places/wood", photos["wood1"].replace(".jpg", ".xmp"))
    exiftool("-overwrite_original", "-Subject=wood", "-Subject=sea", photos["town0"])

    def examples():
        training, _ = run(tagged=["sea", "wood"], xmp=True)
        return {Path(image.key).stem for image in training.examples.batch.images}

    assert examples() == {"sea0", "sea1", "wood0", "wood1", "town0"}
    assert tags(photos["sea2"]) == tags(photos["sea3"]) == ["Scene/sea"]
    exiftool("-overwrite_original", "-Subject=sea", photos["sea2"])  # a catalogue copies ours in
    without_record = "-all=", "-tagsfromfile", "@", "-all:all"
    exiftool("-overwrite_original", *without_record, f"{photos['sea3']}.xmp")
    for _ in range(2):
        assert examples() == {"sea0", "sea1", "wood0", "wood1", "town0"}
    exiftool("-overwrite_original", "-TagsList+=Places/wood", f"{photos['wood2']}.xmp")
    assert "wood2" in examples()
    with pytest.raises(ScenesigError, match="no photo has the keyword beach"):
        run(tagged=["sea", "beach"])


@needs_exiftool
@pytest.mark.parametrize(
    ("word", "escape", "name"), [("łąka", "-B", "latin2"), ("海", "%G", "utf8")]
)
def test_iptc_is_read_in_the_character_set_that_it_names(word, escape, name):
    exiftool("-overwrite_original", "-IPTC:CodedCharacterSet=UTF8", "-IPTC:Keywords=1234", SEA)
    data = SEA.read_bytes().replace(b"\x1b%G", b"\x1b" + escape.encode())
    SEA.write_bytes(data.replace(b"\0\x041234", b"\0\x04" + word.encode(name).ljust(4)))
    write_sidecars([row(SEA, "sea")])
    assert lists(SEA)[0] == [word, "sea"]


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("examples", [["examples"], ["examples", "sorted"]])
def test_a_moved_link_corrects_its_photo_until_a_table_overrules_it(examples, copy):
    options = {"links": "sorted", "copy": copy}
    run("examples", **options)
    os.renames("sorted/sea/sea0.jpg", "sorted/town/best/sea0.jpg")
    os.renames("sorted/sea/sea1.jpg", "sorted/sea/best/sea1.jpg")
    for _ in range(2):
        assert decided(run(*examples, **options)[1]) == {"sea0.jpg": "town"}
        assert (places("sea0*"), places("sea1*")) == (["town/best"], ["sea/best"])
    SEA.rename("photos/2020/renamed.jpg")
    run(*examples, **options)
    assert decided(run(*examples, out="1.csv", **options)[1]) == {"renamed.jpg": "town"}
    assert (places("sea0*"), places("renamed*")) == ([], ["town/best"])
    edit("1.csv", "renamed.jpg", label="wood")
    assert decided(run(*examples, "1.csv", **options)[1]) == {"renamed.jpg": "wood"}
    assert places("renamed*") == ["wood"]


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("name", ["Sea", "ocean", "done/sea"])
def test_a_renamed_folder_of_links_still_stands_for_its_category(name, copy):
    run("examples", links="sorted", copy=copy)
    os.renames("sorted/sea", f"sorted/{name}")
    for _ in range(2):
        training, rows = run("examples", "sorted", links="sorted", copy=copy)
        assert (len(training.examples.labels), decided(rows)) == (12, {})
        assert places("sea?.jpg") == [name] * 4
    os.rename("sorted/wood/wood0.jpg", f"sorted/{name}/wood0.jpg")
    assert decided(run("examples", "sorted")[1]) == {"wood0.jpg": "sea"}


def test_edited_copies_stay_guesses_even_in_a_renamed_folder():
    run("examples", links="sorted", copy=True)
    for path in Path("sorted/sea").iterdir():
        add_comment(path)
    os.rename("sorted/sea", "sorted/ocean")
    for _ in range(3):
        training, _ = run("examples", "sorted", links="sorted", copy=True)
        assert len(training.examples.labels) == 12
        assert places("sea0*") == ["ocean", "ocean"]  # the edited one, and a true copy


def test_a_folder_of_links_belongs_to_one_group():
    run("examples", links="sorted")
    with pytest.raises(ScenesigError, match="give Season a folder of its own"):
        run("examples", links="sorted", group="Season")
