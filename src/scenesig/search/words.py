"""Zero-shot scores of some phrases by SigLIP, on a budget of images that GP-UCB chooses."""

from collections.abc import Sequence

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.collection.describer import Describer
from scenesig.descriptors import Siglip, as_descriptor
from scenesig.errors import UsageError
from scenesig.learning.gp_ucb import ask_in_rounds

MATCH = -8.0
"""From this logit up, an image is taken to show a phrase."""

SEARCH_BUDGET = 400
TEACHER = "siglip:bits=8"


def parse_words(texts: Sequence[str]) -> list[tuple[str, str]]:
    """Return the name and the phrase of each ``NAME[=PHRASE]``."""
    pairs = [[part.strip() for part in text.partition("=")[::2]] for text in texts]
    if not all(name for name, _ in pairs):
        raise UsageError('words are a name, or a name and a phrase: "pets=a dog or a cat"')
    return [(name, phrase or name) for name, phrase in pairs]


def ask_about(
    phrases: Sequence[str],
    paths: list[str],
    embeddings: Floats,
    budget: int,
    describer: Describer,
    *,
    recall: bool = True,
) -> Doubles:
    """Return (images, phrases) logits; NaN for an image that it has not seen, or cannot read.

    With `recall`, what the index holds in either precision is free. Without, the answer does not
    depend on that.
    """
    describer = describer.using(as_descriptor(TEACHER))
    embedded = Siglip().embed(phrases)
    row_of = {path: row for row, path in enumerate(paths)}
    logits = np.full((len(paths), len(phrases)), np.nan)
    for known in (describer, describer.using(Siglip())) if recall else ():
        for batch in known.stored(paths):
            logits[[row_of[x.key] for x in batch.images]] = embedded.logits(batch.features)

    def ask(rows: Integers) -> Doubles:
        asked = [paths[row] for row in rows]
        answers = dict.fromkeys(asked, np.full(len(phrases), np.nan))
        for batch in describer.files(asked, "Asking SigLIP"):
            usable = batch.readable()
            keys = (image.key for image in usable.images)
            answers |= zip(keys, embedded.logits(usable.features), strict=True)
        return np.array(list(answers.values()))

    ask_in_rounds(embeddings, logits, ask, budget)
    return logits


def best_rows(logits: Doubles, count: int) -> Integers:
    """Return the rows of one phrase's highest logits."""
    seen = np.flatnonzero(np.isfinite(logits))
    return seen[np.argsort(-logits[seen], kind="stable")[:count]]
