"""A large photo, and the previews that its file may hold."""

import struct

import numpy as np
from PIL import Image, ImageOps

from tests.images.forms import PHOTO, encode

_GRAIN = np.random.default_rng(0).normal(0, 12, (1152, 1536, 1))
LARGE = Image.fromarray((np.asarray(PHOTO.resize((1536, 1152))) + _GRAIN).clip(0, 255).astype("u1"))
PREVIEWS = {
    "true": LARGE.resize((320, 240), Image.BOX),
    "small": LARGE.resize((160, 120), Image.BOX),
    "stale": LARGE.rotate(180).resize((320, 240), Image.BOX),
    "letterboxed": ImageOps.pad(LARGE, (320, 320)),
}


def multi_picture(preview):
    main, small = encode(LARGE, "JPEG"), encode(preview, "JPEG", quality=90)
    directory = struct.pack("<4sIH", b"II*\0", 8, 1) + struct.pack("<HHIII", 0xB002, 7, 32, 26, 0)
    length = len(main) + 8 + len(directory) + 32
    entries = struct.pack("<3I4x3I4x", 0x030000, length, 0, 0x010001, len(small), length - 10)
    segment = struct.pack(">HH4s", 0xFFE2, 6 + len(directory) + 32, b"MPF\0") + directory + entries
    return main[:2] + segment + main[2:] + small
