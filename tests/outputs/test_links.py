import json
import os
from pathlib import Path

import pytest

from scenesig import ScenesigError
from scenesig.images.examples import read_examples
from scenesig.outputs import link_into
from scenesig.workflows import Row


def row(path, label, status="ok"):
    return Row(str(path), label, label, 0.9, status, "scene", "")


def contents(root):
    files = (x for x in root.rglob("*") if not x.is_dir() and x.name != ".scenesig-links.json")
    return {str(path.relative_to(root)): path.read_text() for path in files}


@pytest.fixture
def originals(tmp_path):
    paths = [tmp_path / name for name in ("one/a.jpg", "two/a.jpg", "two/A.JPG", "two/b.jpg")]
    for number, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        path.write_text(str(number))
    return paths


@pytest.mark.parametrize("copy", [False, True])
def test_names_never_collide_and_a_rerun_removes_only_its_own(copy, originals, tmp_path):
    out, (a, b, c, d) = tmp_path / "out", originals
    link_into([row(a, "sea"), row(b, "sea"), row(c, "sea"), row(d, "x", "unsure")], out, copy=copy)
    first = {"sea/a.jpg": "0", "sea/A (2).JPG": "2", "sea/a (3).jpg": "1", "unsure/b.jpg": "3"}
    assert contents(out) == first
    assert (out / "sea/a.jpg").is_symlink() != copy

    (out / "sea/mine.jpg").write_text("mine")
    (out / "sea/a.jpg").unlink()
    (out / "sea/a.jpg").write_text("retouched")
    rows = [row(a, "sea"), row(b, "sea"), row(c, "", "skipped"), row(d, "Unsure")]
    before, planned = contents(out), link_into(rows, out, copy=copy, dry_run=True)
    assert contents(out) == before
    assert link_into(rows, out, copy=copy) == planned
    assert contents(out) == {
        "sea/mine.jpg": "mine",
        "sea/a.jpg": "retouched",
        "sea/a (3).jpg": "1",
        "sea/a (2).jpg": "0",
        "Unsure (category)/b.jpg": "3",
    }
    assert not (out / "unsure").exists()
    assert link_into(rows, out, copy=copy) == []
    assert [path.read_text() for path in originals] == list("0123")


def test_copies_are_made_where_links_cannot_be_and_the_last_copy_is_kept(
    originals, tmp_path, monkeypatch
):
    def refuse(*arguments):
        raise PermissionError

    monkeypatch.setattr(os, "symlink", refuse)
    link_into([row(originals[0], "sea")], tmp_path / "out")
    assert link_into([row(originals[0], "sea")], tmp_path / "out") == []
    originals[0].unlink()
    assert [change.action for change in link_into([], tmp_path / "out")] == ["keep"]
    assert contents(tmp_path / "out") == {"sea/a.jpg": "0"}


def test_a_copy_whose_original_was_overwritten_is_kept(originals, tmp_path):
    link_into([row(originals[0], "sea")], tmp_path / "out", copy=True)
    originals[0].write_text("the card's next photo")
    link_into([row(originals[0], "sea")], tmp_path / "out", copy=True)
    assert contents(tmp_path / "out") == {
        "sea/a.jpg": "0",
        "sea/a (2).jpg": "the card's next photo",
    }


def test_our_own_links_are_neither_sources_nor_examples_until_they_are_moved(originals, tmp_path):
    out, (a, b, _, d) = tmp_path / "out", originals
    link_into([row(a, "sea"), row(b, "wood"), row(d, "sea", "unsure")], out)
    with pytest.raises(ScenesigError, match="classify the originals"):
        link_into([row(out / "unsure/b.jpg", "sea")], out)
    with pytest.raises(ScenesigError, match="only scenesig's own guesses"):
        read_examples(out)
    (out / "unsure/b.jpg").rename(out / "wood/b.jpg")
    assert read_examples(out).labels == {str(out / "wood/b.jpg"): "wood"}


def test_no_category_leads_outside_the_folder(originals, tmp_path):
    out = tmp_path / "deep/out"
    out.mkdir(parents=True)
    (out / "sea").symlink_to(tmp_path / "one")
    labels = ["../x", "..", "/etc", "a\\b", "con", "sea", "é" * 300]
    link_into([row(originals[3], label) for label in labels], out)
    expected = {"%2E.%2Fx", "%2E%2E", "%2Fetc", "a%5Cb", "%63on", "sea (2)", "é" * 100}
    assert {path.parent.name for path in out.glob("*/b.jpg")} == expected
    assert (os.listdir(out.parent), os.listdir(tmp_path / "one")) == (["out"], ["a.jpg"])


def test_the_record_of_format_1_is_used_but_never_to_reach_outside(originals, tmp_path):
    record = json.loads((Path(__file__).parents[1] / "fixtures/links-1.json").read_text())
    (tmp_path / "out/sea").mkdir(parents=True)
    (tmp_path / "out/sea/a.jpg").symlink_to("/photos/a.jpg")
    (tmp_path / "out/.scenesig-links.json").write_text(json.dumps(record))
    link_into([], tmp_path / "out")
    assert os.listdir(tmp_path / "out") == [".scenesig-links.json"]
    record["files"][0][0] = "../one"
    (tmp_path / "out/.scenesig-links.json").write_text(json.dumps(record))
    with pytest.raises(ScenesigError, match="leads outside"):
        link_into([], tmp_path / "out")
