import json
import os
import pty
import resource
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image

from scenesig.cli import run_command
from scenesig.descriptors import Ridgelet
from scenesig.files.stamps import stamp_of
from tests import tables
from tests.processes import started
from tests.shared import SHARED, needs_shared
from tests.tables import assert_same_rows

COLUMNS = ["path", "label", "predicted", "confidence", "status", "decided_by", "note"]
COLUMNS += ["also", "group", "content_id", "label_was", "also_was", "answers", "revision"]


def by_name(rows):
    return {os.path.basename(row["path"]): row for row in rows}


def test_demo_walks_a_newcomer_through_the_whole_job(scenesig, tmp_path):
    done = scenesig("demo")
    assert "synthetic" in done.stdout
    assert done.stdout.splitlines()[-1].strip().startswith("scenesig classify PHOTOS --examples")
    rows = by_name(tables.read(tmp_path / "scenesig-demo/labels.csv"))
    assert sum(name.startswith(row["label"]) for name, row in rows.items()) >= 115
    assert "holds other files" in scenesig("demo", "--out", ".", status=1).stderr


def test_classify_accounts_for_every_file_of_an_untidy_folder(scenesig, examples, photos, tmp_path):
    shutil.copytree(photos, tmp_path / "in")
    (tmp_path / "in/cut.jpg").write_bytes((photos / "city-10.jpg").read_bytes()[:3000])
    (tmp_path / "in/clip.mp4").touch()
    Image.new("RGB", (99, 99), "teal").save(tmp_path / "in/blank.png")
    done = scenesig("classify", "in", "--examples", examples, status=3)
    rows = tables.parse(done.stdout)
    assert list(rows[0]) == COLUMNS
    assert [row["path"] for row in rows] == sorted(map(str, (tmp_path / "in").glob("*g")))
    rows = by_name(rows)
    assert list(rows.pop("cut.jpg").values())[1:6] == ["", "", "", "skipped", ""]
    assert list(rows.pop("blank.png").values())[4:7] == [
        "unsure",
        "scene+mobilenet+dinov2",
        "blank image",
    ]
    assert all(name.startswith(row["label"]) for name, row in rows.items())
    assert "Read 21; left out 1 (video: 1); skipped 1 (truncated file: 1)." in done.stderr


@pytest.mark.parametrize(
    "options", [(), ("--descriptor", "ridgelet:size=32", "--classifier", "paper")]
)
def test_a_trained_model_gives_what_the_examples_give(
    options, scenesig, examples, photos, tmp_path
):
    assert "Expected accuracy" in scenesig("train", examples, "--out", "model", *options).stdout
    direct = scenesig("classify", photos, "--examples", examples, *options).stdout
    assert_same_rows(scenesig("classify", photos, "--model", "model", "--quiet").stdout, direct)
    scenesig("classify", photos, "--model", "model", "--out", "out.jsonl", "--min-confidence", "1")
    lines = list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines()))
    assert [line["label"] for line in lines] == [row["label"] for row in tables.parse(direct)]
    assert {line["status"] for line in lines} == {"unsure"}


def test_corrections_in_a_table_reach_the_next_model_unharmed(scenesig, collection, tmp_path):
    examples, photos = collection
    first = "classify", photos, examples, "--examples", examples, "--out", "labels.csv"
    scenesig(*first)
    scenesig(*first)  # an unedited result of ours may be replaced
    rows = tables.read(tmp_path / "labels.csv")
    assert sum(row["decided_by"] == "example" for row in rows) == 40
    for name in ("open-10.jpg", "open-11.jpg"):
        by_name(rows)[name]["label"] = "=beach"
    tables.write(tmp_path / "labels.csv", rows, "utf-16", delimiter=";")
    edited = (tmp_path / "labels.csv").read_bytes()
    assert "has been edited" in scenesig(*first, status=1).stderr
    again = "classify", photos, "--examples", examples, "--examples", "labels.csv"
    assert (
        "this run's inputs" in scenesig(*again, "--out", "labels.csv", "--force", status=1).stderr
    )
    assert (tmp_path / "labels.csv").read_bytes() == edited

    done = scenesig(*again, "--link-into", "sorted")
    assert "5 categories from 42 examples" in done.stderr
    corrected = by_name(tables.parse(done.stdout))["open-10.jpg"]
    assert (corrected["label"], corrected["decided_by"]) == ("'=beach", "user")
    assert (tmp_path / "sorted/=beach/open-11.jpg").samefile(photos / "open-11.jpg")
    scenesig(*first, "--force")


def test_copies_of_examples_are_catalogued_as_examples(scenesig, examples, tmp_path):
    shutil.copytree(examples / "open", tmp_path / "in")
    command = "classify", "in", "--examples", examples, "--xmp", "--link-into", "in/sorted"
    messages = scenesig(*command, "--dry-run", "--out", "planned.csv").stderr
    assert messages.count("Would add") == 20
    assert "No link or sidecar was changed" in messages
    assert "Then run" not in messages  # that command would make the changes
    assert len(list((tmp_path / "in").rglob("*"))) == 10
    for _ in range(2):  # the second run leaves out the links that the first one made
        assert [row["decided_by"] for row in tables.parse(scenesig(*command).stdout)] == [
            "example"
        ] * 10
    assert (
        len(list(tmp_path.glob("in/sorted/open/*"))) == len(list(tmp_path.glob("in/*.xmp"))) == 10
    )
    (tmp_path / "in/open-00.jpg.xmp").write_text("<broken")
    assert "open-00.jpg.xmp: left as it is" in scenesig("untag", "in", status=3).stderr
    assert len(list(tmp_path.glob("in/*.xmp"))) == 1


def test_no_command_touches_an_original(scenesig, collection, tmp_path):
    for folder in collection:
        shutil.copytree(folder, tmp_path / folder.name)
    originals = list(tmp_path.rglob("*.jpg"))
    before = [stamp_of(path.lstat()) for path in originals]  # even a chmod would change it
    job = "classify photos examples --examples examples --descriptor colour --xmp --link-into"
    for command in [
        f"{job} links --report report.html",
        f"{job} copies --copy --min-confidence 1",
        "search photos/city-10.jpg --in photos --descriptor colour",
        "index photos --descriptor colour --prune",
        "untag photos examples",
    ]:
        scenesig(*command.split())
    assert [stamp_of(path.lstat()) for path in originals] == before
    assert list(tmp_path.rglob("*.xmp")) == []


def test_train_names_the_examples_that_look_misfiled(scenesig, examples, tmp_path):
    shutil.copytree(examples, tmp_path / "in")
    (tmp_path / "in/open/open-03.jpg").rename(tmp_path / "in/city/open-03.jpg")
    shutil.copy(tmp_path / "in/closed/closed-00.jpg", tmp_path / "in/indoor/twin.jpg")
    done = scenesig("train", "in", "--out", "model")
    assert "open-03.jpg is under city, but looks like open" in done.stdout
    assert done.stdout.count("looks like") == 1  # a photo in two folders has two tags


def test_evaluate_compares_descriptors_on_the_same_seeded_splits(scenesig, examples, tmp_path):
    command = "evaluate", examples, "--descriptor", "scene", "--descriptor", "high-order"
    command += "--train-per-class", "2,5", "--repeats", "3"
    results = json.loads(scenesig(*command, "--json", "--report", "report.html").stdout)["results"]
    assert [np.sum(result["confusion"]) for result in results] == [3 * 32, 3 * 20] * 2
    means = [result["balanced_accuracy"]["mean"] for result in results]
    assert means[1] > 0.95 > means[3]
    rows = tables.parse(scenesig(*command, "--plot", "curve.png").stdout)
    assert [float(row["balanced_accuracy"]) for row in rows] == pytest.approx(means, abs=1e-4)
    assert tables.parse(scenesig(*command, "--seed", "1").stdout) != rows
    assert (tmp_path / "report.html").read_text().count('class="matrix"') == 4
    assert Image.open(tmp_path / "curve.png").width > 500


def test_extract_writes_plain_arrays(scenesig, photos, tmp_path):
    scenesig("extract", photos, "--descriptor", "ridgelet:size=16", "--out", "features.npz")
    with np.load(tmp_path / "features.npz", allow_pickle=False) as arrays:
        np.testing.assert_allclose(
            arrays["features"], Ridgelet(16).transform(arrays["paths"]), 1e-4
        )
        assert arrays["feature_names"].tolist() == Ridgelet(16).get_feature_names_out().tolist()
        assert len(arrays["paths"]) == 20


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("classify in", 2, "--examples FOLDER"),
        ("classify in --model model --descriptor gist", 2, "need --examples"),
        ("classify in --model model --budget 0.1", 2, "goes with --refine"),
        ("classify in --model model --bands red", 2, "--bands takes numbers"),
        ("classify in --model model --range 5,1", 2, "LOW below HIGH"),
        ("classify in --model model --device tpu", 2, "cpu, cuda"),
        ("classify in --model model --out a --report a", 2, "the same name"),
        ("classify in --examples in --classifier svm", 2, "choose from default, paper"),
        ("classify in --examples in", 1, "no category folders"),
        ("classify gone --model model", 1, "gone does not exist"),
        ("classify in --model model --out no/folder/out.csv", 1, "there is no folder"),
        ("classify in --model model --out in", 1, "not an ordinary file"),
        ("classify in --model model --out notes.txt", 1, "--force"),
        ("classify in --model model --out in/a.jpg --force", 1, "this run's inputs"),
        ("classify in --model model --report model --force", 1, "this run's inputs"),
        ("classify in --model model --index notes.txt", 1, "not a scenesig index"),
        ("train . --out in/a.jpg --force", 1, "this run's inputs"),
        ("train . --out new", 1, "single example of in"),
        ("plot signature in/a.jpg --out figure.doc", 2, ".png, .svg"),
        ("map notes.txt --model model --out map.tif", 1, "cannot read notes.txt"),
    ],
)
def test_a_mistake_has_no_effect_but_one_message(
    arguments, status, message, photos, model_file, tmp_path, monkeypatch, capsys
):
    (tmp_path / "in").mkdir()
    shutil.copy(photos / "city-10.jpg", tmp_path / "in/a.jpg")
    shutil.copy(model_file, tmp_path / "model")
    (tmp_path / "notes.txt").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
    monkeypatch.chdir(tmp_path)
    assert run_command(arguments.split()) == status
    printed = capsys.readouterr()
    assert message in printed.err
    messages = [line for line in printed.err.splitlines() if not line.startswith("  --")]
    assert (printed.out, len(messages)) == ("", 1)
    assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before


def test_a_disk_that_fills_up_leaves_the_earlier_output(scenesig, photos, tmp_path):
    command = "extract", photos, "--no-index", "--out", "features.npz"
    scenesig(*command, "--descriptor", "colour")
    before = (tmp_path / "features.npz").read_bytes()
    done = scenesig(
        *command,
        status=1,
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (99_999,) * 2),
    )
    assert "cannot write features.npz" in done.stderr
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_terminal_gets_a_table_in_which_names_stay_text(photos, model_file, tmp_path):
    shutil.copy(photos / "city-10.jpg", tmp_path / "[red]\x1b[31m.jpg")
    (tmp_path / "[bold]\x1b]0;title\x07.jpg").touch()
    ours, theirs = pty.openpty()
    command = "classify", tmp_path, "--model", model_file
    with started(*command, terminal=os.ttyname(theirs), env={"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"Read 1" not in shown:
            shown += os.read(ours, 4096)
        process.wait()
    os.close(ours)
    assert rb"[red]\x1b[31m.jpg" in shown
    assert b"  city   city   " in shown
    assert b"Sampling" in shown
    assert b"\x1b]0;" not in shown


def imported_by(scenesig, *arguments):
    lines = scenesig(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).stderr.splitlines()
    return {line.rpartition("|")[2].strip() for line in lines}


def test_help_imports_nothing_heavy(scenesig):
    assert imported_by(scenesig, "--help") & {"typer", "numpy", "PIL"} == {"typer"}


def test_prediction_imports_nothing_heavy(scenesig, photos, model_file):
    heavy = {"sklearn", "scipy", "matplotlib", "torch", "flask", "rasterio"}
    imported = imported_by(scenesig, "classify", photos, "--model", model_file)
    assert imported & {"numpy", *heavy} == {"numpy"}


@needs_shared
def test_the_default_reaches_its_accuracy_on_real_aerial_tiles(scenesig):
    done = scenesig(
        "evaluate", SHARED / "data/ucmerced", "--train-per-class", "20", "--repeats", "2"
    )
    assert float(tables.parse(done.stdout)[0]["balanced_accuracy"]) > 0.86


def completions(scenesig, line, place):
    asking = {"_SCENESIG_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(place)}
    return scenesig(env=asking).stdout.split()


def test_the_shell_completes_commands(scenesig):
    assert completions(scenesig, "scenesig cla", 1) == ["classify"]


def test_the_shell_completes_options(scenesig):
    assert completions(scenesig, "scenesig map --ao", 2) == ["--aoi"]
