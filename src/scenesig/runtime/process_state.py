"""Process-wide settings that are changed only while one step is under way."""

import sys
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ContextDecorator, ExitStack
from functools import cache

from threadpoolctl import ThreadpoolController


class SharedSetting(ContextDecorator):
    """A context, or decorator, that any number of threads may be inside at once.

    Each one that enters makes the change, which so reaches a library that was loaded meanwhile. The
    last one out restores the setting, so that threads which overlap cannot restore each other's
    changes. Never hold one across a ``yield``: the caller's own code would run with it.
    """

    def __init__(self, change: Callable[[], AbstractContextManager[object]]) -> None:
        self._change = change
        self._lock = threading.Lock()
        self._users = 0
        self._undo = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            self._undo.enter_context(self._change())
            self._users += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._users -= 1
            if self._users == 0:
                self._undo.close()


@cache
def _thread_pools(has_scipy: bool) -> ThreadpoolController:
    """Finding them takes milliseconds, and SciPy brings a BLAS of its own."""
    return ThreadpoolController()


one_blas_thread = SharedSetting(
    lambda: _thread_pools("scipy.linalg" in sys.modules).limit(limits=1, user_api="blas")
)
"""Whatever learns or scores in the main process holds this.

Idle BLAS threads busy-wait. Where they outnumber the free cores, as in a container or beside the
workers, that multiplies the processor time.
"""
