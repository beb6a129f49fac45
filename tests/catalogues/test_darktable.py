import shutil
import sqlite3
import time
from contextlib import closing

import pytest

from scenesig.outputs import write_sidecars
from tests.catalogues.darktable import Darktable, needs_darktable
from tests.catalogues.exiftool import EXIF, IPTC, XMP, edit
from tests.catalogues.rows import actions, row
from tests.catalogues.sidecars import sidecar
from tests.images.forms import PHOTO

pytestmark = [needs_darktable, pytest.mark.slow]

EDITED = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description rdf:about="" xmlns:darktable="http://darktable.sf.net/" darktable:xmp_version="5"
 darktable:history_end="1" darktable:iop_order_version="3" darktable:auto_presets_applied="1">
<darktable:history><rdf:Seq><rdf:li darktable:num="0" darktable:operation="vibrance"
 darktable:enabled="1" darktable:modversion="2" darktable:params="0000c841"
 darktable:multi_name="" darktable:multi_priority="0"/></rdf:Seq></darktable:history>
</rdf:Description></rdf:RDF></x:xmpmeta>"""

WRITE_SIDECARS = """
  dt.gui.selection({dt.database[1]})
  dt.gui.libs.copy_history.expanded = true
  dt.control.sleep(500)
  dt.gui.action("lib/copy_history/write sidecar files", 0, "", "", 1)"""
WAIT_FOR_TAG = """
  for _ = 1, 300 do
    if dt.tags.find("Scene|coast") then break end
    dt.control.sleep(200)
  end"""
# In the list of updated files: "select all", and then "keep the XMP edit".
ACCEPT_SIDECARS = """w=$(xdotool search --sync --onlyvisible --name XMP)
  while sleep 1 && xdotool mousemove --window $w 39 19 click 1; do
    sleep 0.3; xdotool mousemove --window $w 177 196 click 1
  done"""


def test_darktable_shows_all_that_it_would_without_our_sidecars(tmp_path):
    always = ["-EXIF:Copyright=Mine", "-EXIF:DateTimeOriginal=2001:02:03 04:05:06"]
    always += ["-EXIF:GPSLatitude=51.5", "-EXIF:GPSLatitudeRef=N", "-EXIF:Orientation#=6"]
    extras = {
        "xmp": [*XMP, "-XMP:Label=Red", "-XMP:HierarchicalSubject=Places|Eire"],
        "exif": EXIF,
        "comment": ["-EXIF:Rating=5", "-EXIF:UserComment=東京"],
        "stale": [*XMP, "-XMP-tiff:Orientation#=3", "-XMP-xmp:CreateDate=2019:03:02 10:00:00"],
        "redated": [*XMP, "-XMP-exif:DateTimeOriginal=1975:07:20 12:00:00"],
        "iptc": [*IPTC, "-IPTC:Keywords=rain"],
    }
    photos = [tmp_path / f"{name}.{ending}" for name in extras for ending in ("jpg", "png", "tif")]
    for path in photos:
        PHOTO.save(path)
        edit(path, *always, *extras[path.stem])
    without = Darktable(tmp_path / "without")
    without.import_photos(photos)
    write_sidecars([row(path, "coast") for path in photos])
    tagged = Darktable(tmp_path / "with")
    tagged.import_photos(photos)

    assert len(without.photos()) == 18
    for name, before in without.photos().items():
        after = tagged.photos()[name]
        assert (before["stars"], before["place"][0]) == (5, 51.5)
        assert "Mine" in before["texts"].values()
        assert "東京" in after["texts"].values()
        assert before["texts"].items() <= after["texts"].items()
        assert after["tags"] == before["tags"] | {"Scene|coast"}
        for key in ("stars", "taken", "place", "orientation", "colours"):
            assert after[key] == before[key]


def holding_edits_alone(photo, home):
    darktable = Darktable(home)
    sidecar(photo).write_text(EDITED)
    darktable.import_photos([photo])
    sidecar(photo).unlink()
    assert "vibrance" in darktable.photos()[photo.name]["history"]
    return darktable


def load_our_tag(darktable, photo):
    time.sleep(1.1)  # darktable compares whole seconds
    assert actions(write_sidecars([row(photo, "coast")])) in (["add"], ["update"])
    darktable.run(WAIT_FOR_TAG, sidecars="after edit", check_sidecars=True, beside=ACCEPT_SIDECARS)
    result = darktable.photos()[photo.name]
    assert result["tags"] == {"Scene|coast"}
    return result["history"]


def test_a_photo_is_left_alone_until_darktable_has_written_its_edits(photo, tmp_path, monkeypatch):
    darktable = holding_edits_alone(photo, tmp_path / "home")
    other = shutil.copy(photo, tmp_path / "other.jpg")
    (tmp_path / "settings").mkdir()
    (tmp_path / "settings/darktable").symlink_to(darktable.home / "config")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "settings"))
    skipped, added = write_sidecars([row(photo, "coast"), row(other, "coast")])
    assert (skipped.action, added.action, sidecar(photo).exists()) == ("skip", "add", False)
    assert "write sidecar files" in skipped.note

    darktable.run(WRITE_SIDECARS, sidecars="after edit")
    assert "vibrance" in load_our_tag(darktable, photo)

    with closing(sqlite3.connect(darktable.home / "config/library.db")) as library, library:
        library.execute("UPDATE images SET change_timestamp = 64000000000000000")
    assert actions(write_sidecars([row(photo, "wood")])) == ["skip"]


def test_a_library_that_we_cannot_see_loses_its_edits_to_our_sidecar(photo, tmp_path):
    darktable = holding_edits_alone(photo, tmp_path / "home")
    assert "vibrance" not in load_our_tag(darktable, photo)
