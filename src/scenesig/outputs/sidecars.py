"""Categories as keywords in ``photo.jpg.xmp``, with a record there of exactly what we added."""

import os
from collections.abc import Iterable
from pathlib import Path

from scenesig.atomic import replacing
from scenesig.errors import ScenesigError
from scenesig.images.walk import find_sidecars
from scenesig.outputs.changes import Change
from scenesig.outputs.keywords import LISTS, carried, embedded_keywords, keywords_in, spell
from scenesig.outputs.xmp_packet import MAX_PACKET_BYTES, Packet
from scenesig.workflows import Row
from scenesig.workflows.examples import Paths

PARENT = "Scene"

# Entries are "list=keyword". The first is our label; the second, the user's own keywords that we
# copied into a list that we started, with "list=" for the start itself.
_ADDED, _CARRIED = "scenesig:Added", "scenesig:Carried"
_CREATED = "scenesig:Created"  # if we made the file: the digest of what it held before our tags


def write_sidecars(rows: Iterable[Row], *, dry_run: bool = False) -> list[Change]:
    """Tag the `ok` rows, untag the `unsure` ones, and return what changed, or would."""
    wanted = ((x.path, x.label if x.status == "ok" else "") for x in rows if x.status != "skipped")
    return [change for photo, label in wanted if (change := _update(photo, label, dry_run))]


def remove_tags(paths: Paths, *, dry_run: bool = False) -> list[Change]:
    """Take out all that `write_sidecars` put under these folders, or beside these photos."""
    photos = (sidecar.removesuffix(".xmp") for sidecar in find_sidecars(paths))
    return [change for photo in photos if (change := _update(photo, "", dry_run))]


def _update(photo: str, label: str, dry_run: bool) -> Change | None:
    path = Path(f"{photo}.xmp")
    try:
        before = _read(path)
        packet = None if before is None else Packet(before)
        if not label and not (packet and any(map(packet.items, (_ADDED, _CARRIED, _CREATED)))):
            return None
        digest = packet and packet.content_digest()
        packet = _untagged(packet) if packet else None
        if label:
            packet = _tagged(packet, photo, label)
        if digest == (packet and packet.content_digest()):
            return None
        if before is not None and not (path.stat().st_mode & 0o200 and os.access(path, os.W_OK)):
            raise ValueError("it is read-only")
        if not dry_run:
            _write(path, before, packet)
    except (ValueError, OSError, ScenesigError) as error:
        return Change("skip", str(path), f"left as it is: {error}")
    if packet is None:
        return Change("remove", str(path), "it held only our tags")
    return Change("add" if before is None else "update", str(path), label or "our tags taken out")


def _untagged(packet: Packet) -> Packet | None:
    """Return the packet without our part, or nothing if we made it and nobody has added to it."""
    for name in LISTS:
        added, copied = (
            [
                entry.partition("=")[2]
                for entry in packet.items(record)
                if entry.startswith(f"{name}=")
            ]
            for record in (_ADDED, _CARRIED)
        )
        for entry in added:
            packet.remove(name, entry)
        # Once the user has changed a list that we started, it is theirs.
        if copied and sorted(packet.items(name)) == sorted(filter(None, copied)):
            packet.delete(name)
    created = packet.items(_CREATED)
    for record in (_ADDED, _CARRIED, _CREATED):
        packet.delete(record)
    return None if created == [packet.content_digest()] else packet


def _tagged(packet: Packet | None, photo: str, label: str) -> Packet:
    # Catalogues that find photo.jpg.xmp stop looking for photo.xmp, so we start from its content.
    other = _lightroom_sidecar(photo)
    created = packet is None
    packet = packet or other or Packet()
    if created:
        packet.add(_CREATED, [packet.content_digest()])
    if new_lists := [name for name in LISTS if not packet.items(name)]:
        keywords = keywords_in(packet) + keywords_in(other or Packet()) + embedded_keywords(photo)
        for name in new_lists:
            entries = carried(keywords, name)
            packet.add(name, entries)
            packet.add(_CARRIED, [f"{name}={entry}" for entry in ["", *entries]])
    for name in LISTS:
        if (entry := spell((PARENT, label), name)) not in packet.items(name):
            packet.add(name, [entry])
            packet.add(_ADDED, [f"{name}={entry}"])
    return packet


def _lightroom_sidecar(photo: str) -> Packet | None:
    candidates = [Path(photo).with_suffix(ending) for ending in (".xmp", ".XMP")]
    try:
        data = next(
            filter(None, (_read(x) for x in candidates if x.name != f"{Path(photo).name}.xmp")),
            None,
        )
        return Packet(data) if data else None
    except ValueError:  # no catalogue can read it either
        return None


def _read(path: Path) -> bytes | None:
    if not os.path.lexists(path):
        return None
    if not path.is_file() or path.stat().st_size > MAX_PACKET_BYTES:
        raise ValueError(f"it is not an ordinary file of at most {MAX_PACKET_BYTES >> 20} MB")
    return path.read_bytes()


def _write(path: Path, before: bytes | None, packet: Packet | None) -> None:
    if packet is None:
        path.unlink()
        return
    with replacing(path) as temporary:
        temporary.write_bytes(packet.to_bytes())
        if _read(path) != before:
            raise ValueError("another program changed it meanwhile")
