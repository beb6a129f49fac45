import itertools
import shutil

import numpy as np
import pytest
from matplotlib.figure import Figure

from scenesig import SceneClassifier, ScenesigError
from scenesig.outputs import (
    ClassificationReport,
    write_evaluation_report,
    write_features,
    write_table,
)
from scenesig.outputs.plots import write_figure
from scenesig.workflows import Row
from tests import tables


def guess(path, label="sea"):
    return Row(path, label, label, 0.9, "ok", "scene", "")


def decision(path, label, revision=2):
    return Row(path, label, "sea", 0.9, "ok", "user", "", content_id="f" * 17, revision=revision)


def example(path, label):
    return Row(path, label, "sea", 0.9, "ok", "example", "")


@pytest.fixture
def writers(model_file):
    model = SceneClassifier.load(model_file)
    return {
        "model": model.save,
        "results": lambda path, **options: write_table([guess("/a")], path, **options),
        "matches": lambda path, **options: write_table([("/a",)], path, ["query"], **options),
        "report": lambda path, **options: write_evaluation_report([], path, **options),
        "features": lambda path, **options: write_features([], path, ["x"], **options),
        "figure": lambda path, **options: write_figure(Figure((1, 1)), path, **options),
    }


def test_a_result_replaces_only_one_of_its_own_kind(writers, tmp_path):
    path = tmp_path / "slip.png"
    for first, second in itertools.product(writers, repeat=2):
        writers[first](path, force=True)
        before = path.read_bytes()
        if first.split()[0] == second.split()[0]:
            writers[second](path)
        else:
            with pytest.raises(ScenesigError, match=r"is a .*, and this would be a .*force=True"):
                writers[second](path)
            assert path.read_bytes() == before


@pytest.mark.parametrize("state", ["foreign", "edited", "read-only", "from another account"])
def test_no_writer_replaces_someones_work_unless_forced(state, writers, tmp_path, monkeypatch):
    for name, write in writers.items():
        path = tmp_path / f"{name}.png"
        write(path)
        if state == "read-only":
            path.chmod(0o444)
        elif state == "from another account":
            monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / name))
        else:
            path.write_bytes(path.read_bytes() * (state == "edited") + b"mine")
        before = path.read_bytes()
        with pytest.raises(ScenesigError, match="force=True"):
            write(path)
        assert path.read_bytes() == before
        write(path, force=True)


def test_an_edit_during_a_long_run_is_not_replaced(tmp_path):
    def rows():
        yield guess("/a")
        (tmp_path / "out.csv").write_text("mine")

    with pytest.raises(ScenesigError, match="has been edited"):
        write_table(rows(), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "mine"


def test_not_even_force_writes_inside_a_catalogues_package(writers, tmp_path):
    package = tmp_path / "Catalog.cocatalog"
    package.mkdir()
    for write in writers.values():
        with pytest.raises(ScenesigError, match="only its catalogue"):
            write(package / "out.png", force=True)
    assert list(package.iterdir()) == []


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
@pytest.mark.parametrize(
    ("row", "is_allowed"),
    [
        pytest.param(decision("/a", "=wood"), True, id="kept"),
        pytest.param(decision("/moved", "=wood"), True, id="moved"),
        pytest.param(decision("/a", "town"), True, id="corrected again"),
        pytest.param(guess("/a", "=wood"), False, id="guessed"),
        pytest.param(guess("/b"), False, id="left out"),
        pytest.param(example("/a", "town"), False, id="overruled by a folder"),
        pytest.param(decision("/a", "town", 1), False, id="overruled by an older word"),
    ],
)
def test_a_table_never_loses_a_correction(name, row, is_allowed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table([decision("/a", "=wood"), example("/only/an/example", "sea")], name)
    before = (tmp_path / name).read_bytes()
    if not is_allowed:
        with pytest.raises(ScenesigError, match="holds a person's label for /a"):
            write_table([row], name)
        assert (tmp_path / name).read_bytes() == before
    write_table([row], name, force=not is_allowed)
    assert (tmp_path / name).read_bytes() != before


def test_changing_the_examples_needs_no_force_but_dropping_corrections_does(
    scenesig, collection, tmp_path
):
    for folder in collection:
        shutil.copytree(folder, tmp_path / folder.name)
    command = "classify", "photos", "examples", "--examples", "examples", "--descriptor", "colour"
    scenesig(*command, "--out", "labels.csv")
    (tmp_path / "examples/open/open-00.jpg").unlink()
    scenesig(*command, "--out", "labels.csv")
    rows = tables.read(tmp_path / "labels.csv")
    rows[0]["decided_by"] = "user"
    tables.write(tmp_path / "labels.csv", rows)
    scenesig(*command, "--examples", "labels.csv", "--out", "labels-2.csv")
    (tmp_path / "labels-2.csv").replace(tmp_path / "labels.csv")
    assert "city-10.jpg, which" in scenesig(*command, "--out", "labels.csv", status=1).stderr


def test_what_shows_a_private_photo_is_private(photos, tmp_path, scenesig):
    photo = shutil.copy(photos / "city-10.jpg", tmp_path / "photo.jpg")
    photo.chmod(0o600)
    report = ClassificationReport()
    write_table(report.watch([guess(str(photo))]), tmp_path / "table.csv")
    report.write(tmp_path / "report.html")
    write_features([(str(photo), np.zeros(1))], tmp_path / "features.npz", ["x"])
    scenesig("plot", "transforms", photo, "--out", "figure.png")
    public = [path.name for path in tmp_path.iterdir() if path.stat().st_mode & 0o044]
    assert (public, len(list(tmp_path.iterdir()))) == (["table.csv"], 5)
