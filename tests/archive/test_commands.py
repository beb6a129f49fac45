"""`update` and `undo` as a person meets them."""

import re
import shlex
from pathlib import Path

import pytest

from tests.workflows.archive import draw

GUIDE = (Path(__file__).parents[2] / "docs/guides/archivist.md").read_text("utf-8")
FIRST = "update photos --examples examples --descriptor colour --exhaustive --xmp".split()


def test_it_ends_with_what_has_changed(scenesig):
    scenesig(*FIRST)
    draw(Path("photos/new.jpg"), "sea")
    lines = scenesig("update", "photos").stdout.splitlines()
    assert lines[0].endswith("photos: 13 photos, 1 new.")
    assert [x.split() for x in lines[3:6]] == [
        ["sea", "5", "+1"],
        ["town", "4", "0"],
        ["wood", "4", "0"],
    ]
    assert lines[6].startswith("0 await review")
    done = scenesig(*shlex.split(lines[-1])[1:], "--quiet")
    assert (done.stdout, done.stderr) == ("", "")
    assert "Sidecars changed: 1 (remove: 1)" in scenesig("undo", "photos").stderr


def test_a_file_that_cannot_be_read_gives_the_summary_too(scenesig):
    Path("photos/cut.jpg").write_bytes(b"\xff\xd8\xff")
    assert "13 photos" in scenesig(*FIRST, status=3).stdout


@pytest.mark.parametrize("command", ["update", "classify"])
def test_without_teaching_every_way_to_start_is_named(scenesig, command):
    message = scenesig(command, "photos", status=2).stderr
    assert all(x in message for x in ("--examples", "--words", "--tagged", "--model", "label"))
    assert not Path("photos/.scenesig").exists()


def test_the_help_is_grouped(scenesig):
    def headings(*command):
        return re.findall(r"^(\w[\w ]*):$", scenesig(*command, "--help").stdout, re.MULTILINE)

    assert headings() == ["Options", "Photos", "Maps", "Research"]
    assert {"What it is taught", "What it writes"} < set(headings("update")) - {"Options"}
    assert "Options" not in headings("update") + headings("classify")


def test_after_its_first_the_guides_commands_are_short():
    _, *later = re.findall(r"^scenesig .*", GUIDE, re.MULTILINE)
    assert len(later) > 5
    assert [x for x in later if x.count(" --") > 1 or re.search(r"\d", x)] == []
