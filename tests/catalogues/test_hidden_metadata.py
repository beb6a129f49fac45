"""A sidecar of ours carries what it would hide, follows it, and never holds less than it should."""

import io
import itertools
import json
import shutil
import struct

import pytest
from PIL import Image

from scenesig.catalogues.xmp_packet import NAMESPACES, Packet
from scenesig.outputs import remove_tags, write_sidecars
from tests.catalogues.exiftool import EXIF, IPTC, XMP, edit, exiftool, needs_exiftool
from tests.catalogues.rows import actions, row
from tests.catalogues.sidecars import field, lists, sidecar
from tests.images.forms import PHOTO, encode
from tests.shared import SHARED, needs_shared

pytestmark = needs_exiftool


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


def copied_to_the_sidecar(photo):
    """Return the XMP of a richly edited photo, and that of the sidecar that tagging gives it."""
    regions = "-RegionInfo={RegionList=[{Name=Ann,Type=Face,Area={X=0.5,Y=0.5}},{Name=Bo}]}"
    edit(photo, regions, "-XMP:Title=Tide", "-XMP:Title-de=Ebbe", "-XMP-crs:Exposure2012=2")
    tag(photo)
    return json.loads(exiftool("-j", "-struct", "-XMP:all", photo, sidecar(photo)))


def test_nested_values_arrive_whole(photo):
    own, copied = copied_to_the_sidecar(photo)
    assert [copied[x] == own[x] for x in ("RegionInfo", "Title", "Title-de")] == [True] * 3


def test_development_settings_are_not_copied(photo):
    _, copied = copied_to_the_sidecar(photo)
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


# Immich lays ExifTool's reading of the sidecar over that of the photo. It takes the first of these
# for the date, and drops all of the photo's if the sidecar has any.
IMMICH_DATES = (
    "SubSecDateTimeOriginal SubSecCreateDate DateTimeOriginal CreationDate CreateDate".split()
)
IMMICH_FIELDS = "Orientation Rating GPSLatitude Make LensModel ImageWidth".split()
DATES = [
    ["-EXIF:DateTimeOriginal=1975:07:20 12:00:00", "-EXIF:OffsetTimeOriginal=-05:00"],
    ["-EXIF:CreateDate=1980:01:01 01:00:00"],
    ["-IPTC:DateCreated=1985:01:01", "-IPTC:TimeCreated=02:00:00+01:00"],
    ["-XMP-photoshop:DateCreated=1990:01:01 03:00:00"],
    ["-XMP-exif:DateTimeOriginal=1995:01:01 04:00:00+02:00"],
    ["-XMP-xmp:CreateDate=2019:03:02 10:00:00"],
]
STALE = [
    ["-EXIF:Orientation#=1", "-XMP-tiff:Orientation#=6"],
    ["-XMP-tiff:Orientation#=6"],
    ["-EXIF:GPSLatitude=51.5", "-EXIF:GPSLatitudeRef=N", "-XMP:GPSLatitude=10"],
    ["-EXIF:Make=New", "-XMP-tiff:Make=Old", "-XMP-tiff:ImageWidth=9999"],
    ["-EXIF:LensModel=New", "-XMP-exifEX:LensModel=Old"],
    ["-EXIF:UserComment=sceneMode: 2;"],
    ["-EXIF:UserComment=sceneMode: 2;", "-EXIF:ImageDescription=Gran"],
    ["-EXIF:ImageDescription=Gran", "-XMP-tiff:ImageDescription=Old", "-XMP:Description=Other"],
    ["-XPComment=From Windows"],
    [*DATES[1], "-EXIF:OffsetTimeDigitized=-05:00", "-XMP:DateCreated=1980:01:01 01:00:00"],
]


def as_in_immich(own, side):
    def date(tags):
        return next((tags[name] for name in IMMICH_DATES if name in tags), None)

    both = own | side
    caption = both.get("ImageDescription") or both.get("Description")
    return date(side) or date(own), caption, [both.get(name) for name in IMMICH_FIELDS]


def test_a_sidecar_changes_nothing_else_that_immich_shows(tmp_path):
    subsets = (x for count in range(1, 7) for x in itertools.combinations(DATES, count))
    cases = [*([tag for tags in subset for tag in tags] for subset in subsets), *STALE]
    photos = [tmp_path / f"{number}.jpg" for number in range(len(cases))]
    commands = []
    for photo, tags in zip(photos, cases, strict=True):
        PHOTO.save(photo)
        commands += ["-q", "-overwrite_original", *tags, photo, "-execute"]
    exiftool(*commands[:-1])
    write_sidecars([row(photo, "coast") for photo in photos])
    own, sides = (
        json.loads(exiftool("-j", "-n", "-use", "MWG", *files))
        for files in (photos, map(sidecar, photos))
    )
    for tags, photo, side in zip(cases, own, sides, strict=True):
        assert as_in_immich(photo, side) == as_in_immich(photo, {}), tags


def test_a_date_that_only_the_photos_xmp_has_is_carried(photo):
    edit(photo, "-XMP-photoshop:DateCreated=1975:07:20", "-EXIF:CreateDate=2019:03:02 10:00:00")
    tag(photo)
    assert field(photo, "photoshop:DateCreated") == "1975-07-20"
    edit(photo, "-EXIF:DateTimeOriginal=1976:07:20 12:00:00")
    tag(photo)
    assert field(photo, "photoshop:DateCreated") == ""


def rated_raw(kind):
    """The start of a camera's file, as far as its metadata."""
    packet = Packet()
    packet.set_text("xmp:Rating", "4")
    xmp = packet.to_bytes()
    if kind == "raf":
        Image.new("L", (8, 8)).save(preview := io.BytesIO(), "JPEG", xmp=xmp)
        head = b"FUJIFILMCCD-RAW 0201".ljust(84, b"\0")
        return (head + struct.pack(">II", 148, preview.tell())).ljust(
            148, b"\0"
        ) + preview.getvalue()
    if kind == "cr3":
        box = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + xmp
        return b"\0\0\0\x18ftypcrx \0\0\0\1crx isom" + struct.pack(">I", len(box) + 4) + box
    head = {"cr2": b"II*\0\x10\0\0\0CR\2\0", "orf": b"IIRO\x10\0\0\0", "rw2": b"IIU\0\x10\0\0\0"}
    return head[kind].ljust(16, b"\0") + struct.pack("<HHHIII", 1, 700, 1, len(xmp), 34, 0) + xmp


@pytest.mark.parametrize("kind", ["cr2", "cr3", "raf", "orf", "rw2"])
def test_the_stars_that_a_camera_wrote_into_a_raw_are_carried(kind, tmp_path):
    photo = tmp_path / f"photo.{kind}"
    photo.write_bytes(rated_raw(kind))
    assert (tag(photo), field(photo, "xmp:Rating")) == (["add"], "4")


@pytest.mark.parametrize("how", ["row", "untag", "left by an older release"])
def test_an_emptied_list_is_not_left_as_white_space(how, photo):
    tag(photo)
    edit(sidecar(photo), "-Label=Red", "-TagsList=" if how == "row" else "-Title=Mine")
    if how == "untag":
        remove_tags(photo)
    elif how == "row":
        write_sidecars([row(photo, "")._replace(status="none", decided_by="user", revision=1)])
    else:
        write_sidecars([row(photo, "coast", "unsure")])
        blank = f'<subject xmlns="{NAMESPACES["dc"]}"><rdf:Bag>\n </rdf:Bag></subject>'
        end = "</rdf:Description>"
        sidecar(photo).write_text(sidecar(photo).read_text().replace(end, blank + end, 1))
        write_sidecars([row(photo, "coast", "unsure")])
    (tags,) = json.loads(exiftool("-j", "-struct", "-XMP:all", sidecar(photo)))
    assert tags.keys().isdisjoint(["Subject", "HierarchicalSubject", "TagsList"])
