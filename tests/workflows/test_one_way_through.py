"""The command, the page and Python give one answer, also where the collection must be sampled."""

import numpy as np
import pytest
from PIL import Image

from scenesig import Extractor, SceneClassifier
from scenesig.labelling import LabellingPage
from scenesig.learning.open_set.fitting import SAMPLE_SIZE
from scenesig.outputs import write_table
from scenesig.workflows import Teaching, classify, train
from tests import tables
from tests.labelling.person import written
from tests.processes import wait_until

pytestmark = pytest.mark.slow

DESCRIPTOR = "colour"
TAUGHT = ("city", "open")


@pytest.fixture(scope="module")
def archive(examples, tmp_path_factory):
    """A table of twenty examples, among more different pictures than a sample holds."""
    root = tmp_path_factory.mktemp("archive")
    (root / "photos").mkdir()
    rng = np.random.default_rng(0)
    labelled = []
    for path in sorted(examples.glob("*/*.jpg")):
        scene = Image.open(path).reduce(4)
        for number in range(SAMPLE_SIZE // 36):
            left, top, right, bottom = rng.integers(0, 12, 4).tolist()
            crop = root / "photos" / f"{path.stem}-{number}.png"
            scene.crop((left, top, 64 - right, 64 - bottom)).save(crop)
        if path.parent.name in TAUGHT:
            labelled.append({"path": crop, "label": path.parent.name})
    tables.write(root / "labels.csv", labelled)
    return root


@pytest.fixture(scope="module")
def extraction(archive):
    return {"jobs": 0, "index": archive / "index.sqlite"}


@pytest.fixture(scope="module")
def from_python(archive, extraction):
    teaching = Teaching(examples=archive / "labels.csv", descriptor=DESCRIPTOR)
    with Extractor(**extraction) as extractor:
        rows = list(classify(archive / "photos", teaching, extractor=extractor))
    assert len(rows) > SAMPLE_SIZE + 300
    assert {"ok", "none"} <= {row.status for row in rows}
    write_table(rows, archive / "python.csv")
    return text_of(archive / "python.csv")


def text_of(table):
    return table.read_text("utf-8-sig")


def test_the_command_gives_pythons_rows(archive, from_python, scenesig, tmp_path):
    teaching = "--examples", archive / "labels.csv", "--descriptor", DESCRIPTOR
    scenesig("classify", archive / "photos", *teaching, "--out", "command.csv")
    tables.assert_same_rows(text_of(tmp_path / "command.csv"), from_python)


def test_the_page_gives_pythons_rows(archive, from_python, extraction):
    with LabellingPage(
        archive / "photos", archive / "labels.csv", DESCRIPTOR, **extraction
    ) as page:
        wait_until(lambda: page.session.indexer.is_done)
        written(page.session, output="table")
    tables.assert_same_rows(text_of(archive / "labels-results.csv"), from_python)


def test_the_estimator_draws_the_same_sample(archive, from_python, extraction, tmp_path):
    with Extractor(**extraction) as extractor:
        train(archive / "labels.csv", DESCRIPTOR, extractor=extractor).classifier.save(
            tmp_path / "m"
        )
    rows = tables.parse(from_python)
    verdicts = SceneClassifier.load(tmp_path / "m").judge([row["path"] for row in rows])
    pairs = [
        (x, row) for x, row in zip(verdicts, rows, strict=True) if row["decided_by"] == "colour"
    ]
    assert len(pairs) == len(rows) - 20
    assert [(x.label, x.status) for x, _ in pairs] == [
        (x["predicted"], x["status"]) for _, x in pairs
    ]
    expected = [float(row["confidence"]) for _, row in pairs]
    assert [x.confidence for x, _ in pairs] == pytest.approx(expected, abs=2e-3)


def test_a_run_learns_from_the_folder_of_links_that_it_writes(examples, photos, tmp_path):
    def run(table):
        with Extractor(0) as extractor:
            teaching = Teaching(examples=examples, descriptor=DESCRIPTOR)
            job = classify(photos, teaching, exhaustive=True, min_confidence=0, extractor=extractor)
            job.write(tmp_path / table, links=tmp_path / "sorted")
        return tables.read(tmp_path / table)

    run("first.csv")
    link = min((tmp_path / "sorted/city").iterdir())
    link.rename(tmp_path / "sorted/open" / link.name)
    corrected = [(x["path"], x["label"]) for x in run("second.csv") if x["decided_by"] == "user"]
    assert corrected == [(str(photos / link.name), "open")]
