import errno
import os
import shutil
import threading
from pathlib import Path

import pytest

from scenesig import ScenesigError
from scenesig.catalogues import links
from scenesig.files.link_record import read_record
from scenesig.labels.examples import read_examples
from scenesig.outputs import link_into
from tests.catalogues.rows import actions, row
from tests.processes import wait_until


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


def link_namesakes(originals, out, copy):
    a, b, c, d = originals
    link_into([row(a, "sea"), row(b, "sea"), row(c, "sea"), row(d, "x", "unsure")], out, copy=copy)


@pytest.mark.parametrize("copy", [False, True])
def test_names_never_collide(copy, originals, tmp_path):
    out = tmp_path / "out"
    link_namesakes(originals, out, copy)
    first = {"sea/a.jpg": "0", "sea/A (2).JPG": "2", "sea/a (3).jpg": "1", "unsure/b.jpg": "3"}
    assert contents(out) == first
    assert (out / "sea/a.jpg").is_symlink() != copy


@pytest.mark.parametrize("copy", [False, True])
def test_a_rerun_removes_only_its_own(copy, originals, tmp_path):
    out = tmp_path / "out"
    a, b, c, d = originals
    link_namesakes(originals, out, copy)
    (out / "sea/mine.jpg").write_text("mine")
    (out / "sea/a.jpg").unlink()
    (out / "sea/a.jpg").write_text("retouched")
    rows = [row(a, "sea"), row(b, "sea"), row(c, "", "skipped"), row(d, "Unsure")]
    before = contents(out)
    planned = link_into(rows, out, copy=copy, dry_run=True)
    assert contents(out) == before
    assert link_into(rows, out, copy=copy) == planned
    assert contents(out) == {
        "sea/mine.jpg": "mine",
        "sea/a.jpg": "retouched",
        "sea/a (3).jpg": "1",
        "sea/A (2).JPG": "2",  # its photo could not be read, so nothing is known against it
        "sea/a (4).jpg": "0",
        "Unsure (category)/b.jpg": "3",
    }
    assert not (out / "unsure").exists()
    assert link_into(rows, out, copy=copy) == []
    assert [path.read_text() for path in originals] == list("0123")


def test_where_links_cannot_be_made_nothing_is_copied_unasked(originals, tmp_path, monkeypatch):
    def refuse(*arguments):
        raise PermissionError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(os, "symlink", refuse)
    for dry_run in (True, False):
        with pytest.raises(ScenesigError, match=r"cannot make symbolic links .* `copy=True`"):
            link_into([row(originals[0], "sea")], tmp_path / "out", dry_run=dry_run)
    assert sorted(os.listdir(tmp_path)) == ["one", "two"]
    link_into([row(originals[0], "sea")], tmp_path / "out", copy=True)
    assert contents(tmp_path / "out") == {"sea/a.jpg": "0"}


@pytest.mark.parametrize("has_twin", [False, True])
def test_the_copy_of_a_deleted_photo_goes_only_if_another_file_has_its_content(
    has_twin, originals, tmp_path
):
    out = tmp_path / "out"
    _, gone, other, _ = originals
    if has_twin:
        other.write_text("1")
    link_into([row(gone, "sea"), row(other, "wood")], out, copy=True)
    gone.unlink()
    changes = link_into([row(other, "wood")], out, copy=True)
    assert actions(changes) == ["remove" if has_twin else "keep"]
    assert (out / "sea/a.jpg").exists() != has_twin


@pytest.mark.parametrize("copy_again", [False, True])
def test_a_copy_that_the_original_now_links_to_is_never_removed(copy_again, originals, tmp_path):
    out = tmp_path / "out"
    photo = originals[0]
    link_into([row(photo, "sea")], out, copy=True)
    photo.unlink()
    photo.symlink_to(out / "sea/a.jpg")
    for label in ("wood", "town", "sea"):
        link_into([row(photo, label)], out, copy=copy_again)
        assert photo.read_text() == "0"
    assert contents(out) == {"sea/a.jpg": "0"}


def test_a_killed_runs_draft_stays_if_the_original_now_links_to_it(originals, tmp_path):
    out = tmp_path / "out"
    photo = originals[0]
    link_into([row(photo, "sea")], out, copy=True)
    photo.symlink_to(photo.rename(out / "sea/.scenesig-0123456789ab.jpg"))
    (out / "sea/.scenesig-0123456789ab-lock").touch()
    link_into([row(photo, "sea")], out, copy=True)
    assert photo.read_text() == "0"


def test_a_copy_that_became_a_link_to_an_outdated_one_is_made_again(originals, tmp_path):
    out = tmp_path / "out"
    photo, twin, _, _ = originals
    twin.write_text("0")
    link_into([row(photo, "sea"), row(twin, "wood")], out, copy=True)
    (out / "wood/a.jpg").unlink()
    (out / "wood/a.jpg").symlink_to(out / "sea/a.jpg")
    link_into([row(photo, "town"), row(twin, "wood")], out, copy=True)
    assert contents(out) == {"town/a.jpg": "0", "wood/a.jpg": "0"}


def test_a_copy_stays_while_a_photo_outside_the_run_links_to_it(originals, tmp_path):
    out = tmp_path / "out"
    photo, twin, _, _ = originals
    twin.write_text("0")
    link_into([row(photo, "sea"), row(twin, "sea")], out, copy=True)
    twin.unlink()
    twin.symlink_to(out / "sea/a.jpg")
    assert actions(link_into([row(photo, "wood")], out, copy=True)) == ["keep", "add"]
    assert twin.read_text() == "0"


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_copy_that_became_a_link_to_its_original_is_still_ours(link, originals, tmp_path):
    out = tmp_path / "out"
    photo = originals[0]
    link_into([row(photo, "sea")], out, copy=True)
    (out / "sea/a.jpg").unlink()
    link(photo, out / "sea/a.jpg")
    photo.parent.chmod(0o700)
    mode = photo.stat().st_mode
    assert link_into([row(photo, "sea")], out, copy=True) == []
    photo.write_text("retouched")
    link_into([row(photo, "wood")], out, copy=True)
    assert (contents(out), photo.stat().st_mode) == ({"wood/a.jpg": "retouched"}, mode)


def test_a_copy_stays_if_its_original_goes_after_the_plan(originals, tmp_path, monkeypatch):
    out = tmp_path / "out"
    photo = originals[0]
    link_into([row(photo, "sea")], out, copy=True)
    monkeypatch.setattr(links, "clear_leftovers", lambda *_: photo.unlink(missing_ok=True))
    assert actions(link_into([row(photo, "wood")], out, copy=True)) == ["keep", "skip"]
    assert contents(out) == {"sea/a.jpg": "0"}


@pytest.mark.parametrize("copy", [False, True])
def test_a_run_on_some_photos_leaves_the_entries_of_all_others(copy, originals, tmp_path):
    out = tmp_path / "out"
    link_into([row(path, "sea") for path in originals], out, copy=copy)
    originals[1].unlink()
    changes = link_into([row(originals[3], "wood")], out, copy=copy, searched=originals[3])
    assert [Path(x.path).relative_to(out).as_posix() for x in changes] == [
        "sea/b.jpg",
        "wood/b.jpg",
    ]


@pytest.mark.parametrize("copy", [False, True])
@pytest.mark.parametrize("mount_point", [None, [], [".DS_Store"]])
def test_an_absent_drive_is_reported_instead_of_losing_its_entries(
    mount_point, copy, originals, tmp_path
):
    out = tmp_path / "out"
    drive = tmp_path / "two"
    originals[1].write_text("0")  # a backup of a photo that is still there
    rows = [row(path, "sea") for path in originals]
    link_into(rows, out, copy=copy)
    drive.rename(tmp_path / "unplugged")
    if mount_point is not None:
        drive.mkdir()
        for name in mount_point:
            (drive / name).touch()
    (change,) = link_into(rows[:1], out, copy=copy, searched=tmp_path)
    assert (change.action, change.path, len(os.listdir(out / "sea"))) == ("keep", str(drive), 4)
    shutil.rmtree(drive, ignore_errors=True)
    (tmp_path / "unplugged").rename(drive)
    assert link_into(rows, out, copy=copy) == []


@pytest.mark.parametrize("copy", [False, True])
def test_entries_follow_their_folder_to_each_new_path(copy, originals, tmp_path):
    out = tmp_path / "out"
    link_into([row(originals[0], "sea")], out, copy=copy)
    shutil.copytree(tmp_path / "one", tmp_path / "moved", copy_function=shutil.copyfile)
    shutil.rmtree(tmp_path / "one")
    link_into([row(tmp_path / "moved/a.jpg", "sea")], out, copy=copy)
    (tmp_path / "alias").symlink_to("moved")
    assert link_into([row(tmp_path / "alias/a.jpg", "sea")], out, copy=copy) == []
    assert contents(out) == {"sea/a.jpg": "0"}


@pytest.mark.parametrize("name", ["a.jpg.xmp", "a.xmp"])
def test_an_entry_with_a_sidecar_of_its_own_stays_with_it(name, originals, tmp_path):
    out = tmp_path / "out"
    link_into([row(originals[0], "sea")], out)
    (out / "sea" / name).write_text("edits")
    link_into([row(originals[0], "wood"), row(originals[1], "sea")], out)
    assert (out / "sea/a.jpg").read_text() == "0"


@pytest.mark.parametrize("copy", [False, True])
def test_a_photo_that_vanishes_costs_only_its_own_entry(copy, originals, tmp_path):
    rows = [row(path, "sea") for path in originals]
    originals[0].unlink()
    assert actions(link_into(rows, tmp_path / "out", copy=copy)) == ["skip", "add", "add", "add"]
    assert link_into(rows[1:], tmp_path / "out", copy=copy) == []


def test_a_second_run_waits_for_the_first(originals, tmp_path, monkeypatch, caplog):
    out = tmp_path / "out"
    make = links.make_entry
    second = threading.Thread(target=link_into, args=([row(x, "sea") for x in originals], out))

    def pause_once(*arguments):
        if second.ident is None:
            second.start()
            wait_until(lambda: "Waiting for another run" in caplog.text or not second.is_alive())
        make(*arguments)

    monkeypatch.setattr(links, "make_entry", pause_once)
    link_into([row(originals[0], "sea")], out)
    second.join()
    assert "Waiting for another run" in caplog.text
    assert read_record(out).paths(out) == set(map(str, out.glob("sea/*")))
    assert sorted(contents(out).values()) == list("0123")


def test_copies_are_no_more_readable_than_their_originals(originals, tmp_path):
    out = tmp_path / "out"
    private, public, later, _ = originals
    private.chmod(0o600)
    rows = [row(private, "a"), row(public, "b"), row(later, "c")]
    link_into(rows, out, copy=True)
    later.chmod(0o640)
    link_into(rows, out, copy=True)
    assert [x.stat().st_mode & 0o777 for x in sorted(out.glob("*/*"))] == [0o600, 0o644, 0o640]


def test_another_account_can_update_a_shared_folder(originals, tmp_path, monkeypatch):
    link_into([row(originals[0], "sea")], tmp_path / "out")
    monkeypatch.setattr("scenesig.files.atomic.give_owner", lambda *_: False)
    link_into([row(originals[0], "wood")], tmp_path / "out")
    assert contents(tmp_path / "out") == {"wood/a.jpg": "0"}


def test_nothing_is_linked_into_a_catalogues_package(originals, tmp_path):
    with pytest.raises(ScenesigError, match="only its catalogue"):
        link_into([row(originals[0], "sea")], tmp_path / "Photos.photoslibrary/sorted")
    assert sorted(os.listdir(tmp_path)) == ["one", "two"]


def test_a_copy_whose_original_was_overwritten_is_kept(originals, tmp_path):
    link_into([row(originals[0], "sea")], tmp_path / "out", copy=True)
    originals[0].write_text("the card's next photo")
    link_into([row(originals[0], "sea")], tmp_path / "out", copy=True)
    assert contents(tmp_path / "out") == {
        "sea/a.jpg": "0",
        "sea/a (2).jpg": "the card's next photo",
    }


def test_our_own_links_are_neither_sources_nor_examples_until_they_are_moved(originals, tmp_path):
    out = tmp_path / "out"
    a, b, _, d = originals
    link_into([row(a, "sea"), row(b, "wood"), row(d, "sea", "unsure")], out)
    with pytest.raises(ScenesigError, match="classify the originals"):
        link_into([row(out / "unsure/b.jpg", "sea")], out)
    assert read_examples(out).labels == {}
    (out / "unsure/b.jpg").rename(out / "wood/b.jpg")
    assert read_examples(out).labels == {str(d): "wood"}


def test_no_category_leads_outside_the_folder(originals, tmp_path):
    out = tmp_path / "deep/out"
    out.mkdir(parents=True)
    (out / "sea").symlink_to(tmp_path / "one")
    labels = ["../x", "..", "/etc", "a\\b", "con", "sea", "é" * 300]
    link_into([row(originals[3], label) for label in labels], out)
    expected = {"%2E.%2Fx", "%2E%2E", "%2Fetc", "a%5Cb", "%63on", "sea (2)", "é" * 100}
    assert {path.parent.name for path in out.glob("*/b.jpg")} == expected
    assert (os.listdir(out.parent), os.listdir(tmp_path / "one")) == (["out"], ["a.jpg"])


def install_record(version, tmp_path):
    text = (Path(__file__).parents[1] / f"fixtures/links-{version}.json").read_text()
    (tmp_path / "out/sea").mkdir(parents=True)
    (tmp_path / "out/sea/a.jpg").symlink_to(tmp_path / "one/a.jpg")
    path = tmp_path / "out/.scenesig-links.json"
    path.write_text(text.replace("/photos", str(tmp_path / "one")))
    return path


@pytest.mark.parametrize("version", [1, 2, 3, 4])
def test_the_record_of_every_format_is_used(version, originals, tmp_path):
    install_record(version, tmp_path)
    assert link_into([row(originals[0], "sea")], tmp_path / "out") == []
    (tmp_path / "one").rename(tmp_path / "moved")
    link_into([row(tmp_path / "moved/a.jpg", "wood")], tmp_path / "out")
    assert sorted(os.listdir(tmp_path / "out")) == [".scenesig-links.json", "wood"]


def test_a_correction_in_a_record_of_format_3_or_4_is_read(originals, tmp_path):
    record = install_record(3, tmp_path)
    record.write_text(record.read_text().replace("0, false", "2, false"))
    assert [x[2:] for x in read_record(tmp_path / "out").corrections] == [
        ("none", True, 2),
        ("sea", True, 2),
    ]
    shutil.rmtree(tmp_path / "out")
    install_record(4, tmp_path)
    assert [x[2:] for x in read_record(tmp_path / "out").corrections] == [("sea", False, 1)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [('["sea", ', '["../one", ', "leads outside"), ('"format": 1', '"format": 9', "upgrade")],
)
def test_a_damaged_or_newer_record_stops_the_run(old, new, message, originals, tmp_path):
    record = install_record(1, tmp_path)
    record.write_text(record.read_text().replace(old, new))
    with pytest.raises(ScenesigError, match=message):
        link_into([row(originals[0], "wood")], tmp_path / "out")
    assert contents(tmp_path / "out") == {"sea/a.jpg": "0"}
