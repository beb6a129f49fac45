"""Telling a tag that a person removed in darktable from one that darktable never read.

darktable writes a sidecar's keywords from its own library. If it held the photo before we made the
sidecar, and has not been told to read that, it drops our tag unasked.
"""

from scenesig.catalogues.xmp_packet import Packet

_YEAR_1_TO_1970 = 62_135_596_800  # seconds


def import_time(packet: Packet) -> float | None:
    """Return when darktable imported the photo, if it has written this sidecar."""
    for text in packet.items("darktable:import_timestamp"):
        if text.strip().isdecimal():
            value = int(text)
            # Since version 4.0 it counts microseconds from the year 1.
            return value / 1e6 - _YEAR_1_TO_1970 if value > _YEAR_1_TO_1970 else value
    return 0 if packet.items("darktable:xmp_version") else None
