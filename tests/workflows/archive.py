"""A small archive of plainly coloured pictures, and the job of `classify` on it."""

import zlib
from pathlib import Path

import numpy as np
from PIL import Image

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
    with Extractor(jobs=0, index=options.pop("index", None)) as extractor:
        decisions = gather_decisions(examples, photos, links=links, extractor=extractor, **options)
        training = train(decisions, "colour", extractor=extractor)
        rows = classify(photos, training, exhaustive=True, min_confidence=0, extractor=extractor)
        rows = list(rows)
    if out:
        write_table(rows, out)
    if xmp:
        write_sidecars(rows)
    if links:
        link_into(rows, links, copy=copy, searched=photos)
    return training, {Path(row.path).name: row for row in reversed(rows)}  # carried rows yield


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
