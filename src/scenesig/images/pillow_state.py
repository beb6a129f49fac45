"""Two process-wide settings that a decode depends on, held only while one is under way."""

import threading
import warnings
from contextlib import ExitStack

from PIL import ImageFile


class _StrictAndQuiet:
    """Refuses truncated files, and hides warnings about metadata that we do not use.

    The first thread in changes the settings and the last one out restores them, so that threads
    which overlap cannot restore each other's changes.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._undo = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._users += 1
            if self._users == 1:
                self._undo.enter_context(warnings.catch_warnings())
                warnings.filterwarnings("ignore", module="PIL")
                if ImageFile.LOAD_TRUNCATED_IMAGES:
                    ImageFile.LOAD_TRUNCATED_IMAGES = False
                    self._undo.callback(setattr, ImageFile, "LOAD_TRUNCATED_IMAGES", True)

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._undo.close()


strict_and_quiet = _StrictAndQuiet()
