import json
import os
import shutil
import threading
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from scenesig import ScenesigError
from scenesig.catalogues.sidecars import SidecarUpdate
from scenesig.images.walk import find_images
from scenesig.outputs import remove_tags, write_sidecars
from tests.catalogues.exiftool import exiftool, needs_exiftool
from tests.catalogues.rows import actions, row
from tests.catalogues.sidecars import field, lists, sidecar
from tests.images.forms import PHOTO

FIXTURES = Path(__file__).parents[1] / "fixtures"
EDITED = """<?xml version='1.0' encoding='UTF-8'?>
<x:xmpmeta xmlns:x="adobe:ns:meta/">
 <rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
  <!-- my own comment -->
  <rdf:Description xmlns:xmp="http://ns.adobe.com/xap/1.0/" \
xmlns:dc="http://purl.org/dc/elements/1.1/" \
xmlns:darktable="http://darktable.sf.net/" rdf:about="" xmp:Rating="4">
   <dc:subject>
    <rdf:Bag>
     <rdf:li>holiday</rdf:li>
     <rdf:li>coast</rdf:li>
    </rdf:Bag>
   </dc:subject>
   <darktable:history>
    <rdf:Seq>
     <rdf:li darktable:operation="exposure" darktable:params="0a1b"/>
    </rdf:Seq>
   </darktable:history>
  </rdf:Description>
 </rdf:RDF>
</x:xmpmeta>
"""


@needs_exiftool
def test_to_exiftool_two_models_change_nothing_but_our_tag(photo):
    original = photo.read_bytes()
    sidecar(photo).write_text(EDITED)
    write_sidecars([row(photo, "forest")])
    write_sidecars([row(photo, "<b>R&D</b>")])
    (tags,) = json.loads(exiftool("-j", "-struct", "-validate", "-all", sidecar(photo)))
    assert tags["Subject"] == ["holiday", "coast", "<b>R&D</b>"]
    assert tags["HierarchicalSubject"] == ["holiday", "coast", "Scene|<b>R&D</b>"]
    assert tags["TagsList"] == ["holiday", "coast", "Scene/<b>R&D<|b>"]
    assert (tags["Rating"], tags["History"]) == (4, [{"Operation": "exposure", "Params": "0a1b"}])
    assert (tags["Validate"], photo.read_bytes()) == ("OK", original)


@pytest.mark.parametrize("label", ["coast", "forest"])
def test_taking_our_tags_out_restores_the_sidecar_even_if_the_user_had_the_same_word(photo, label):
    sidecar(photo).write_text(EDITED)
    write_sidecars([row(photo, label)])
    assert lists(photo)[0].count(label) == 1
    assert write_sidecars([row(photo, label)]) == []
    write_sidecars([row(photo, label, "unsure")])
    assert sidecar(photo).read_text() == EDITED


def test_a_sidecar_that_we_made_goes_unless_the_user_has_added_to_it(photo):
    assert [x.action for x in write_sidecars([row(photo, "coast")], dry_run=True)] == ["add"]
    assert write_sidecars([row(photo, "coast", "unsure")]) == []
    assert not sidecar(photo).exists()
    write_sidecars([row(photo, "coast")])
    assert lists(photo) == [["coast"], ["Scene|coast"], ["Scene/coast"]]
    remove_tags([str(photo)])
    assert not sidecar(photo).exists()

    write_sidecars([row(photo, "coast")])
    added = "<rdf:li>Scene/coast</rdf:li><rdf:li>People/Ann</rdf:li>"
    sidecar(photo).write_text(
        sidecar(photo).read_text().replace("<rdf:li>Scene/coast</rdf:li>", added)
    )
    remove_tags([str(photo)])
    assert lists(photo) == [[], [], ["People/Ann"]]
    assert "scenesig:" not in sidecar(photo).read_text()


@needs_exiftool
@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
def test_new_lists_carry_the_keywords_in_the_photo(ending, tmp_path):
    photo = tmp_path / f"photo.{ending}"
    PHOTO.save(photo)
    tags = ["-XMP:HierarchicalSubject=Places|Eire", "-XMP:Subject=Eire", "-XMP:Subject=rain"]
    exiftool("-overwrite_original", *tags, "-IPTC:Keywords=Dún", "-XPKeywords=old;scan", photo)
    write_sidecars([row(photo, "coast")])
    flat = ["rain", "Dún", "old", "scan"]
    assert lists(photo) == [
        ["Eire", *flat, "coast"],
        ["Places|Eire", *flat, "Scene|coast"],
        ["Places/Eire", *flat, "Scene/coast"],
    ]


@needs_exiftool
def test_our_record_survives_another_programs_rewrite(photo):
    write_sidecars([row(photo, "coast")])
    exiftool("-overwrite_original", "-Rating=5", "-Subject+=mine", sidecar(photo))
    write_sidecars([row(photo, "forest")])
    assert lists(photo)[0] == ["mine", "forest"]
    remove_tags([str(photo)])
    assert exiftool("-s3", "-Rating", "-Subject", "-TagsList", sidecar(photo)) == "5\nmine\n"


def test_an_empty_list_is_filled_like_a_new_one(photo):
    empty = '<d:TagsList xmlns:d="http://www.digikam.org/ns/1.0/"><rdf:Seq/></d:TagsList>'
    sidecar(photo).write_text(EDITED.replace("<dc:subject>", empty + "<dc:subject>"))
    write_sidecars([row(photo, "forest")])
    assert lists(photo)[2] == ["holiday", "coast", "Scene/forest"]


def test_tags_are_taken_out_even_where_the_photo_is_gone(photo):
    write_sidecars([row(photo, "coast")])
    photo.unlink()
    assert remove_tags(sidecar(photo), dry_run=True) == remove_tags(photo.parent) != []
    assert not sidecar(photo).exists()


def test_a_lightroom_sidecar_is_not_hidden(photo):
    photo.with_suffix(".xmp").write_text(EDITED)
    write_sidecars([row(photo, "forest")])
    assert lists(photo)[2] == ["holiday", "coast", "Scene/forest"]
    assert field(photo, "xmp:Rating") == "4"


def test_untagging_leaves_a_lightroom_sidecar_as_it_was(photo):
    photo.with_suffix(".xmp").write_text(EDITED)
    write_sidecars([row(photo, "forest")])
    remove_tags([str(photo)])
    assert (sidecar(photo).exists(), photo.with_suffix(".xmp").read_text()) == (False, EDITED)


@pytest.mark.parametrize(
    "text", [EDITED[:300], "<notes/>", EDITED.replace("<x:xmpmeta", "<!DOCTYPE x []><x:xmpmeta")]
)
def test_a_sidecar_that_cannot_be_parsed_is_skipped(photo, text):
    sidecar(photo).write_text(text)
    assert [change.action for change in write_sidecars([row(photo, "coast")])] == ["skip"]
    assert sidecar(photo).read_text() == text


def test_a_sidecar_that_is_read_only_or_newer_is_left_alone(photo):
    write_sidecars([row(photo, "coast")])
    text = sidecar(photo).read_text()
    sidecar(photo).chmod(0o444)
    assert actions(write_sidecars([row(photo, "wood")]) + remove_tags(photo)) == ["skip", "skip"]
    assert sidecar(photo).read_text() == text
    sidecar(photo).chmod(0o644)
    sidecar(photo).write_text(text.replace(">4</scenesig:Version>", ">99</scenesig:Version>"))
    assert "newer scenesig" in remove_tags(photo)[0].note


def test_a_change_never_reaches_another_photo_through_a_linked_sidecar(photo):
    twin = shutil.copyfile(photo, photo.with_name("twin.jpg"))
    write_sidecars([row(photo, "coast"), row(twin, "coast")])
    assert sidecar(photo).read_bytes() != sidecar(twin).read_bytes()
    sidecar(twin).unlink()
    sidecar(twin).symlink_to(sidecar(photo))
    write_sidecars([row(photo, "wood"), row(twin, "coast")])
    assert (lists(photo)[0], lists(twin)[0]) == (["wood"], ["coast"])

    sidecar(photo).write_text(EDITED)  # the user's own, and perhaps shared on purpose
    sidecar(twin).unlink()
    sidecar(twin).symlink_to(sidecar(photo))
    assert actions(write_sidecars([row(photo, "wood"), row(twin, "town")])) == ["skip", "skip"]
    assert sidecar(twin).read_text() == EDITED


def save_as_catalogue(photo):
    sidecar(photo).write_text(EDITED)


@pytest.mark.parametrize(
    ("step", "exists"), [("fsync", False), ("link", False), ("fsync", True), ("replace", True)]
)
def test_a_catalogues_write_at_the_last_moment_is_not_lost(step, exists, photo, monkeypatch):
    if exists:
        write_sidecars([row(photo, "coast")])
    original = getattr(os, step)

    def raced(*arguments):
        monkeypatch.undo()
        save_as_catalogue(photo)
        return original(*arguments)

    monkeypatch.setattr(os, step, raced)
    assert actions(write_sidecars([row(photo, "forest")])) == ["skip"]
    assert sidecar(photo).read_text() == EDITED
    assert len(os.listdir(photo.parent)) == 2


def test_two_runs_at_once_take_turns(photo, monkeypatch):
    season = [row(photo, "winter")._replace(group="Season")]
    second = threading.Thread(target=write_sidecars, args=[season])
    fsync = os.fsync

    def slow_disk(descriptor):
        if second.ident is None:
            second.start()
            second.join(0.5)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", slow_disk)
    assert actions(write_sidecars([row(photo, "coast")])) == ["add"]
    second.join()
    assert lists(photo)[2] == ["Scene/coast", "Season/winter"]


@pytest.mark.parametrize("label", ["forest", ""])
def test_an_edit_that_arrives_during_the_run_is_not_overwritten(label, photo, monkeypatch):
    write_sidecars([row(photo, "coast")])
    update = SidecarUpdate.of_rows([row(photo, label)], lightroom=False)
    monkeypatch.setattr("scenesig.catalogues.sidecar.follow", lambda *_: save_as_catalogue(photo))
    assert actions(update.apply(force=False)) == ["skip"]
    assert sidecar(photo).read_text() == EDITED


@needs_exiftool
def test_without_our_record_a_scene_tag_is_kept_as_someone_elses(photo):
    write_sidecars([row(photo, "coast")])
    exiftool("-overwrite_original", "-all=", "-tagsfromfile", "@", "-all:all", sidecar(photo))
    for (change,) in (write_sidecars([row(photo, "beach")]), remove_tags(photo)):
        assert (change.action, change.note[:17]) == ("keep", "Scene/coast stays")
    assert write_sidecars([row(photo, "coast")]) == []
    assert lists(photo) == [["coast"], ["Scene|coast"], ["Scene/coast"]]


def test_nothing_is_written_inside_a_catalogues_package(photo, tmp_path):
    originals = tmp_path / "Photos Library.photoslibrary/originals"
    originals.mkdir(parents=True)
    shutil.copy(photo, originals)
    (tmp_path / "shortcut").symlink_to(originals)
    for folder in (originals, tmp_path / "shortcut"):
        (change,) = write_sidecars([row(folder / photo.name, "coast")])
        assert (change.action, os.listdir(originals)) == ("skip", [photo.name])
    (tmp_path / "shortcut").unlink()
    found = find_images(tmp_path)
    assert (list(found.paths), found.left_out) == ([str(photo)], {"a catalogue's own package": 1})
    assert list(find_images(originals.parent).paths) == [str(originals / photo.name)]
    photo.unlink()
    with pytest.raises(ScenesigError, match="own package; name that"):
        find_images(tmp_path)


@pytest.mark.parametrize("private", ["photo.jpg", "photo.xmp", None])
def test_a_sidecar_is_no_more_readable_than_what_it_copies(private, photo):
    photo.with_suffix(".xmp").write_text(EDITED)
    if private:
        photo.with_name(private).chmod(0o600)
    write_sidecars([row(photo, "coast")])
    assert sidecar(photo).stat().st_mode & 0o777 == (0o600 if private else 0o644)
    photo.chmod(0o600)
    write_sidecars([row(photo, "coast")])
    assert sidecar(photo).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("name", sorted(x.name for x in FIXTURES.glob("sidecar-*.xmp")))
def test_a_sidecar_of_every_format_can_be_untagged(name, photo):
    shutil.copyfile(FIXTURES / name, sidecar(photo))
    shutil.copyfile(FIXTURES / "lightroom.xmp", photo.with_suffix(".xmp"))
    assert actions(remove_tags([str(photo)])) == ["remove"]


@pytest.mark.parametrize("name", ["sidecar-1-copied.xmp", "sidecar-2.xmp"])
def test_a_sidecar_of_every_format_keeps_the_last_copy(name, photo):
    shutil.copyfile(FIXTURES / name, sidecar(photo))
    write_sidecars([row(photo, "forest")])
    assert lists(photo)[2] == ["holiday", "Scene/forest"]
    remove_tags(photo)
    assert (field(photo, "dc:description"), lists(photo)[0]) == ("Low tide", ["holiday"])


def test_a_rerun_mends_a_sidecar_of_format_1(photo):
    shutil.copyfile(FIXTURES / "sidecar-1-copied.xmp", sidecar(photo))
    shutil.copyfile(FIXTURES / "lightroom.xmp", photo.with_suffix(".xmp"))
    photo.with_suffix(".NEF").touch()
    exif = Image.Exif()
    exif[ExifTags.Base.Copyright] = "Mine"
    PHOTO.save(photo, exif=exif)
    write_sidecars([row(photo, "coast")])
    names = "dc:rights", "dc:description", "tiff:Orientation", "xmp:Rating"
    assert [field(photo, name) for name in names] == ["Mine", "Low tide", "", ""]
