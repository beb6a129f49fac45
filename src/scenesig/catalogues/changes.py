"""What was done, or would be done, to a file beside the user's own."""

from typing import Literal, NamedTuple


class Change(NamedTuple):
    """`keep` is a file left in place to be safe, and `skip` one that could not be dealt with."""

    action: Literal["add", "update", "remove", "keep", "skip"]
    path: str
    note: str
