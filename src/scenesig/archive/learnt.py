"""What an archive's model was learnt from, and so when it must learn again."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from scenesig.archive.settings import Settings
from scenesig.errors import InputError
from scenesig.labels.decisions import Decision

_GROWTH = 1.5
_OF_LEARNING = """words descriptor classifier refine budget bands value_range exhaustive single
min_confidence""".split()


@dataclass(frozen=True)
class Learnt:
    """The texts but `group` are digests.

    Attributes
    ----------
    given_model
        That of the file that the settings name, if any.
    photos
        How many the archive had.
    is_provisional
        Whether those were too few to learn what is in no category.
    """

    settings: str = ""
    decisions: str = ""
    given_model: str = ""
    model: str = ""
    group: str = ""
    categories: list[str] = field(default_factory=list)
    photos: int = 0
    is_provisional: bool = True

    def is_outgrown(self, photos: int) -> bool:
        return photos > self.photos if self.is_provisional else photos >= _GROWTH * self.photos

    def spelt(self) -> bytes:
        return json.dumps(asdict(self), indent=1).encode()


def parse_learnt(content: bytes | None, path: Path) -> Learnt:
    if content is None:
        return Learnt()
    try:
        learnt = Learnt(**json.loads(content))
        if list(map(type, vars(learnt).values())) != list(map(type, vars(Learnt()).values())):
            raise ValueError("a value is of the wrong kind")
    except (ValueError, TypeError) as error:
        raise InputError(
            f"{path}, line {getattr(error, 'lineno', 1)}: it is damaged ({error}). Delete it, and "
            "the model is learnt again"
        ) from error
    return learnt


def settings_digest(settings: Settings) -> str:
    return _digest(sorted((x, y) for x, y in settings.chosen().items() if x in _OF_LEARNING))


def decisions_digest(decisions: Iterable[Decision]) -> str:
    """It depends neither on where a picture is, nor on where its answer was given."""
    return _digest(sorted({(x.picture(), *x.answer(), x.teaches) for x in decisions}))


def _digest(values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()
