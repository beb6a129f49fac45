"""The process-wide settings that a decode depends on."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from PIL import Image, ImageFile

from scenesig.runtime.process_state import SharedSetting

_TALKATIVE = ("tifffile", "imagecodecs")


def _drop(record: logging.LogRecord) -> bool:
    return False


@contextmanager
def _strict_and_quiet() -> Iterator[None]:
    """Refuse truncated files, and hide warnings about metadata that we do not use."""
    was_lenient = ImageFile.LOAD_TRUNCATED_IMAGES
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        ImageFile.LOAD_TRUNCATED_IMAGES = False
        for name in _TALKATIVE:
            logging.getLogger(name).addFilter(_drop)
        try:
            yield
        finally:
            ImageFile.LOAD_TRUNCATED_IMAGES = was_lenient
            for name in _TALKATIVE:
                logging.getLogger(name).removeFilter(_drop)


@contextmanager
def _without_pixel_guard() -> Iterator[None]:
    limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = limit


strict_and_quiet = SharedSetting(_strict_and_quiet)
without_pixel_guard = SharedSetting(_without_pixel_guard)
