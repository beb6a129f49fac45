"""A watchdog that ends a worker whose decoder hangs."""

import faulthandler
import math
import os
import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeVar

Item = TypeVar("Item")


def each_within(seconds: float | None, items: Iterable[Item]) -> Iterator[Item]:
    """Yield the items, and end this process if the work on one overruns.

    That works even inside a decoder that never lets Python run.
    """
    if seconds is None:
        yield from items
        return
    # Setting the timer starts a thread and waits for the last, so quick items share one setting.
    slack = seconds / 100
    renewal = -math.inf
    try:
        for item in items:
            if (now := time.monotonic()) >= renewal:
                faulthandler.dump_traceback_later(seconds + slack, file=_nowhere(), exit=True)
                renewal = now + slack
            yield item
    finally:
        faulthandler.cancel_dump_traceback_later()


@cache
def _nowhere() -> int:
    return os.open(os.devnull, os.O_WRONLY)
