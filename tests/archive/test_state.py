"""Where the state is, how it travels, and what happens when it is damaged."""

import os
import re
import shutil
import stat
from dataclasses import replace
from pathlib import Path

import pytest

from scenesig import ScenesigError
from scenesig.workflows import undo
from tests import tables
from tests.archive.owner import (
    DECISIONS,
    FIRST,
    RESULTS,
    SETTINGS,
    STATE,
    begun,
    corrections,
    differences,
    everything,
    updated,
)
from tests.processes import started
from tests.workflows.archive import all_links, draw, edit, tags

FIXTURE = Path(__file__).parents[1] / "fixtures" / "state-1"


def rewrite(path, old, new):
    content = path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))


@pytest.mark.parametrize("along", [["photos"], ["photos", "examples", "sorted"]])
def test_it_travels_with_the_archive(along):
    begun()
    edit(RESULTS, "sea0.jpg", label="wood")
    os.mkdir("disk")
    for name in along:
        shutil.copytree(name, f"disk/{name}", symlinks=True)
        shutil.rmtree(name)
    result = updated(folder="disk/photos")
    assert (result.new, result.tags["wood"]) == (0, 5)
    links = list(Path("disk" if "sorted" in along else "").glob("sorted/*/*"))
    assert [link.exists() for link in links] == [True] * 12
    decisions = tables.read("disk" / DECISIONS)
    assert [os.path.exists(row["path"]) for row in decisions] == [True] * 14
    undo("disk/photos")
    assert tags("disk/photos/2020/sea0.jpg") == ["Scene/sea"]


@pytest.mark.parametrize("copied", [["photos"], ["photos", "sorted"]])
def test_the_copy_of_an_archive_leaves_the_links_of_the_first(copied):
    begun()
    before = everything()
    for name in copied:
        shutil.copytree(name, f"copy/{name}", symlinks=True)
    draw(Path("copy/photos/new.jpg"), "sea")
    updated(folder="copy/photos")
    assert differences(before) == []


def test_a_state_elsewhere_is_found_again():
    before = everything("photos")
    updated(replace(FIRST, xmp=False), state="state")
    assert everything("photos") == before
    draw(Path("photos/2020/new.jpg"), "sea")
    assert updated(folder="photos/2020").new == 1
    assert updated(folder="photos/2020", state="state").photos == 13
    undo("photos")
    assert sum(all_links().values()) == 12


def test_a_state_serves_one_archive():
    updated(FIRST, state="state")
    with pytest.raises(ScenesigError, match=r"is the state of .*photos;"):
        updated(folder="examples", state="state")


def test_a_folder_with_other_files_is_not_taken_for_the_state():
    with pytest.raises(ScenesigError, match="holds other files"):
        updated(FIRST, state="examples")


def test_an_archive_is_not_begun_around_another():
    updated(FIRST, "photos/2020")
    with pytest.raises(ScenesigError, match="2020 is an archive already"):
        begun()
    assert not STATE.exists()


def test_links_are_not_made_where_a_drive_is_missing():
    begun(links="drive/links/sorted")
    shutil.rmtree("drive/links")
    with pytest.raises(ScenesigError, match="mount its drive"):
        updated()
    assert updated(forget=["link-into"]).photos == 12


def test_settings_that_are_typed_keep_their_comments():
    begun(xmp=False)
    with SETTINGS.open("a") as file:
        file.write("\n# for darktable\nxmp = true\nreport = '../mine.html'  # beside it\n")
    SETTINGS.write_bytes(b"\xef\xbb\xbf" + SETTINGS.read_bytes().replace(b"\n", b"\r\n"))
    updated(forget=["link-into"])
    assert (tags("photos/2020/sea0.jpg"), os.path.exists("mine.html")) == (["Scene/sea"], True)
    assert (
        "# for darktable\nxmp = true\nreport = '../mine.html'  # beside it" in SETTINGS.read_text()
    )


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("settings.toml", b"xmp = true", b"xmp = yes", "line 10: "),
        ("settings.toml", b"xmp = true", b'xmp = "true"', "line 10: xmp must be true or false"),
        ("settings.toml", b"xmp = true", b"xpm = true", "line 10: there is no option xpm"),
        ("settings.toml", b"xmp = true", b"xmp = true\nxmp = false", "line 11: "),
        ("settings.toml", b"xmp = true", b"bands = [1, 2]", "line 10: bands must be one or three"),
        ("settings.toml", b"Scene", b"Sc\xe8ne", "line 7: it is not UTF-8"),
        ("settings.toml", b"format = 1", b"format = 2", "line 4: this state is from a newer"),
        ("settings.toml", b"format = 1", b"", "line 1: put back format"),
        ("decisions.csv", b",yes,folder", b",maybe,folder", "line 2: answer must be yes or no"),
        ("decisions.csv", b",0,f", b",x,f", "line 2: revision must be"),
        ("decisions.csv", b",0,f", b",0,ff", "line 2: its content_id is damaged"),
        ("decisions.csv", b",yes\n", b"\n", "line 2: it has 7 cells"),
        ("decisions.csv", b",sea,", b',"sea,', "line 2: "),
        ("decisions.csv", b"answer,", b"", "line 1: put back the column answer"),
        ("decisions.csv", b"path,", b"\0\0", "has no header row"),
        ("results.csv", b"label_was", b"was", "line 1: put back the column label_was"),
        ("results.csv", b",ok,", b"\n", "line 2: it is cut short"),
        ("results.csv", b",sea,,,0", b",sea,,sea=maybe,1", "line 2: "),
        ("learnt.json", b'"group"', b"group", "line 6: it is damaged"),
        ("archive.model", b"sea", b"see", "is damaged"),
    ],
)
def test_a_damaged_file_is_refused_untouched(name, old, new, message):
    begun()
    rewrite(STATE / name, old, new)
    draw(Path("photos/new.jpg"), "sea")
    before = everything()
    with pytest.raises(ScenesigError, match=f"{name},? {re.escape(message)}"):
        updated()
    assert differences(before) == []


@pytest.mark.parametrize(
    "name",
    ["decisions.csv", "results.csv", "report.html", "archive.model", "learnt.json", "seen.npz"],
)
def test_a_file_that_is_deleted_is_made_again(name):
    begun(xmp=False, links=None)
    edit(RESULTS, "sea0.jpg", label="wood")
    updated()
    os.remove(STATE / name)
    updated()
    assert (STATE / name).exists()
    assert corrections() == {("sea0.jpg", "wood")}


def test_missing_settings_are_no_reason_to_forget():
    begun()
    edit(RESULTS, "sea0.jpg", label="wood")
    updated()
    os.remove(SETTINGS)
    before = everything()
    with pytest.raises(ScenesigError, match=r"settings\.toml is missing"):
        updated()
    assert differences(before) == []
    assert not begun().has_learnt


def test_a_damaged_cache_costs_only_time():
    begun()
    before = everything()
    (STATE / "seen.npz").write_bytes((STATE / "seen.npz").read_bytes()[:100])
    assert updated().photos == 12
    assert differences(before) == []


def test_a_spreadsheet_may_save_the_decisions_in_its_own_way():
    begun()
    tables.write(DECISIONS, tables.read(DECISIONS)[::-1], "utf-16", delimiter=";")
    assert not updated().has_learnt


@pytest.mark.skipif(os.name == "nt", reason="needs POSIX permissions")
def test_the_state_shows_no_more_than_the_examples_do():
    os.chmod("examples", 0o700)
    begun()
    private = [*STATE.glob("examples/*"), *STATE.glob("history/*"), STATE / "thumbnails"]
    assert [stat.S_IMODE(path.stat().st_mode) & 0o077 for path in private] == [0] * 14


@pytest.mark.slow
def test_two_runs_at_once_take_turns():
    command = "update photos --examples examples --descriptor colour --exhaustive --xmp".split()
    with started(*command) as first, started(*command) as second:
        done = first.wait(), second.wait()
    assert [x.returncode for x in done] == [0, 0]
    assert sorted(re.search(r"(\d+) new", x.stdout)[1] for x in done) == ["0", "12"]


def test_a_state_of_format_1_opens():
    """It was written in /archive/photos, whose examples are away."""
    shutil.copytree(FIXTURE, STATE)
    result = updated()
    assert set(result.tags) == {"sea", "town", "wood"}
    assert len(tables.read(DECISIONS)) == 14
    assert corrections() == {("sea0.jpg", "wood")}
    assert tags("photos/2021/town1.jpg") == ["Scene/town"]
    assert [undo("photos").remaining for _ in range(2)] == [1, 0]
