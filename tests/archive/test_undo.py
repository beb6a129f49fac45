"""`undo` takes back a run, and leaves what a person has done since."""

import os
import shutil
from pathlib import Path

import pytest

from scenesig import ScenesigError
from scenesig.archive.history import MOST_RUNS
from scenesig.catalogues.xmp_packet import Packet
from scenesig.workflows import Settings, undo, untag
from tests.archive.owner import (
    RESULTS,
    SETTINGS,
    STATE,
    begun,
    corrections,
    differences,
    everything,
    updated,
)
from tests.catalogues.sidecars import field
from tests.workflows.archive import add_comment, all_links, draw, edit, retag, tags

SEA = "photos/2020/sea0.jpg"
LIGHTROOM = Path(__file__).parents[1] / "fixtures" / "lightroom.xmp"


def change_sidecar(photo, name, value):
    sidecar = Path(f"{photo}.xmp")
    packet = Packet(sidecar.read_bytes())
    if name == "dc:subject":
        packet.add(name, [value])
    else:
        packet.set_text(name, value)
    sidecar.write_bytes(packet.to_bytes())


def swap_examples():
    """A slip that turns every tag of two categories."""
    for old, new in [("sea", "spare"), ("wood", "sea"), ("spare", "wood")]:
        os.rename(f"examples/{old}", f"examples/{new}")


@pytest.mark.parametrize("copy", [False, True])
def test_runs_are_taken_back_one_by_one(copy):
    shutil.copy(LIGHTROOM, f"{SEA}.xmp")
    stages = [everything()]
    begun(copy=copy)
    draw(Path("photos/new.jpg"), "sea")
    stages.append(everything())
    updated(Settings(min_confidence=0.1))
    stages.append(everything())
    swap_examples()
    updated()
    updated()  # which is idle, and so no step
    for stage in stages[:0:-1]:
        undo("photos/2021")
        assert differences(stage) == []
    undo("photos")
    assert differences(stages[0]) == ["photos/new.jpg"]
    assert not any(map(os.path.exists, [STATE, "sorted"]))
    with pytest.raises(ScenesigError, match="nothing to undo"):
        undo("photos")


def test_an_untag_is_taken_back_by_itself(caplog):
    begun()
    before = everything()
    assert len(untag("photos/2020", category="sea")) == 2
    assert untag("photos", category="see") == []
    assert "they have sea, town, wood" in caplog.text
    undo("photos")
    assert differences(before) == []


def test_a_sidecar_that_has_moved_is_named():
    begun()
    os.rename("photos/2020", "photos/old")
    assert [x.action for x in undo("photos").changes["Sidecars"]].count("keep") == 6


def test_it_is_no_correction():
    begun(min_confidence=0)
    swap_examples()
    updated()
    undo("photos")
    swap_examples()
    assert not updated().has_learnt
    assert corrections() == set()


def test_a_rating_stays_while_the_tag_goes_back():
    begun(min_confidence=0)
    swap_examples()
    updated()
    change_sidecar(SEA, "xmp:Rating", "5")
    undo("photos")
    assert (tags(SEA), field(SEA, "xmp:Rating")) == (["Scene/sea"], "5")
    swap_examples()
    updated()
    assert corrections() == set()
    while STATE.exists():
        undo("photos")
    assert (tags(SEA), field(SEA, "xmp:Rating")) == ([], "5")


def test_corrections_that_were_made_since_are_still_learnt():
    begun(min_confidence=0)
    swap_examples()
    updated()
    retag(SEA, "wood", "town")
    change_sidecar("photos/2020/sea2.jpg", "dc:subject", "town")
    os.rename("sorted/wood/sea1.jpg", "sorted/town/sea1.jpg")
    edit(RESULTS, "sea3.jpg", label="town")
    undo("photos")
    swap_examples()
    updated()
    assert corrections() == {(f"sea{number}.jpg", "town") for number in range(4)}


@pytest.mark.parametrize("place", ["sidecar", "links"])
def test_a_correction_stays_if_the_place_that_showed_it_has_gone(place):
    begun()
    if place == "sidecar":
        retag(SEA, "sea", "wood")
    else:
        os.rename("sorted/sea/sea0.jpg", "sorted/wood/sea0.jpg")
    updated()
    os.remove(f"{SEA}.xmp")
    shutil.rmtree("sorted")
    undo("photos")
    updated()
    assert corrections() == {("sea0.jpg", "wood")}


def test_a_slip_in_the_results_can_be_put_right():
    begun()
    edit(RESULTS, "sea0.jpg", label="wood")
    updated()
    undo("photos")
    edit(RESULTS, "sea0.jpg", label="sea")
    updated()
    assert (corrections(), tags(SEA)) == (set(), ["Scene/sea"])


def test_a_dropped_category_comes_back_with_its_examples():
    begun()
    shutil.rmtree("examples/sea")
    before = everything()
    updated(dropped=["sea"])
    undo("photos")
    assert differences(before) == []
    edit(RESULTS, "wood0.jpg", label="town")
    assert updated().tags["sea"] == 4


def test_no_last_or_edited_copy_is_removed():
    begun(copy=True)
    os.remove(SEA)
    add_comment(Path("sorted/wood/wood0.jpg"))
    undo("photos")
    assert all_links() == {"sea": 1, "wood": 1}


def test_settings_that_were_edited_since_stay():
    begun()
    updated(forget=["xmp"])
    SETTINGS.write_text(SETTINGS.read_text() + "# mine\n")
    (change,) = undo("photos").changes["State"]
    assert (change.action, SETTINGS.read_text().endswith("# mine\n")) == ("keep", True)


def test_only_so_many_runs_are_kept():
    begun()
    for number in range(MOST_RUNS + 1):
        draw(Path(f"photos/new{number}.jpg"), "sea")
        updated()
    assert undo("photos").remaining == MOST_RUNS - 1


@pytest.mark.parametrize(
    ("old", "new"), [(b'"sidecar"', b"sidecar"), (b"photos/2020/sea0.jpg.xmp", b"other.txt")]
)
def test_a_damaged_log_changes_nothing(old, new):
    begun()
    log = STATE / "history" / "1.log"
    log.write_bytes(log.read_bytes().replace(old, new, 1))
    before = everything()
    with pytest.raises(ScenesigError, match=r"1\.log.* damaged"):
        undo("photos")
    assert differences(before) == []


def test_a_log_that_was_cut_short_is_undone_as_far_as_it_goes():
    begun()
    with (STATE / "history" / "1.log").open("ab") as log:
        log.write(b'["state", "/pho')
    undo("photos")
    assert not STATE.exists()
