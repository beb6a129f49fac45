"""The tags that `classify` would give by the answers so far, worked out in the background."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import closing
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.errors import ScenesigError
from scenesig.files.path_collections import PathList
from scenesig.files.paths import real_path_finder
from scenesig.images.walk import FileListing
from scenesig.labelling.indexer import BackgroundIndexer
from scenesig.labelling.knowledge import Knowledge
from scenesig.labels.results import MAY_ALSO_BE, Row
from scenesig.learning.head import can_be_learnt
from scenesig.workflows import Teaching, classify

_PAUSE_SECONDS = 1.0  # so that the page's next question is not kept waiting

Flags = NDArray[np.bool_]


class Guesses:
    """For each tag, the photos that have it and those for which it is unsure.

    `digest` is that of the `Knowledge` that gave them.
    """

    def __init__(
        self, indexer: BackgroundIndexer, digest: str = "", rows: Iterable[Row] = ()
    ) -> None:
        self.digest = digest
        self.sure = defaultdict[str, Flags](lambda: np.zeros(indexer.size, bool))
        self.unsure = defaultdict[str, Flags](lambda: np.zeros(indexer.size, bool))
        self._indexer = indexer
        self._real_path = real_path_finder()
        for row in rows:
            self.add(row)

    def add(self, row: Row) -> None:
        number = self._indexer.id_of(self._real_path(row.path)) if row.label else None
        if number is not None:
            for tag in row.tags():
                self.sure[tag][number] = True
            further = row.note.partition(MAY_ALSO_BE)[2].split(", ")
            for tag in filter(None, [row.label * (row.status == "unsure"), *further]):
                self.unsure[tag][number] = True


class Learner:
    """No view waits for it. Until it has finished, they show its last `guesses`.

    Attributes
    ----------
    failure
        Why the last attempt failed, if it did.
    """

    def __init__(self, indexer: BackgroundIndexer, teaching: Teaching, **judging: Any) -> None:
        self.indexer = indexer
        self.teaching = teaching
        self.judging = judging
        self.guesses = Guesses(indexer)
        self.failure = ""
        self._wanted: tuple[Knowledge, Sequence[str]] | None = None
        self._is_wanted = threading.Event()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stop.set()
        self._is_wanted.set()
        self._thread.join(5)

    def is_current(self, knowledge: Knowledge) -> bool:
        return self.guesses.digest == knowledge.digest

    def follow(self, knowledge: Knowledge) -> bool:
        """Learn from this, unless that has been done or begun. Tell whether it is under way."""
        indexer, teaching = self.indexer, self.teaching
        labels = [label for _, label in knowledge.decisions.to_learn()]
        if not (can_be_learnt(labels) or teaching.words or teaching.model):
            self.guesses, self._wanted, self.failure = Guesses(indexer, knowledge.digest), None, ""
        if self.is_current(knowledge) or not indexer.done:
            return False
        # While describing goes on, a few more images are no reason to start again.
        least = indexer.size if indexer.is_done else indexer.done / 2
        wanted = self._wanted
        if not wanted or wanted[0].digest != knowledge.digest or len(wanted[1]) < least:
            self._wanted, self.failure = (knowledge, indexer.files_so_far()), ""
            self._is_wanted.set()
        return not self.failure

    def _work(self) -> None:
        while self._is_wanted.wait() and not self._stop.wait(_PAUSE_SECONDS):
            self._is_wanted.clear()
            try:
                if wanted := self._wanted:
                    self._judge(*wanted)
            except Exception as error:  # also a plug-in's; the page must not wait for ever
                self.failure = str(error) if isinstance(error, ScenesigError) else repr(error)

    def _judge(self, knowledge: Knowledge, files: Sequence[str]) -> None:
        indexer = self.indexer
        guesses = Guesses(indexer)
        with indexer.new_extractor() as extractor:
            listing = FileListing(PathList(files))
            options = {"reading": indexer.reading(), "extractor": extractor, **self.judging}
            run = classify(listing, self.teaching, decisions=knowledge.decisions, **options)
            with closing(run):
                for row in run:
                    if self._is_wanted.is_set():
                        return
                    guesses.add(row)
        guesses.digest = knowledge.digest if len(files) == indexer.size else ""
        self.guesses = guesses
