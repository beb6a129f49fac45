"""Reading a photo's sidecar."""

from pathlib import Path

from scenesig.catalogues.xmp_packet import Packet


def sidecar(photo):
    return Path(f"{photo}.xmp")


def lists(photo):
    packet = Packet(sidecar(photo).read_bytes())
    return [packet.items(x) for x in ("dc:subject", "lr:hierarchicalSubject", "digiKam:TagsList")]


def field(photo, name):
    return ", ".join(Packet(sidecar(photo).read_bytes()).items(name))
