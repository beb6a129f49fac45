"""Work on decoded pictures that is not stored: thumbnails, and measures for plots."""

import io
from collections.abc import Callable

from scenesig.collection.workers import Result, each_within
from scenesig.errors import UnreadableImage
from scenesig.images.formats import out_of_memory
from scenesig.images.options import Reading
from scenesig.images.picture import WORKING_SIDE, Picture
from scenesig.images.reader import decode, open_file


def apply_to_files(
    paths: list[str],
    function: Callable[[Picture], Result],
    reading: Reading,
    time_limit: float | None,
    side: int = WORKING_SIDE,
) -> list[Result | UnreadableImage]:
    """Return the function of each file's picture, or why there is no picture."""
    results: list[Result | UnreadableImage] = []
    for path in each_within(time_limit, paths):
        try:
            with open_file(path) as stream:
                picture, _ = decode(stream, reading, side)
            results.append(function(picture))
        except UnreadableImage as problem:
            results.append(problem.without_traceback())
        except MemoryError:
            results.append(out_of_memory())
    return results


def thumbnail(picture: Picture, side: int) -> bytes:
    """Return a JPEG that fits a square of this side."""
    image, buffer = picture.to_pillow(), io.BytesIO()
    image.thumbnail((side, side))
    image.save(buffer, "JPEG", quality=70 if side < 400 else 88)
    return buffer.getvalue()
