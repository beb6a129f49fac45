"""Photos as the page's cards. A burst, or a set of copies, is one card."""

import os
from typing import Any, NamedTuple

import numpy as np

from scenesig.arrays import Integers
from scenesig.files.text import readable
from scenesig.labelling.indexer import BackgroundIndexer
from scenesig.runtime.batching import slices

Json = dict[str, Any]

_TWINS = 0.95  # the cosine of their embeddings
_MOST_TWINS = 100
_COMPARED_TOGETHER = 32


class Page(NamedTuple):
    cards: list[Json]
    end: int  # the position at which the next begins


def card_of(indexer: BackgroundIndexer, number: int, twins: list[int] | None = None) -> Json:
    name = readable(os.path.basename(indexer.paths[number]))
    return {"id": number, "name": name, "twins": twins or []}


def stacked(indexer: BackgroundIndexer, order: Integers, count: int, start: int = 0) -> Page:
    """Return so many cards from a position in a list. Each photo is on its first twin's card."""
    vectors = indexer.embeddings[order]
    cards: list[Json] = []
    for rows in slices(len(order) - start, _COMPARED_TOGETHER):
        are_alike = vectors[start:][rows] @ vectors.T > _TWINS
        for position, is_alike in enumerate(are_alike, start + rows.start):
            if len(cards) == count:
                return Page(cards, position)
            twins = np.flatnonzero(is_alike)
            if _is_first(vectors, position, twins):
                later = twins[twins > position][:_MOST_TWINS]
                cards.append(card_of(indexer, int(order[position]), order[later].tolist()))
    return Page(cards, len(order))


def _is_first(vectors: Any, position: int, twins: Integers) -> bool:
    """In a chain of frames, one whose earlier twins are all on other cards has its own."""
    return not any(
        not (vectors[:twin] @ vectors[twin] > _TWINS).any()
        and np.sum(vectors[twin + 1 : position + 1] @ vectors[twin] > _TWINS) <= _MOST_TWINS
        for twin in twins[twins < position][:1]
    )
