"""Tags in collections where images may be in no category. The figures are in docs/accuracy.md."""

import logging
import time
import tracemalloc
from collections.abc import Sequence
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.common import (
    described,
    in_parallel,
    print_table,
    run_sections,
    side_by_side,
)
from benchmarks.tasks import FIRST_DESIGN_SEED, TAUGHT, Task, draw
from scenesig.learning.head import NONE
from scenesig.learning.positive_unlabelled import SAMPLE_SIZE
from scenesig.learning.tagging import Tagging
from scenesig.learning.verdicts import Scope, judge

DRAWS = 10


def measure(task: Task, seed: int) -> list[float]:
    head, features, truth, singled_out = draw(task, seed)
    verdicts = judge(head.fit_unlabelled(features[:SAMPLE_SIZE]), features, Scope.COLLECTION)
    tagged = np.mean([x.status == "ok" and x.label == singled_out for x in verdicts])
    taught = [name for name in head.categories if name != NONE]
    return [*Tagging.of(verdicts, truth, taught), tagged, any(x.status == "ok" for x in verdicts)]


def print_tasks(tasks: dict[str, Task], draws: int = DRAWS) -> None:
    for task in tasks.values():  # here, so that the workers find all features in the index
        for name in ["everyday", "scene8"] if task.data == "archive" else [task.data]:
            described(name, task.descriptor().spec())
    rows = []
    for title, task in tasks.items():
        results = 100 * np.array(in_parallel(measure, product([task], range(draws))))
        precision = results[results[:, -1] > 0, 0]  # a draw with no ok row has none
        cells = [
            f"{x.mean():.1f} ({x.min():.0f})" if len(x) else "" for x in (precision, results[:, 1])
        ]
        absent = results[:, 4].mean() if task.holds == "all but one" else ""
        rows.append([title, *cells, *results[:, 2:4].mean(axis=0).tolist(), absent])
    header = ["Precision (lowest)", "Recall (lowest)", "Taught, but `none`", "Calibration error"]
    print_table(["", *header, "Rows tagged with the absent category"], rows)


MAIN = {
    "The archive": Task("archive", TAUGHT),
    "Coast alone in it": Task("archive", ("coast",)),
    "Scene-15, 5 taught": Task("scene15", 5),
    "UC Merced, 7 taught": Task("ucmerced", 7),
}
HARD = {
    "Scene-15, all taught": Task("scene15", 15),
    "8 scenes, all taught": Task("scene8", 8),
    "UC Merced, all taught": Task("ucmerced", 21),
    "All of one category, which alone is taught": Task("scene8", 1, holds="one"),
    "All of one category, of 5 taught": Task("scene15", 5, holds="one"),
    "The archive without a taught category": Task("archive", TAUGHT, holds="all but one"),
    "UC Merced without a taught category": Task("ucmerced", 7, holds="all but one"),
    "Grey examples, the archive": Task("archive", TAUGHT, is_grey=True),
    "Grey examples, 3 of the 8 scenes": Task("scene8", 3, is_grey=True),
    "Pets alone in the archive": Task("archive", ("pets",)),
    "Birds, reptiles and street in it": Task("archive", ("birds", "reptiles", "street")),
    "One class of Scene-15": Task("scene15", 1),
    "The archive with 15% of its taught images": Task("archive", TAUGHT, kept=0.15),
    "The archive with 5 examples a category": Task("archive", TAUGHT, examples=5),
    "The archive with 20 examples of none": Task("archive", TAUGHT, of_none=20),
    "300 images of the archive": Task("archive", TAUGHT, size=300),
    "100 images of it": Task("archive", TAUGHT, size=100),
    "40 images of it, too few to learn from": Task("archive", TAUGHT, size=40),
}
WEIGHT_FREE = {title: task._replace(spec="scene") for title, task in MAIN.items()}


def default() -> None:
    """Per cent, over 10 draws of 20 examples a category."""
    print_tasks(MAIN)


def hard() -> None:
    """The same for other kinds of collection."""
    print_tasks(HARD)


def weight_free() -> None:
    """With `scene` alone; and each category's recall in the archive."""
    print_tasks(WEIGHT_FREE)
    recalls = in_parallel(recall_by_category, product([WEIGHT_FREE["The archive"]], range(DRAWS)))
    print_table(TAUGHT, [(100 * np.mean(recalls, axis=0)).tolist()])


def recall_by_category(task: Task, seed: int) -> list[float]:
    head, features, truth, _ = draw(task, seed)
    verdicts = judge(head.fit_unlabelled(features), features, Scope.COLLECTION)
    return [Tagging.of(verdicts, truth, [name]).recall for name in head.categories]


def evidence(task: Task, seed: int) -> Sequence[np.ndarray]:
    """Return each image's terms with a collection and without, and whether its guess is right."""
    head, features, truth, _ = draw(task, seed)
    scores = head.scorer.score(features)
    best = np.where(head.is_taught(), scores.values, -np.inf).argmax(axis=1)
    background = head.fit_unlabelled(features).open_set
    terms = background.terms(head.scorer.transform(features)[0])[np.arange(len(best)), best]
    remoteness = scores.distance / head.calibration.max_distance
    is_right = np.array(head.categories)[best] == truth
    return terms, np.column_stack([remoteness, np.ones(len(best))]), is_right


def weights() -> None:
    """The constants of the confidence, by logistic regression on the design images."""
    from sklearn.linear_model import LogisticRegression

    small = [x._replace(size=size) for x in MAIN.values() for size in (100, 250, 600)]
    others = [x for x in HARD.values() if x.size is None]
    tasks = [*MAIN.values(), *WEIGHT_FREE.values(), *others, *small]
    seeds = range(FIRST_DESIGN_SEED, FIRST_DESIGN_SEED + 6)
    draws = in_parallel(evidence, product(tasks, seeds))
    of_main = draws[: len(MAIN) * len(seeds)]
    for name, column, chosen in [("WEIGHTS", 0, draws), ("NEARNESS_WEIGHTS", 1, of_main)]:
        terms, is_right = (np.concatenate([x[at] for x in chosen]) for at in (column, 2))
        shares = np.concatenate([np.full(len(x[2]), 1000 / len(x[2])) for x in chosen])
        fitted = LogisticRegression(C=100, fit_intercept=False).fit(terms, is_right, shares)
        print(name, fitted.coef_[0].round(2).tolist())


def cost() -> None:
    """Learning from a full sample of Scene-15, and scoring, on one thread."""
    logging.disable()
    rows = []
    for title, task in [("5", Task("scene15", 5)), ("15", Task("scene15", 15))]:
        rows.append(cost_of(f"Scene-15, {title} taught", task))
    rows.append(cost_of("Scene-15, 60 examples of each", Task("scene15", 15, examples=60)))
    rows.append(cost_of("The archive", MAIN["The archive"]))
    rows.append(cost_of("UC Merced, 7 taught", MAIN["UC Merced, 7 taught"]))
    rows.append(cost_of("UC Merced, all taught", Task("ucmerced", 21)))
    print_table(["", "Learning, seconds", "Its peak MB", "Scoring, ms an image"], rows)


def cost_of(title: str, task: Task) -> list[object]:
    head, features, _, _ = draw(task, 0)
    with threadpool_limits(1):
        tracemalloc.start()
        start = time.perf_counter()
        seen = head.fit_unlabelled(features[:SAMPLE_SIZE].copy())
        seconds = time.perf_counter() - start
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        jobs = {"": (lambda: judge(seen, features, Scope.COLLECTION), len(features))}
        return [title, seconds, round(peak / 1e6), f"{1000 * side_by_side(jobs, 3)['']:.2f}"]


if __name__ == "__main__":
    run_sections(default, hard, weight_free, cost, weights)
