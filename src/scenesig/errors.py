"""Failures that a user can put right. Each message names the cause and the way out.

A message names a Python argument in backticks, as in `force=True`. While the command runs, that
reads as its option instead.
"""

import importlib.util
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType
from typing import Self

_wordings: list[Callable[[str], str]] = [str]


@contextmanager
def worded_by(wording: Callable[[str], str]) -> Iterator[None]:
    """Pass the text of every error through a function, in all threads."""
    _wordings.append(wording)
    try:
        yield
    finally:
        _wordings.remove(wording)


class ScenesigError(Exception):
    """Base of every error that the command line shows as one message.

    Any `details` are lines that follow it, such as one for each bad cell of a table.
    """

    details: Sequence[str] = ()

    def with_details(self, details: Sequence[str]) -> Self:
        self.details = details
        return self

    def message(self) -> str:
        return super().__str__()

    def lines(self) -> list[str]:
        """Return the message and then the details. A line break within one is part of a name."""
        return [_wordings[-1](line) for line in (self.message(), *self.details)]

    def __str__(self) -> str:
        return "\n  ".join(self.lines())


class InputError(ScenesigError, ValueError):
    """A file, folder or array cannot be used as it is."""


class UsageError(InputError):
    """Options are wrong, or do not go together."""


class OutputError(ScenesigError):
    """A result cannot be written, or would replace something that must be kept."""


class ProtectedFile(OutputError):
    """A file holds someone's work, and is replaced only by force."""

    def __init__(self, path: object, reason: str) -> None:
        super().__init__(path, reason)
        self.path = path
        self.reason = reason

    def message(self) -> str:
        way_out = "choose another name, or replace it with `force=True`"
        return f"{self.path} {self.reason}; {way_out}"


class TooManyRemovals(OutputError):
    """A run would remove so many tags or links that it may be a slip."""


class MissingWeights(ScenesigError):
    """A pretrained network's files can neither be found nor fetched."""


class FallbackRefused(MissingWeights):
    """The default descriptor lacks its network, in a job that would undo better results."""

    def __init__(self, deed: str, reason: str) -> None:
        super().__init__(deed, reason)
        self.deed = deed
        self.reason = reason

    def message(self) -> str:
        return f"this run would {self.deed} without the default descriptor's network: {self.reason}"


class UnreadableImage(InputError):
    """One image cannot be read. A run skips it, and counts such files by `reason`."""

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail

    def without_traceback(self) -> "UnreadableImage":
        """Return a copy to keep, which holds no frames and so no decoder's memory."""
        return UnreadableImage(self.reason, self.detail)

    def message(self) -> str:
        return f"{self.reason}: {self.detail}" if self.detail else self.reason


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say which extra provides it."""
    if not importlib.util.find_spec(module):
        raise ScenesigError(
            f'{purpose} needs the {extra} extra: run pip install ".[{extra}]" in scenesig\'s folder'
            ", or the same with pipx or uv tool if you installed it so"
        )
    return importlib.import_module(module)
