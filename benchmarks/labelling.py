"""The labelling page, with the true labels as its user. The figures are in docs/labelling.md."""

import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.accuracy import fit, judge
from benchmarks.common import described, in_parallel, print_table, run_sections
from scenesig.collection.database import default_index_path
from scenesig.labelling import LabellingPage

LABELS = 300


def one_user(seed: int) -> list[float]:
    images = described("scene15", "scene")
    rng = np.random.default_rng(seed)
    examples = images.training_set()
    paths = [image.key for image in images.batch.images]
    rows = {str(Path(path).resolve()): row for row, path in enumerate(paths)}
    shuffled = rng.permutation(paths).tolist()  # so that each seed opens on another sample
    with (
        tempfile.TemporaryDirectory() as folder,
        LabellingPage(
            shuffled, Path(folder, "labels.csv"), "scene", index=default_index_path()
        ) as page,
    ):
        session = page.session
        while session.indexer.done < session.indexer.size:
            time.sleep(0.1)
        while room := LABELS - len(session.store.current().by_path):
            offered = [
                x["id"] for group in session.suggestions()["groups"] for x in group["images"]
            ]
            chosen = [session.indexer.paths[number] for number in rng.permutation(offered)[:room]]
            session.store.assign({path: Path(path).parent.name for path in chosen})
        quality = session.quality()
        chosen = [rows[path] for path in session.store.current().by_path]

    random = rng.permutation(len(paths))[:LABELS]
    scores = []
    truth = examples.categories
    everything = np.arange(len(paths))
    for taught in (np.array(chosen), random):
        right = judge(fit(examples.subset(taught)), examples.features)[0] == truth
        # Labelling hard images also takes them out of the rest; a shared test set leaves that out.
        scores += [right[np.setdiff1d(everything, x)].mean() for x in (taught, [*chosen, *random])]
    return [100 * x for x in (*scores, quality["expected"], quality["heldOut"])]


def suggestions() -> None:
    """300 labels on Scene-15, in per cent, for 5 seeds."""
    described("scene15", "scene")
    users = np.array(in_parallel(one_user, [[seed] for seed in range(5)]))
    tests = "on the rest", "on images that neither labelled"
    titles = [f"{choice} labels, {test}" for choice in ("Suggested", "Random") for test in tests]
    titles += ["The page's estimate for the collection", "The page's figure for your own labels"]
    rows = zip(titles, users.mean(axis=0).tolist(), users.std(axis=0, ddof=1).tolist(), strict=True)
    print_table(["", "Mean", "Deviation"], rows)


if __name__ == "__main__":
    run_sections(suggestions)
