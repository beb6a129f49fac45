"""Finding photos: by theme, likeness and words, and by tag, date and folder."""

import os
import threading
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import PurePath

import numpy as np

from scenesig.arrays import Integers
from scenesig.errors import InputError, ScenesigError
from scenesig.files.text import readable
from scenesig.labelling.cards import Json
from scenesig.labelling.indexer import BackgroundIndexer
from scenesig.labelling.learner import Flags
from scenesig.search.embedding import nearest
from scenesig.search.theme_names import suggest_names
from scenesig.search.themes import find_clusters
from scenesig.search.words import MATCH, ask_about, best_rows

_SEEN_FOR_WORDS = 150  # which takes some seconds
_MOST_MATCHES = 96
_COVER = 4


class Browser:
    """Every method returns photos by their numbers."""

    def __init__(self, indexer: BackgroundIndexer) -> None:
        self._indexer = indexer
        self._themes: list[Integers] = []
        self._names: dict[int, str] = {}  # by a theme's most typical photo
        self._clustered = 0
        self._by_first: dict[int, Integers] = {}
        self._busy = threading.Lock()
        self._is_stopping = False
        self.matching = lru_cache(maxsize=64)(self._match)

    def close(self) -> None:
        """Wait for the background, as Python aborts if it exits while a network runs."""
        self._is_stopping = True
        with self._busy:
            pass

    def themes(self) -> list[Json] | None:
        """Return them as far as they are known; they are found in the background."""
        ready = int(self._indexer.is_ready.sum())
        is_outgrown = ready > (1 if self._indexer.is_done else 3) * self._clustered
        if is_outgrown and not self._is_stopping and self._busy.acquire(blocking=False):
            threading.Thread(target=self._find_themes, daemon=True).start()
        return [
            {
                "id": int(x[0]),
                "name": self._names.get(x[0], ""),
                "size": len(x),
                "cover": x[:_COVER].tolist(),
            }
            for x in self._themes
        ] or None

    def theme(self, first: int) -> Integers:
        """Return the theme that begins with this photo, even if they have been found anew since."""
        if first not in self._by_first:
            raise InputError("there is no such theme")
        return self._by_first[first]

    def like(self, number: int, count: int) -> Integers:
        indexer = self._indexer
        if not indexer.is_ready[number]:
            raise InputError("this photo is not among those described so far")
        ready = np.flatnonzero(indexer.is_ready)
        rows = ready[nearest(indexer.embeddings[ready], indexer.embeddings[number], count)[0]]
        return np.concatenate([[number], rows[rows != number]])

    def months(self) -> list[str]:
        dates = self._indexer.dates[self._indexer.is_ready]
        return [str(month) for month in np.unique(dates.astype("datetime64[M]"))[::-1]]

    def folder_names(self) -> list[str]:
        """Return every folder by its path from the one that holds them all."""
        top, *others = self._folders[0]
        return [
            readable(top.name or str(top)),
            *(readable(str(x.relative_to(top))) for x in others),
        ]

    def folder_of(self, number: int) -> int:
        return int(self._folders[1][number])

    def is_in(self, period: str, folder: int) -> Flags:
        """Tell which photos are of a year or a month, if one is given, and under a folder."""
        folders, of_photos = self._folders
        if not 0 <= folder < len(folders):
            raise InputError("there is no such folder")
        parts = folders[folder].parts
        is_inside = np.array([x.parts[: len(parts)] == parts for x in folders])
        is_chosen: Flags = self._indexer.is_ready & is_inside[of_photos]
        if period:
            try:
                start = np.datetime64(period)
            except ValueError as error:
                raise InputError(f"{period} is no year or month") from error
            is_chosen &= self._indexer.dates.astype(start.dtype) == start
        return is_chosen

    def latest_first(self, is_chosen: Flags) -> Integers:
        rows = np.flatnonzero(is_chosen)
        order: Integers = rows[np.argsort(-self._indexer.dates[rows].astype(int), kind="stable")]
        return order

    @cached_property
    def _folders(self) -> tuple[list[PurePath], Integers]:
        """All the folders from the top one down, and the position of each photo's own."""
        own = list(map(os.path.dirname, self._indexer.paths))
        leaves = {folder: PurePath(folder) for folder in set(own)}
        top = PurePath(os.path.commonpath(list(leaves)))
        above = {y for x in leaves.values() for y in [x, *x.parents] if y.is_relative_to(top)}
        folders = sorted(above, key=lambda folder: [part.casefold() for part in folder.parts])
        positions = {folder: at for at, folder in enumerate(folders)}
        of_leaves = {name: positions[folder] for name, folder in leaves.items()}
        return folders, np.array([of_leaves[folder] for folder in own])

    def _match(self, phrase: str) -> tuple[Integers, int]:
        """Return SigLIP's best, and how many of them match."""
        indexer = self._indexer
        if not (phrase.strip() and indexer.is_ready.any()):
            raise InputError("type some words, once the first photos have been described")
        ready = np.flatnonzero(indexer.is_ready)
        paths = [indexer.paths[number] for number in ready.tolist()]
        with indexer.describing() as describer:
            asked = [phrase], paths, indexer.embeddings[ready], _SEEN_FOR_WORDS, describer
            logits = ask_about(*asked)[:, 0]
        best = best_rows(logits, _MOST_MATCHES)
        return ready[best], int(np.sum(logits[best] >= MATCH))

    def _find_themes(self) -> None:
        indexer = self._indexer
        try:
            ready = np.flatnonzero(indexer.is_ready)
            themes = [ready[x.rows] for x in find_clusters(indexer.embeddings[ready])]
            self._by_first |= {int(rows[0]): rows for rows in themes}
            self._themes, self._clustered = themes, len(ready)
            if len(ready) == indexer.is_ready.sum() and indexer.is_done:
                with suppress(ScenesigError):  # they need no names
                    self._name(themes)
        finally:
            self._busy.release()

    def _name(self, themes: list[Integers]) -> None:
        typical = [[self._indexer.paths[x] for x in rows[:_COVER]] for rows in themes]
        with self._indexer.describing() as describer:
            for rows, name in zip(themes, suggest_names(typical, describer), strict=True):
                if self._is_stopping:
                    return
                self._names[int(rows[0])] = name
