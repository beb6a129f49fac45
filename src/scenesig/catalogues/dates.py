"""When a photo was taken."""

import os
import re
from contextlib import suppress
from datetime import datetime

from PIL.ExifTags import Base as Exif

from scenesig.catalogues.embedded import read_embedded
from scenesig.errors import UnreadableImage


def date_of(path: str) -> datetime:
    """Return the camera's own time or, for want of that, when the file was last changed."""
    with suppress(UnreadableImage, ValueError, TypeError):
        stated = read_embedded(path).exif.get(Exif.DateTimeOriginal, b"")
        year, month, day, hour, minute = map(int, re.findall(rb"\d+", stated)[:5])
        return datetime(year, month, day, hour, minute)
    with suppress(OSError, ValueError, OverflowError):
        return datetime.fromtimestamp(os.stat(path).st_mtime)
    return datetime(1970, 1, 1)
