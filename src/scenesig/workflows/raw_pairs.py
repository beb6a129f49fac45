"""A RAW and the JPEG that the camera saved with it are one photo, with one set of tags."""

import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping, Sequence

from scenesig.images.formats import is_named_raw
from scenesig.labels.overlay import Guess
from scenesig.learning.verdicts import Verdict

_CAMERA_ENDINGS = (".jpg", ".jpeg", ".heic", ".heif", ".hif")


def raw_partners(files: Sequence[str]) -> dict[str, str]:
    """Return the other file of each RAW and JPEG whose paths differ only in their endings."""
    raws = defaultdict(list)
    for path in filter(is_named_raw, files):
        raws[os.path.splitext(path)[0]].append(path)
    partners: dict[str, str] = {}
    for path in files if raws else ():
        stem, ending = os.path.splitext(path)
        for raw in raws.pop(stem, ()) if ending.lower() in _CAMERA_ENDINGS else ():
            partners |= {raw: path, path: raw}
    return partners


def shared_with_raws(guesses: Iterable[Guess], partners: Mapping[str, str]) -> Iterator[Guess]:
    """Yield the guesses in their order, with each RAW's verdict replaced by its JPEG's."""
    waiting = deque[Guess]()
    jpeg_of = {path: partner for path, partner in partners.items() if is_named_raw(path)}
    of_jpegs: dict[str, tuple[Verdict | None, str]] = {}

    def is_ready(guess: Guess) -> bool:
        return guess.image.key not in jpeg_of or jpeg_of[guess.image.key] in of_jpegs

    def shared(guess: Guess) -> Guess:
        verdict, title = of_jpegs.get(jpeg_of.get(guess.image.key, ""), (None, ""))
        return Guess(guess.image, verdict, title) if guess.verdict and verdict else guess

    for guess in guesses:
        waiting.append(guess)
        if guess.image.key in partners and guess.image.key not in jpeg_of:
            of_jpegs[guess.image.key] = guess.verdict, guess.title
        while waiting and is_ready(waiting[0]):
            yield shared(waiting.popleft())
    yield from map(shared, waiting)
