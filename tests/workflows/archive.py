"""A small archive of plainly coloured pictures, and the job of `classify` on it."""

import shutil
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from scenesig import Extractor
from scenesig.catalogues.keywords import LISTS, spell
from scenesig.catalogues.xmp_packet import Packet
from scenesig.outputs import link_into, write_sidecars, write_table
from scenesig.workflows import classify, gather_decisions, train
from tests import tables

COLOURS = {"sea": (40, 80, 190), "wood": (50, 170, 60), "town": (190, 70, 60)}


def draw(path, category):
    rng = np.random.default_rng(zlib.crc32(path.name.encode()))
    patches = rng.normal(COLOURS[category], 20, (6, 6, 3)).clip(0, 255).astype("u1")
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(patches).resize((32, 32)).save(path)


def make_archive(root, count=4):
    for category in COLOURS:
        for number in range(count):
            draw(root / f"photos/{2020 + number % 2}/{category}{number}.jpg", category)
        for number in range(4):
            draw(root / f"examples/{category}/example-{category}{number}.jpg", category)


def run(*examples, out=None, photos="photos", xmp=False, links=None, copy=False, **options):
    """Return the training, and the rows by file name."""
    force = options.pop("force", False)
    descriptor = options.pop("descriptor", "colour")
    judging = {"exhaustive": True, "min_confidence": 0} | options.pop("judging", {})
    with Extractor(jobs=0, index=options.pop("index", None)) as extractor:
        decisions = gather_decisions(examples, photos, links=links, extractor=extractor, **options)
        training = train(decisions, descriptor, extractor=extractor)
        rows = list(classify(photos, training, extractor=extractor, **judging))
    if out:
        write_table(rows, out)
    if xmp:
        write_sidecars(rows, force=force)
    if links:
        link_into(rows, links, copy=copy, searched=photos, force=force)
    return training, {Path(row.path).name: row for row in reversed(rows)}  # carried rows yield


def make_seasons(root=Path()):
    """Examples for another question, from those of the first."""
    for season, category in [("summer", "sea"), ("winter", "town")]:
        shutil.copytree(root / "examples" / category, root / "seasons" / season)


def turn(photo, orientation):
    """Set a JPEG's orientation tag as a catalogue does, and leave its pixels alone."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    block = exif.tobytes()
    data = Path(photo).read_bytes()
    rest = data[4 + int.from_bytes(data[4:6]) :] if data[2:4] == b"\xff\xe1" else data[2:]
    Path(photo).write_bytes(data[:2] + b"\xff\xe1" + (len(block) + 2).to_bytes(2) + block + rest)


def relabel(table, old, new, most=None):
    """Find and replace in the label column alone."""
    rows = tables.read(table)
    for row in [row for row in rows if row["label"] == old][:most]:
        row["label"] = new
    tables.write(table, rows)


def edit(table, name, **cells):
    rows = tables.read(table)
    (row,) = (row for row in rows if Path(row["path"]).name == name)
    row.update(cells)
    tables.write(table, rows)


def retag(photo, old, new=None, group="Scene", lists=LISTS):
    """Change a tag as a catalogue does, which keeps our record."""
    sidecar = Path(f"{photo}.xmp")
    packet = Packet(sidecar.read_bytes())
    for name in lists:
        packet.remove(name, spell((group, old), name))
        if new:
            packet.add(name, [spell((group, new), name)])
    sidecar.write_bytes(packet.to_bytes())


def tags(photo):
    sidecar = Path(f"{photo}.xmp")
    packet = Packet(sidecar.read_bytes() if sidecar.exists() else None)
    return sorted(entry for entry in packet.items("digiKam:TagsList") if "/" in entry)


def all_tags():
    return Counter(tag for photo in Path("photos").rglob("*.jpg") for tag in tags(photo))


def all_links():
    return Counter(path.parent.name for path in Path("sorted").glob("*/*.jpg"))


def decided(rows):
    return {name: row.label for name, row in rows.items() if row.decided_by == "user"}


def add_comment(path):
    """Change the file but not its pixels, as a catalogue does."""
    data = path.read_bytes()
    path.write_bytes(data[:2] + b"\xff\xfe\0\4hi" + data[2:])
