"""Categories and search in words, beside SigLIP on every image, for docs/words.md."""

import numpy as np

from benchmarks.common import DATA, indexed, print_table, run_sections
from benchmarks.tasks import TAUGHT, Task, images_of
from scenesig.collection.describer import Describer
from scenesig.descriptors import Siglip, as_descriptor
from scenesig.descriptors.spec import DEFAULT_SPEC
from scenesig.files.path_collections import PathList
from scenesig.images.options import AS_STORED
from scenesig.images.walk import FileListing, find_images
from scenesig.search.words import MATCH, SEARCH_BUDGET, TEACHER, ask_about, best_rows
from scenesig.workflows import Collection, classify_by_words

# These were fixed before anything was measured.
WORDS = {
    "coast": "a coast or a beach",
    "forest": "a forest",
    "mountain": "a mountain",
    "pets": "a dog or a cat",
    "food": "food",
}
QUERIES = [
    "a beach at sunset",
    "a snowy mountain",
    "a bird",
    "a snake",
    "a boat",
    "a musical instrument",
    "a road with cars",
    "fruit",
    "a black dog",
    "people playing a sport",
]


def archive_truth() -> dict[str, str]:
    pool = images_of(Task("archive", TAUGHT), np.random.default_rng(0), for_design=False)
    return dict(sorted(zip(pool.paths.tolist(), pool.labels.tolist(), strict=True)))


def figures(tags: dict[str, str], truth: dict[str, str], taught: list[str]) -> list[float]:
    right = sum(truth.get(path) == label for path, label in tags.items())
    return [100 * right / len(tags), 100 * right / sum(x in taught for x in truth.values())]


def by_words(paths: list[str], truth: dict[str, str], taught: list[str]) -> list[object]:
    with indexed() as extractor:
        words = [f"{name}={WORDS[name]}" for name in taught]
        result = classify_by_words(
            FileListing(PathList(paths)), words, DEFAULT_SPEC, extractor=extractor
        )
    tags = {row.path: row.label for row in result.rows if row.status == "ok"}
    return [*figures(tags, truth, taught), result.sent]


def all_logits(paths: list[str], phrases: list[str]) -> np.ndarray:
    with indexed() as extractor:
        batches = Describer(as_descriptor(TEACHER), AS_STORED, extractor).files(paths)
        return Siglip().embed(phrases).logits(np.concatenate([x.features for x in batches]))


def archive() -> None:
    """Five categories in the archive, with no examples."""
    truth = archive_truth()
    paths = list(truth)
    logits = all_logits(paths, list(WORDS.values()))
    tags = {
        x: list(WORDS)[y.argmax()] for x, y in zip(paths, logits, strict=True) if y.max() > MATCH
    }
    rows = [["`--words`", *by_words(paths, truth, list(WORDS))]]
    rows += [["SigLIP on every image", *figures(tags, truth, list(WORDS)), len(paths)]]
    print_table(["", "Precision", "Recall", "Seen"], rows)


def hidden() -> None:
    """Pets and food, in the archive and among all the data sets."""
    truth = archive_truth()
    sets = [DATA / name for name in ("everyday", "scene8", "scene15", "ucmerced")]
    collections = {"The archive": list(truth), "All sets": find_images(sets).paths}
    rows = [[x, len(y), *by_words(y, truth, ["pets", "food"])] for x, y in collections.items()]
    print_table(["", "Images", "Precision", "Recall", "Seen"], rows)


def search() -> None:
    """How many of the exact top 20 a cold search of the archive finds."""
    rows = []
    with indexed() as extractor:
        images = Collection(
            FileListing(PathList(archive_truth())), DEFAULT_SPEC, extractor=extractor
        )
        describer = Describer(images.descriptor, AS_STORED, extractor)
        for phrase, exact in zip(QUERIES, all_logits(images.paths, QUERIES).T, strict=True):
            cold = ask_about(
                [phrase], images.paths, images.vectors, SEARCH_BUDGET, describer, recall=False
            )[:, 0]
            rows.append([phrase, len(set(best_rows(cold, 20)) & set(best_rows(exact, 20)))])
    print_table(["Phrase", "Of 20"], rows)


if __name__ == "__main__":
    run_sections(archive, search, hidden)
