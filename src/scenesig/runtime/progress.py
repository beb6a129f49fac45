"""How a long job says how far it is."""

from collections.abc import Callable
from typing import TypeAlias

Progress: TypeAlias = Callable[[str, int, int], None]  # a title, the number done, the number in all


def no_progress(title: str, done: int, total: int) -> None:
    """Show nothing."""
