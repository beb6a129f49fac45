import os
import shutil

import pytest

from scenesig import ScenesigError
from scenesig.collection import Extractor
from scenesig.images.walk import find_images
from scenesig.outputs.plots import plot_signature, write_figure
from scenesig.workflows import extract
from tests.images.forms import PHOTO, encode

JPEG = encode(PHOTO, "JPEG")


def fill(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)


def test_what_is_not_a_photo_is_left_out_by_kind(tmp_path):
    photos = ["a.JPG", "b", "c.dat", "raw.nef", "z/deeper/d.jpeg"]
    litter = ["._a.jpg", ".DS_Store", "Thumbs.db", "@eaDir/a.jpg", "__MACOSX/a.jpg", ".cache/a.jpg"]
    fill(tmp_path, dict.fromkeys([*photos, *litter, "clip.THM"], JPEG))
    fill(tmp_path, {"clip.mov": b"", "a.JPG.xmp": b"<x/>", "notes.pdf": b"%PDF", "x.txt": b"BMW"})
    found = find_images(tmp_path)
    assert list(found.paths) == [str(tmp_path / name) for name in photos]
    expected = {"hidden or system file": 6, "sidecar": 2, "video": 1, "not an image": 2}
    assert found.left_out == expected


def test_a_walk_through_special_files_reads_each_real_photo_once(tmp_path):
    fill(tmp_path, {"in/real/a.jpg": JPEG, "out/b.jpg": JPEG, "c.jpg": JPEG})
    links = {"again": "real", "real/loop": "..", "far": "../out", "c.jpg": "../c.jpg"}
    for name, target in (links | {"gone.jpg": "nowhere", "self.jpg": "self.jpg"}).items():
        (tmp_path / "in" / name).symlink_to(target)
    os.mkfifo(tmp_path / "in/pipe.jpg")
    with Extractor(1) as extractor:
        rows = extract([tmp_path / "in", tmp_path / "in/real"], "colour", extractor=extractor)
        read = [os.path.relpath(path, tmp_path / "in") for path, _ in rows]
        assert read == ["c.jpg", "real/a.jpg", "far/b.jpg"]
        assert not list(extract(tmp_path / "in/pipe.jpg", "colour", extractor=extractor))
    reasons = {os.path.basename(path): x.reason for path, x in extractor.statistics.skipped.items()}
    assert reasons == {
        "gone.jpg": "broken link",
        "self.jpg": "cannot be opened",
        "pipe.jpg": "not an ordinary file",
    }
    assert extractor.statistics.left_out == {"pipe or device": 1}


def test_an_unreadable_folder_or_file_is_reported(tmp_path, scenesig, model_file):
    fill(tmp_path, {"in/a.jpg": JPEG, "in/locked.jpg": JPEG, "in/private/b.jpg": JPEG})
    for name in ("locked.jpg", "private"):
        (tmp_path / "in" / name).chmod(0)
    # Root reads anything until it gives up the capability to.
    prefix = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    if prefix and not shutil.which("setpriv"):
        pytest.skip("as root, this needs setpriv")
    done = scenesig("classify", "in", "--model", model_file, "--no-index", status=3, prefix=prefix)
    (tmp_path / "in/private").chmod(0o700)
    assert done.stdout.count("skipped,,cannot be opened: Permission denied") == 2


def test_our_own_figures_are_left_out(tmp_path):
    fill(tmp_path, {"a.jpg": JPEG})
    write_figure(plot_signature(PHOTO), tmp_path / "figure.png")
    assert [path for path, _ in extract(tmp_path, "colour")] == [str(tmp_path / "a.jpg")]


def test_a_missing_or_empty_folder_is_an_error(tmp_path):
    fill(tmp_path, {"full/a.jpg": JPEG, "mount/.DS_Store": b""})
    for name, message in [("missing", "does not exist"), ("mount", "holds no images")]:
        with pytest.raises(ScenesigError, match=f"{name} {message}"):
            find_images([tmp_path / "full", tmp_path / name])


def test_a_folder_without_images_says_what_it_holds(tmp_path):
    fill(tmp_path, {"films/a.MOV": b"", "films/b.mp4": b"", "papers/a.pdf": b"%PDF"})
    for name, message in [("films", "holds 2 videos and no images"), ("papers", "not an image: 1")]:
        with pytest.raises(ScenesigError, match=message):
            find_images(tmp_path / name)


def test_a_folder_marked_nomedia_is_left_out_unless_it_is_named(tmp_path):
    fill(tmp_path, {"a.jpg": JPEG, "cache/.nomedia": b"", "cache/b.jpg": JPEG})
    found = find_images(tmp_path)
    assert (len(found.paths), found.left_out) == (1, {"folder marked .nomedia": 1})
    assert len(find_images([tmp_path, tmp_path / "cache"]).paths) == 2


def test_a_drive_without_inode_numbers_loses_no_folder(tmp_path, monkeypatch):
    fill(tmp_path, dict.fromkeys(["a.jpg", "x/b.jpg", "y/c.jpg", "y/z/d.jpg"], JPEG))
    (tmp_path / "y/loop").symlink_to("..")
    stat = os.stat
    monkeypatch.setattr(
        os, "stat", lambda *x, **y: os.stat_result([stat(*x, **y)[0], 0, *stat(*x, **y)[2:]])
    )
    assert len(find_images(tmp_path).paths) == 4


def test_skipped_files_are_summed_up_by_kind(tmp_path, scenesig, examples):
    fill(tmp_path, {"in/a.jpg": JPEG, "in/b.mov": b"", "in/cut.jpg": JPEG[:2000]})
    fill(tmp_path, {f"in/empty-{number}.jpg": b"" for number in range(30)})
    done = scenesig("classify", "in", "--examples", examples, "--descriptor", "colour", status=3)
    *_, cut, empty, of_examples, last = done.stderr.splitlines()
    assert "cut.jpg: truncated file" in cut
    assert "empty-0.jpg and 29 more: empty file" in empty
    assert of_examples == "Examples outside the collection: read 40; left out 0; skipped 0."
    assert last == "Read 1; left out 1 (video: 1); skipped 31 (empty file: 30, truncated file: 1)."
    assert len(done.stdout.splitlines()) == 1 + 1 + 31
