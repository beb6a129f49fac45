"""SIGINT, SIGTERM and SIGHUP: all clean up, and none prints a traceback."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_INTERRUPTED = 130
_RETRY_SECONDS = 0.25
_SIGNALS = [getattr(signal, x) for x in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, x)]

_accepted = threading.Event()


@contextmanager
def quiet_on_interrupt() -> Iterator[None]:
    """Run a whole program, which exits with 130 if it is interrupted."""
    received: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        if not received:
            received.append(number)
            _thread.start_new_thread(_insist, (signal.Signals(number),))
        elif sys.exception() is not None:
            return  # it is cleaning up already
        raise KeyboardInterrupt

    def report_unraisable(event: Any) -> None:
        if not received:
            sys.__unraisablehook__(event)

    sys.unraisablehook = report_unraisable
    handled = [x for x in _SIGNALS if signal.getsignal(x) != signal.SIG_IGN]  # respect nohup
    try:
        try:
            for number in handled:
                signal.signal(number, interrupt)
            yield
        finally:
            accept_interrupt()
            for number in handled:  # only the interpreter's own shutdown is left
                signal.signal(number, lambda number, frame: None)
    except (KeyboardInterrupt, Exception):
        if not received:  # a library may have turned the interrupt into any other error
            raise
        sys.exit(_INTERRUPTED)


def accept_interrupt() -> None:
    """Mark the interrupt as handled, so that it is not raised again."""
    _accepted.set()


def _insist(number: signal.Signals) -> None:
    """An interrupt is lost if it lands in a finaliser or a callback from C, so repeat it."""
    while not _accepted.wait(_RETRY_SECONDS):
        _thread.interrupt_main(number)


@contextmanager
def interrupts_deferred() -> Iterator[None]:
    """Finish a step that must not be cut short, such as starting a process, before stopping.

    A process that is started meanwhile inherits a blocked Ctrl-C, so it cannot be caught half
    started. That alone is not enough for us: any other thread can still receive the signal.
    """
    pending: list[int] = []
    try:
        with ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in _SIGNALS:
                    if callable(handler := signal.getsignal(number)):
                        stack.callback(signal.signal, number, handler)
                        signal.signal(number, lambda number, frame: pending.append(number))
            if hasattr(signal, "pthread_sigmask"):
                mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
                stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
            yield
    finally:
        if pending:
            signal.raise_signal(pending[0])
