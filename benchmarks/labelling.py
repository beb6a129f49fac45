"""The labelling page and themes on flickr, with the true labels as the user."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.common import in_parallel, indexed, print_table, run_sections
from benchmarks.tasks import FLICKR, OBJECTS, pool_of
from scenesig.collection.database import default_index_path
from scenesig.descriptors.spec import DEFAULT_SPEC
from scenesig.labelling import LabellingPage
from scenesig.labelling.session import LabellingSession
from scenesig.workflows import themes as find_themes

ANSWERS = 80
RUNS = 6


def _truth() -> dict[str, list[str]]:
    pool = pool_of("flickr", DEFAULT_SPEC)
    return {os.path.realpath(x): y.split(";") for x, y in zip(pool.paths, pool.labels, strict=True)}


def _answer(session: LabellingSession, kind: str, tag: str, cards: list, has: np.ndarray) -> None:
    yes, no = ([x["id"] for x in cards if has[x["id"]] == y] for y in (True, False))
    session.answer(kind, tag, yes, no, [])


def _wait_for_the_model(session: LabellingSession) -> None:
    while (state := session.state())["isLearning"] or state["done"] < state["images"]:
        time.sleep(0.5)


def run(seed: int) -> list[float]:
    """The seed orders the photos, and so changes the themes and all that follows."""
    truth = _truth()
    paths = np.random.default_rng(seed).permutation(list(truth)).tolist()
    with (
        tempfile.TemporaryDirectory() as folder,
        LabellingPage(
            paths, Path(folder, "labels.csv"), jobs=0, index=default_index_path()
        ) as page,
    ):
        session = page.session
        while not session.indexer.is_done:
            time.sleep(0.2)
        has = {tag: np.array([tag in truth[x] for x in session.indexer.paths]) for tag in FLICKR}
        while not (found := session.browser.themes()):
            time.sleep(0.2)
        openings = [session.question("theme", str(theme["id"]))["cards"] for theme in found]
        for tag in FLICKR:
            best = max(openings, key=lambda cards: sum(has[tag][x["id"]] for x in cards))
            _answer(session, "start", tag, best, has[tag])
            while (left := ANSWERS - len(session.knowledge().answers[tag])) > 0:
                _answer(
                    session,
                    "unsure",
                    tag,
                    session.question("unsure", tag)["cards"][:left],
                    has[tag],
                )
        _wait_for_the_model(session)
        given = np.array([session.tagged(tag) for tag in OBJECTS])
        true = np.array([has[tag] for tag in OBJECTS])
        samples = {tag: session.question("measure", tag)["cards"] for tag in FLICKR}
        covered = []
        for tag in filter(samples.get, FLICKR):
            is_open = session.questions.is_open(session.knowledge(), tag)
            precision = has[tag][session.learner.guesses.sure[tag] & is_open].mean()
            _answer(session, "measure", tag, samples[tag], has[tag])
            interval = session.questions.progress(session.knowledge(), tag)["precision"]
            covered.append(interval["low"] - 1e-9 <= precision <= interval["high"] + 1e-9)
    right = (given & true).sum()
    return [100 * right / given.sum(), 100 * right / true.sum(), sum(covered), len(covered)]


def teaching() -> None:
    """From no labels: each tag starts from its best theme, and gets 80 answers."""
    runs = np.array(in_parallel(run, [[seed] for seed in range(RUNS)]))
    cells = [f"{x.mean():.1f} ({x.min():.0f})" for x in runs.T[:2]]
    covered = "{:.0f} of {:.0f}".format(*runs[:, 2:].sum(axis=0))
    print_table(
        ["The objects' precision", "Recall", "Intervals that hold the truth"], [[*cells, covered]]
    )


def themes() -> None:
    """Per cent right, among the 24 most typical photos of each tag's best theme."""
    truth = _truth()
    with indexed() as extractor:
        found = find_themes(list(truth), names=False, extractor=extractor)
    best = [max(sum(tag in truth[x] for x in y.paths[:24]) for y in found) for tag in FLICKR]
    print_table(FLICKR, [[round(100 * count / 24) for count in best]])


if __name__ == "__main__":
    run_sections(themes, teaching)
