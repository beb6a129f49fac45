"""The models that the labels give, and their verdicts on the collection."""

import threading
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from functools import lru_cache, partial

import numpy as np

from scenesig.errors import InputError, ScenesigError
from scenesig.files.path_collections import PathList
from scenesig.images.resolution import ground_resolution
from scenesig.images.walk import FileListing
from scenesig.labelling.indexer import BackgroundIndexer
from scenesig.learning.head import can_be_learnt, is_none
from scenesig.learning.splits import even_sample
from scenesig.learning.verdicts import Verdict
from scenesig.model.examples import Examples
from scenesig.model.hints import with_sideways
from scenesig.model.training import fit_training
from scenesig.model.unlabelled import draw_sample
from scenesig.workflows import Training, classify

_MOST_FOR_GUESSES = 200
_LEAST_TO_BROWSE = 5000
_TOO_FEW = "first label at least two images of one category"

ByPath = dict[str, str]
Verdicts = Generator[tuple[str, Verdict], None, None]


class Judgement:
    """One model's verdicts on the images that had been described, made in a thread of its own."""

    def __init__(
        self,
        labels: ByPath,
        files: list[str],
        judge: Callable[[], Verdicts],
        after: "Judgement | None",
    ) -> None:
        self.labels = labels
        self.files = files
        self.verdicts: dict[str, Verdict] = {}
        self.is_finished = False
        self.failure = ""
        self._is_cancelled = False
        self._thread = threading.Thread(target=self._work, args=(judge, after), daemon=True)
        self._thread.start()

    @property
    def can_be_browsed(self) -> bool:
        return self.is_finished or len(self.verdicts) >= _LEAST_TO_BROWSE

    def cancel(self, seconds_to_wait: float | None = 0) -> None:
        self._is_cancelled = True
        self._thread.join(seconds_to_wait)

    def _work(
        self,
        judge: Callable[[], Verdicts],
        after: "Judgement | None",
    ) -> None:
        try:
            if after:
                after.cancel(None)
            if self._is_cancelled:
                return
            with closing(judge()) as verdicts:
                for path, verdict in verdicts:
                    if self._is_cancelled:
                        return
                    self.verdicts[path] = verdict
            self.is_finished = True
        except ScenesigError as error:
            self.failure = str(error)
        except Exception as error:  # such as a plug-in's; the page must not wait for ever
            self.failure = repr(error)
            raise


class Learner:
    """Learns as `classify` does, so that the page shows what that command would write."""

    def __init__(self, indexer: BackgroundIndexer, classifier: str, exhaustive: bool) -> None:
        self.indexer = indexer
        self.exhaustive = exhaustive
        self.classifier = classifier
        self._fit = lru_cache(maxsize=2)(self._fit_anew)
        self._lock = threading.Lock()
        self._latest: Judgement | None = None

    def settings(self) -> str:
        """Return all that decides its tags, besides the labels."""
        indexer = self.indexer
        parts = indexer.descriptor.spec(), indexer.size
        return repr([*parts, self.classifier, self.exhaustive])

    def close(self) -> None:
        if self._latest:
            self._latest.cancel(5)

    def training(self, labels: ByPath) -> Training | None:
        """Learn the categories that have two images, if there is one such."""
        return self._fit(tuple(sorted(labels.items())))

    def required_training(self, labels: ByPath) -> Training:
        if training := self.training(labels):
            return training
        raise InputError(_TOO_FEW)

    def quick_training(self, labels: ByPath) -> Training | None:
        """Learn from few enough of the labels that nobody has to wait."""
        if len(labels) <= _MOST_FOR_GUESSES:
            return self.training(labels)
        pairs = sorted(labels.items())
        names, numbers = np.unique([label for _, label in pairs], return_inverse=True)
        rows = even_sample(numbers, max(_MOST_FOR_GUESSES, 2 * len(names)))
        return self.training(dict(pairs[row] for row in rows))

    def _verdicts(self, labels: ByPath, files: list[str]) -> Verdicts:
        training = self.required_training(labels)
        with self.indexer.new_extractor() as extractor:
            examples = with_sideways(training.examples, extractor)
            training = fit_training(examples, self.classifier)
            listing = FileListing(PathList(files))
            run = classify(listing, training, exhaustive=self.exhaustive, extractor=extractor)
            yield from run.verdicts()

    def judgement(self, labels: ByPath) -> Judgement:
        """Return the judgement by these labels, which may have only just begun.

        Raises
        ------
        ScenesigError : once, if it has failed.
        """
        if not can_be_learnt(labels.values()):
            raise InputError(_TOO_FEW)
        with self._lock:
            latest = self._latest
            if latest and latest.failure:
                self._latest = None
                raise ScenesigError(latest.failure)
            files = self.indexer.files_so_far()
            # While describing goes on, a few more images are no reason to start again.
            least = len(files) if self.indexer.is_done else len(files) / 2
            if latest is None or latest.labels != labels or len(latest.files) < least:
                judge = partial(self._verdicts, labels, files)
                latest = self._latest = Judgement(labels, files, judge, after=latest)
            return latest

    def last_judgement(self) -> Judgement | None:
        """Return the last that was asked for, whatever has been labelled since."""
        latest = self._latest
        return None if latest is None or latest.failure else latest

    def share_changed(self, judgement: Judgement, last: int) -> float | None:
        """Return the share of the tags on unlabelled images that the last labels have changed."""
        earlier = _without_last(judgement.labels, last)
        if not self.training(earlier):
            return None
        pairs = [
            (_tag(verdict), _tag(judgement.verdicts.get(path)))
            for path, verdict in self._verdicts(earlier, draw_sample(judgement.files))
            if path not in judgement.labels
        ]
        tagged = [pair for pair in pairs if any(pair)]
        return sum(old != new for old, new in tagged) / len(tagged) if tagged else None

    def _fit_anew(self, pairs: tuple[tuple[str, str], ...]) -> Training | None:
        labels = dict(pairs)
        batch = self.indexer.described(labels)
        names = [labels[image.key] for image in batch.images]
        if not can_be_learnt(names):
            return None
        counts = Counter(names)
        resolution = ground_resolution([image.key for image in batch.images])
        examples = Examples(
            batch, names, self.indexer.descriptor, self.indexer.reading(), resolution
        )
        usable = examples.where([counts[name] > 1 or is_none(name) for name in names])
        return fit_training(usable, self.classifier)


def _without_last(labels: ByPath, count: int) -> ByPath:
    """Each category keeps half, since a table may be sorted by category rather than by time."""
    spare = {name: size // 2 for name, size in Counter(labels.values()).items()}
    earlier = dict(labels)
    for path, name in reversed(labels.items()):
        if spare[name] and len(labels) - len(earlier) < count:
            spare[name] -= 1
            del earlier[path]
    return earlier


def _tag(verdict: Verdict | None) -> str:
    return verdict.label if verdict and verdict.status == "ok" else ""
