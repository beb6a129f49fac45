"""The labelling page, with the true labels as its user. The figures are in docs/labelling.md."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product
from pathlib import Path

import numpy as np

from benchmarks.accuracy import answers, fit
from benchmarks.common import described, in_parallel, print_table, run_sections
from benchmarks.tasks import TAUGHT, Task, images_of
from scenesig.collection.database import default_index_path
from scenesig.descriptors.spec import DEFAULT_SPEC
from scenesig.labelling import LabellingPage
from scenesig.labelling.audit import LAST_LABELS
from scenesig.labelling.session import SETTLED_SHARE, LabellingSession
from scenesig.learning.head import NONE

ANSWERS = 200
MEASURING_ANSWERS = 60
RUNS = 6


class User:
    """Answers truly for whatever the page shows."""

    def __init__(self, session: LabellingSession, truth: dict[str, str]) -> None:
        self.session = session
        self.truth = truth

    def labels(self) -> dict[str, str]:
        return self.session.store.current().by_path

    def answer(self, view: dict, most: int) -> None:
        shown = [x["id"] for group in view["groups"] for x in group["images"]]
        chosen = np.random.default_rng(0).permutation(shown)[:most]
        paths = [self.session.indexer.paths[number] for number in chosen]
        self.session.note_answers(paths)
        self.session.store.assign({path: self.truth[path] for path in paths})

    def label_until(self, count: int) -> None:
        while (room := count - len(self.labels())) > 0:
            self.answer(self.session.suggestions(), room)

    def precision_and_recall(self) -> tuple[float, float]:
        """Of the unlabelled images."""
        labels = self.labels()
        while not (judgement := self.session.learner.judgement(labels)).is_finished:
            time.sleep(0.05)
        others = {path: x for path, x in judgement.verdicts.items() if path not in labels}
        right = [tag == self.truth[path] for path, x in others.items() for tag in x.tags()]
        taught = sum(self.truth[path] != NONE for path in others)
        return 100 * sum(right) / max(1, len(right)), 100 * sum(right) / taught


@contextmanager
def user_of(truth: dict[str, str], seed: int, **options) -> Iterator[User]:
    truth = {str(Path(path).resolve()): label for path, label in truth.items()}
    shuffled = np.random.default_rng(seed).permutation(list(truth)).tolist()  # another opening
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "labels.csv")
        with LabellingPage(
            shuffled, table, DEFAULT_SPEC, index=default_index_path(), **options
        ) as page:
            while not page.session.indexer.is_done:
                time.sleep(0.05)
            yield User(page.session, truth)


def archive_truth(seed: int) -> dict[str, str]:
    pool = images_of(Task("archive", TAUGHT), np.random.default_rng(seed), seed >= 1000)
    return {x: y if y in TAUGHT else NONE for x, y in zip(pool.paths, pool.labels, strict=True)}


def from_nothing(seed: int) -> list[float]:
    with user_of(archive_truth(seed), seed) as user:
        user.label_until(ANSWERS - MEASURING_ANSWERS)
        measured = user.precision_and_recall()
        user.answer(user.session.measure(), MEASURING_ANSWERS)
        interval = user.session.state()["measured"]["overall"]
        low, high = 100 * interval["low"], 100 * interval["high"]
        user.label_until(ANSWERS)
        final = user.precision_and_recall()
    return [*measured, *final, high - low, low <= measured[0] <= high, low <= final[0] <= high]


def archive(seeds: range = range(RUNS)) -> None:
    """From no labels: 140 answers to suggestions and then 60 in Measure, in per cent."""
    for name in ("everyday", "scene8"):
        described(name, DEFAULT_SPEC)
    runs = np.array(in_parallel(from_nothing, product(seeds)))
    titles = [f"{x} after {n} answers" for n in (140, ANSWERS) for x in ("Precision", "Recall")]
    figures = (function(runs, axis=0).tolist() for function in (np.mean, np.min))
    print_table(["", "Mean", "Lowest"], zip([*titles, "Interval's width"], *figures, strict=False))
    measured, final = runs[:, -2:].sum(axis=0).astype(int)
    print(f"Of {len(runs)} intervals, {measured} cover the measured model and {final} the last.")


def learning_curve(seed: int) -> list[list[float]]:
    """Return the share of tags changed and the F1 score, after each two batches."""
    points = []
    with user_of(archive_truth(seed), seed) as user:
        for count in range(88, 425, LAST_LABELS):
            user.label_until(count)
            precision, recall = user.precision_and_recall()
            user.session.measure()
            changed = user.session.state()["measured"]["changed"]
            points.append([changed, 2 * precision * recall / (precision + recall)])
    return points


def advice(seeds: range = range(6)) -> None:
    """What 96 more labels gain after each piece of advice, in points of F1 on the archive."""
    curves = np.array(in_parallel(learning_curve, product(seeds)), float)
    is_settled = curves[:, :-2, 0] < SETTLED_SHARE
    gains = curves[:, 2:, 1] - curves[:, :-2, 1]
    cases = {"More labels still help": ~is_settled, "They no longer help much": is_settled}
    rows = [[text, int(x.sum()), float(gains[x].mean())] for text, x in cases.items()]
    print_table(["The page said", "Times", "Mean gain"], rows)


def against_random(seed: int) -> list[float]:
    images = described("scene15", DEFAULT_SPEC)
    examples = images.training_set()
    paths = [str(Path(image.key).resolve()) for image in images.batch.images]
    with user_of(dict(zip(paths, images.labels, strict=True)), seed, exhaustive=True) as user:
        user.label_until(300)
        suggested = np.flatnonzero(np.isin(paths, list(user.labels())))
    random = np.random.default_rng(seed).permutation(len(paths))[:300]
    # Labelling hard images also takes them out of the rest; a shared test set leaves that out.
    test = examples.subset(np.setdiff1d(np.arange(len(paths)), [*suggested, *random]))
    heads = (fit(examples.subset(rows)) for rows in (suggested, random))
    return [100 * np.mean(answers(x, test.features)[0] == test.categories) for x in heads]


def suggestions() -> None:
    """Accuracy from 300 labels on Scene-15, on the images that neither labelled, for 5 seeds."""
    described("scene15", DEFAULT_SPEC)
    runs = np.array(in_parallel(against_random, product(range(5))))
    figures = runs.mean(axis=0).tolist(), runs.std(axis=0, ddof=1).tolist()
    print_table(
        ["Labels", "Mean", "Deviation"], zip(["Suggested", "Random"], *figures, strict=True)
    )


def planted(seed: int) -> list[int]:
    images = described("scene15", DEFAULT_SPEC)
    rng = np.random.default_rng(seed)
    paths = [str(Path(image.key).resolve()) for image in images.batch.images]
    labels = {paths[row]: images.labels[row] for row in rng.permutation(len(paths))[:300]}
    wrong = list(labels)[:4]
    for path in wrong:
        labels[path] = str(rng.choice([x for x in images.categories if x != labels[path]]))
    with user_of(labels, seed) as user:
        user.session.store.assign(labels)
        (group,) = user.session.suspects()["groups"]
        shown = [user.session.indexer.paths[image["id"]] for image in group["images"]]
    return [len(set(wrong) & set(shown[:count])) for count in (10, len(shown))]


def check() -> None:
    """Four wrong labels among 300 of Scene-15, ten times."""
    described("scene15", DEFAULT_SPEC)
    first, page = np.sum(in_parallel(planted, product(range(10))), axis=0)
    print(f"Of 40, Check shows {first} among its first ten, and {page} on its first page.")


if __name__ == "__main__":
    run_sections(archive, advice, suggestions, check)
