"""A sidecar of ours carries what it would hide, follows it, and never holds less than it should."""

import json
import shutil

import pytest

from scenesig.outputs import remove_tags, write_sidecars
from tests.catalogues.test_links import actions, row
from tests.catalogues.test_sidecars import exiftool, field, lists, needs_exiftool, sidecar
from tests.images.forms import PHOTO, encode
from tests.shared import SHARED, needs_shared

pytestmark = needs_exiftool

XMP = ["-XMP:Rating=5", "-XMP:Title=Häfen", "-XMP:Description=東京", "-XMP:Creator=Zoë"]
EXIF = ["-EXIF:Rating=5", "-XPTitle=Häfen", "-EXIF:ImageDescription=東京", "-EXIF:Artist=Zoë"]
IPTC = ["-EXIF:Rating=5", "-ObjectName=Häfen", "-Caption-Abstract=東京", "-By-line=Zoë"]
IPTC += ["-CodedCharacterSet=UTF8"]


def edit(path, *tags):
    exiftool("-overwrite_original", *tags, path)


def tag(photo, label="coast"):
    return actions(write_sidecars([row(photo, label)]))


@pytest.fixture(params=["photo.jpg", "photo.xmp"])
def origin(request, photo):
    path = photo.with_name(request.param)
    edit(path, "-XMP:Rating=5", "-XMP:Description=Gran", "-XMP:Subject=old", "-XMP:Title=Tide")
    assert tag(photo) == ["add"]
    return path


@pytest.mark.parametrize(
    ("kind", "tags"),
    [
        *((kind, XMP) for kind in "JPEG PNG TIFF WEBP AVIF HEIC JPEG2000 GIF".split()),
        *((kind, EXIF) for kind in "JPEG PNG TIFF WEBP AVIF HEIC JPEG2000".split()),
        *((kind, IPTC) for kind in "JPEG PNG TIFF JPEG2000".split()),
    ],
    ids=lambda x: x if isinstance(x, str) else x[1].partition("=")[0],
)
def test_a_new_sidecar_carries_the_photos_own_metadata(kind, tags, tmp_path):
    photo = tmp_path / f"photo.{kind.lower().replace('peg2000', 'p2')}"
    photo.write_bytes(encode(PHOTO, kind))
    edit(photo, *tags)
    original = photo.read_bytes()
    assert (tag(photo), tag(photo)) == (["add"], [])
    names = "-Rating", "-Title", "-Description", "-Creator", "-validate"
    assert exiftool("-s3", *names, sidecar(photo)).split() == ["5", "Häfen", "東京", "Zoë", "OK"]
    assert (actions(remove_tags(photo)), photo.read_bytes()) == (["remove"], original)


def test_structures_and_languages_arrive_whole_but_development_settings_do_not(photo):
    regions = "-RegionInfo={RegionList=[{Name=Ann,Type=Face,Area={X=0.5,Y=0.5}},{Name=Bo}]}"
    edit(photo, regions, "-XMP:Title=Tide", "-XMP:Title-de=Ebbe", "-XMP-crs:Exposure2012=2")
    tag(photo)
    own, copied = json.loads(exiftool("-j", "-struct", "-XMP:all", photo, sidecar(photo)))
    assert [copied[x] == own[x] for x in ("RegionInfo", "Title", "Title-de")] == [True] * 3
    assert "Exposure2012" not in copied


def test_a_malformed_packet_gives_what_can_be_read(photo):
    edit(photo, "-XMP:Rating=5", "-XMP:Title=Tide?")
    photo.write_bytes(photo.read_bytes().replace(b"Tide?", b"Tide\x01"))
    tag(photo)
    assert (field(photo, "xmp:Rating"), field(photo, "dc:title")[:4]) == ("5", "Tide")


def test_later_edits_are_followed_unless_the_sidecar_has_its_own(origin, photo):
    edit(sidecar(photo), "-Title=Mine", "-Rating=")
    edit(origin, "-XMP:Title=Ebb", "-XMP:Description=", "-XMP:Subject=new", "-XMP:Label=Red")
    assert (tag(photo), tag(photo)) == (["update"], [])
    names = "dc:title", "xmp:Rating", "dc:description", "xmp:Label"
    assert [field(photo, name) for name in names] == ["Mine", "", "", "Red"]
    assert lists(photo) == [["new", "coast"], ["new", "Scene|coast"], ["new", "Scene/coast"]]


def test_a_keyword_deleted_in_the_catalogue_does_not_come_back(origin, photo):
    edit(sidecar(photo), "-Subject-=old", "-HierarchicalSubject-=old", "-TagsList-=old")
    tag(photo, "wood")
    assert lists(photo) == [["wood"], ["Scene|wood"], ["Scene/wood"]]


@pytest.mark.parametrize("untag_first", [False, True])
@pytest.mark.parametrize("how", ["deleted", "stripped"])
def test_the_last_copy_stays_when_its_origin_goes(how, untag_first, origin, photo):
    if how == "deleted":
        origin.unlink()
    elif origin == photo:
        edit(photo, "-all=")
    else:
        origin.write_bytes(b"")
    if untag_first:
        remove_tags(sidecar(photo))
    tag(photo, "wood")
    write_sidecars([row(photo, "wood", "unsure")])
    remove_tags(sidecar(photo))
    assert [field(photo, "xmp:Rating"), field(photo, "dc:description")] == ["5", "Gran"]
    assert lists(photo)[0] == ["old"]
    assert "scenesig:" not in sidecar(photo).read_text()


def test_a_new_photo_xmp_does_not_erase_what_the_old_one_left(photo):
    other = photo.with_suffix(".xmp")
    edit(other, "-XMP:Description=Gran")
    tag(photo)
    other.unlink()
    tag(photo)
    edit(other, "-XMP:Rating=3")
    tag(photo)
    assert [field(photo, "xmp:Rating"), field(photo, "dc:description")] == ["3", "Gran"]


def test_a_last_copy_outranks_the_photos_old_value_but_not_its_next(photo):
    edit(photo, "-XMP:Rating=1")
    edit(photo.with_suffix(".xmp"), "-XMP:Rating=3")
    tag(photo)
    photo.with_suffix(".xmp").unlink()
    assert (tag(photo), field(photo, "xmp:Rating")) == (["update"], "3")
    edit(photo, "-XMP:Rating=5")
    assert (tag(photo), field(photo, "xmp:Rating")) == (["update"], "5")


def test_clearing_a_photos_only_field_is_an_edit(photo):
    edit(photo, "-XMP:Subject=Anna", "-XMP:Subject=Bo")
    tag(photo)
    edit(photo, "-XMP:Subject=")
    tag(photo)
    assert lists(photo)[0] == ["coast"]


def test_a_rewrite_that_changes_nothing_leaves_no_shadow(origin, photo):
    edit(sidecar(photo), "-api", "compact=shorthand", "-MetadataDate=now")
    assert actions(remove_tags(photo)) == ["remove"]


def test_a_sidecar_that_must_stay_goes_on_showing_the_photos_metadata(origin, photo):
    edit(sidecar(photo), "-Label=Red")
    write_sidecars([row(photo, "coast", "unsure")])
    edit(origin, "-XMP:Rating=2")
    remove_tags(photo)
    assert (field(photo, "xmp:Rating"), lists(photo)) == ("2", [["old"]] * 3)


@pytest.mark.parametrize(
    ("tags", "sibling", "expected"),
    [
        (["-SidecarForExtension=CR2"], None, ["", "", ""]),
        (["-RawFileName=photo.CR2"], "photo.CR2", ["", "", ""]),
        ([], "photo.nef", ["", "", "Gran"]),
        (["-XMP-crs:Exposure2012=2"], None, ["", "", "Gran"]),
        (["-SidecarForExtension=JPG"], "photo.CR2", ["-1", "6", "Gran"]),
    ],
)
def test_a_raws_settings_never_go_to_its_jpeg(tags, sibling, expected, photo):
    settings = "-XMP:Rating=-1", "-XMP-tiff:Orientation#=6", "-XMP-xmpMM:DocumentID=raw"
    edit(photo.with_suffix(".xmp"), *settings, "-XMP:Description=Gran", *tags)
    if sibling:
        photo.with_name(sibling).touch()
    tag(photo)
    assert [
        field(photo, x) for x in ("xmp:Rating", "tiff:Orientation", "dc:description")
    ] == expected
    assert field(photo, "xmpMM:DocumentID") == field(photo, "crs:Exposure2012") == ""


@needs_shared
def test_the_owners_name_in_a_canon_is_carried(tmp_path):
    photo = shutil.copy(SHARED / "formats/pillow/flower.jpg", tmp_path)
    edit(photo, "-Canon:OwnerName=Ann Other")
    tag(photo)
    assert field(photo, "dc:creator") == "Ann Other"
