import json
import shutil
import subprocess
from pathlib import Path

import pytest

from scenesig.outputs import remove_tags, write_sidecars
from scenesig.outputs.xmp_packet import Packet
from tests.images.forms import PHOTO
from tests.outputs.test_links import row

needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs ExifTool")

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


@pytest.fixture
def photo(tmp_path):
    PHOTO.save(tmp_path / "photo.jpg")
    return tmp_path / "photo.jpg"


def sidecar(photo):
    return Path(f"{photo}.xmp")


def lists(photo):
    packet = Packet(sidecar(photo).read_bytes())
    return [packet.items(x) for x in ("dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList")]


def exiftool(*arguments):
    return subprocess.check_output(["exiftool", "-q", *arguments], text=True)


@needs_exiftool
def test_exiftool_finds_our_tags_and_all_else_intact_after_two_models(photo):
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


def test_a_lightroom_sidecar_is_not_hidden_and_not_touched(photo):
    photo.with_suffix(".xmp").write_text(EDITED)
    write_sidecars([row(photo, "forest")])
    assert lists(photo)[2] == ["holiday", "coast", "Scene/forest"]
    assert 'Rating="4"' in sidecar(photo).read_text()
    remove_tags([str(photo)])
    assert (sidecar(photo).exists(), photo.with_suffix(".xmp").read_text()) == (False, EDITED)


@pytest.mark.parametrize(
    "text", [EDITED[:300], "<notes/>", EDITED.replace("<x:xmpmeta", "<!DOCTYPE x []><x:xmpmeta")]
)
def test_a_sidecar_that_cannot_be_parsed_is_left_alone_and_reported(photo, text):
    sidecar(photo).write_text(text)
    assert [change.action for change in write_sidecars([row(photo, "coast")])] == ["skip"]
    assert sidecar(photo).read_text() == text


def test_a_sidecar_of_record_version_1_can_be_untagged(photo):
    shutil.copyfile(Path(__file__).parents[1] / "fixtures/sidecar-1.xmp", sidecar(photo))
    assert [change.action for change in remove_tags([str(photo)])] == ["remove"]
