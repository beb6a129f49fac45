"""A decision belongs to the picture, is never dropped, and is never made from a guess."""

import html
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from PIL import Image

from scenesig import SceneClassifier, ScenesigError
from scenesig.labelling import LabellingPage
from scenesig.labels.results import NOT_LEARNT
from scenesig.outputs import write_table
from scenesig.workflows import gather_decisions, train
from tests import tables
from tests.workflows.archive import add_comment, decided, draw, edit, make_archive, run

FIXTURES = Path(__file__).parents[1] / "fixtures"
SEA = Path("photos/2020/sea0.jpg")


@pytest.fixture(autouse=True)
def _archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_archive(tmp_path)


@pytest.fixture
def corrected():
    run("examples", out="1.csv")
    edit("1.csv", "sea0.jpg", label="town")
    return "1.csv"


def test_an_unedited_table_changes_nothing(corrected):
    shutil.copytree("examples", "photos/copies")
    shutil.copy(SEA, "photos/twin.jpg")
    first, rows = run("examples", corrected, out="2.csv")
    second, _ = run("examples", "2.csv", out="3.csv")
    assert Path("2.csv").read_bytes() == Path("3.csv").read_bytes()
    assert len(first.examples.labels) == len(second.examples.labels) == 13
    assert decided(rows) == {"sea0.jpg": "town", "twin.jpg": "town"}
    assert rows["example-sea0.jpg"].decided_by == "example"


def test_an_example_goes_with_its_file_unless_its_row_is_corrected():
    for name in ("sea0", "sea2"):
        shutil.copy(f"photos/2020/{name}.jpg", "examples/town")
    run("examples", out="1.csv")
    os.remove("examples/town/sea0.jpg")
    edit("1.csv", "sea2.jpg", label="sea")  # which is also the model's guess, or soon will be
    training, rows = run("examples", "1.csv")
    assert (rows["sea0.jpg"].label, decided(rows)) == ("sea", {"sea2.jpg": "sea"})
    assert training.examples.labels.count("town") == 4


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_correction_follows_its_photo_to_another_disk(is_edited, corrected, monkeypatch):
    if is_edited:
        add_comment(SEA)
    os.mkdir("disk")
    for name in ("photos", "examples", corrected):
        shutil.move(name, "disk")
    monkeypatch.chdir("disk")
    assert len(train(["examples", corrected], "colour").examples.labels) == 13
    os.renames(SEA, "photos/other/sea0.jpg" if is_edited else "photos/renamed.jpg")
    training, rows = run("examples", corrected)
    assert list(decided(rows).values()) == ["town"]
    assert (len(rows), len(training.examples.labels)) == (12, 13)


@pytest.mark.parametrize("mishap", ["gone", "replaced", "cut", "left out"])
def test_a_correction_outlasts_the_absence_of_its_photo(mishap, corrected, caplog):
    original = SEA.read_bytes()
    if mishap == "gone":
        SEA.unlink()
    elif mishap == "replaced":
        shutil.copy("photos/2021/wood1.jpg", SEA)
    elif mishap == "cut":
        SEA.write_bytes(original[:300])
    for before, after in [(corrected, "2.csv"), ("2.csv", "3.csv")]:
        run(
            "examples",
            before,
            out=after,
            photos="photos/2021" if mishap == "left out" else "photos",
        )
        (row,) = (row for row in tables.read(after) if row["decided_by"] == "user")
        assert (row["label"], row["status"]) == ("town", "skipped")
        assert "sea0.jpg" in row["path"] + row["note"]
    assert ("sea0.jpg (town)" in caplog.text) == (mishap != "left out")
    Path("photos/back.jpg").write_bytes(original)
    assert decided(run("examples", "3.csv")[1])["back.jpg"] == "town"


def test_a_correction_outside_the_categories_is_carried_to_later_tables(corrected):
    edit(corrected, "sea0.jpg", label="none")
    edit(corrected, "wood0.jpg", label="park")
    training, rows = run("examples", corrected, out="2.csv")
    assert rows["sea0.jpg"][4:6] == ("none", "user")
    assert rows["wood0.jpg"][4:7] == ("ok", "user", NOT_LEARNT)
    assert training.examples.categories == ["none", "sea", "town", "wood"]
    edit("2.csv", "wood1.jpg", label="Park")
    training, rows = run("examples", "2.csv")
    assert training.examples.labels.count(rows["wood0.jpg"].label) == 2
    assert (rows["sea0.jpg"].status, rows["wood0.jpg"].note) == ("none", "")


def test_the_later_word_wins_in_whatever_order_tables_come(corrected):
    run("examples", corrected, out="2.csv")
    edit("2.csv", "sea0.jpg", label="wood")
    for order in [(corrected, "2.csv"), ("2.csv", corrected)]:
        assert decided(run("examples", *order)[1]) == {"sea0.jpg": "wood"}


def test_a_header_that_was_sorted_among_the_rows_loses_none(corrected):
    lines = Path(corrected).read_text().splitlines(keepends=True)
    Path(corrected).write_text("".join(sorted(lines)))
    assert decided(run("examples", corrected)[1]) == {"sea0.jpg": "town"}


def test_a_run_that_would_forget_a_category_is_refused(corrected):
    edit(corrected, "sea1.jpg", label="town")
    with pytest.raises(ScenesigError, match="would forget sea, wood"):
        run(corrected)
    shutil.rmtree("examples/wood")
    with pytest.raises(ScenesigError, match=r"would forget wood.*dropped="):
        run("examples", corrected)
    training = train(["examples", corrected], "colour", dropped=["Wood"])
    assert training.examples.categories == ["sea", "town"]


def test_a_category_whose_photo_is_away_does_not_stop_the_run(corrected):
    for name in ("sea0.jpg", "sea2.jpg"):
        edit(corrected, name, label="harbour")
    run("examples", corrected, out="2.csv")
    assert "harbour" in {row["predicted"] for row in tables.read("2.csv")}
    SEA.unlink()
    assert decided(run("examples", "2.csv")[1]) == {"sea0.jpg": "harbour", "sea2.jpg": "harbour"}


def test_a_table_from_before_groups_joins_only_one_with_its_categories(corrected):
    assert decided(run("examples", corrected, group="Place")[1]) == {"sea0.jpg": "town"}
    with pytest.raises(ScenesigError, match="is of the group Scene"):
        gather_decisions(corrected, group="Season", categories=["summer", "winter"])


def test_a_table_brings_its_group():
    run("examples", out="1.csv", group="Place")
    training, rows = run("examples", "1.csv")
    training.classifier.save("model")
    assert SceneClassifier.load("model").group == rows["sea0.jpg"].group == "Place"


def test_a_table_teaches_no_other_group():
    run("examples", out="1.csv", group="Place")
    with pytest.raises(ScenesigError, match="is of the group Place"):
        run("examples", "1.csv", group="Season")


@pytest.mark.parametrize("version", [1, 3])
def test_a_table_of_every_format_keeps_its_decisions(version):
    text = (FIXTURES / f"results-{version}.csv").read_text("utf-8")
    Path("old.csv").write_text(text, "utf-8")
    shutil.copy("photos/2020/town0.jpg", "examples/town")
    _, rows = run("examples", "old.csv", out="new.csv")
    expected = {"sea0.jpg": "town", "sea1.jpg": "sea", "sea2.jpg": "", "gone.jpg": "wood"}
    assert decided(rows) == expected
    assert rows["town0.jpg"].decided_by == "example"
    assert decided(run("examples", "new.csv")[1]) == expected


def test_a_row_without_an_id_is_found_by_what_the_index_remembers(monkeypatch):
    monkeypatch.setattr("scenesig.files.stamps.SETTLING_NS", -1)
    run("examples", index="index")
    Path("mine.csv").write_text(f"path,label\n{SEA},town\n")
    SEA.rename("photos/renamed.jpg")
    row = run("examples", "mine.csv", index="index")[1]["renamed.jpg"]
    assert (row.label, row.decided_by) == ("town", "example")


def first_tags(page):
    return {path: x.answers[0].label for path, x in page.session.store.current()[0].items()}


def test_the_labelling_pages_table_follows_its_photos():
    paths = [os.path.realpath(f"photos/2020/{name}0.jpg") for name in ("sea", "wood", "town")]
    with LabellingPage("photos", "mine.csv", "colour", jobs=0) as page:
        for path, tag in zip(paths, "abc", strict=True):
            page.session.store.answer(tag, {path: True})
    moved = os.path.realpath(SEA.rename("photos/renamed.jpg"))
    add_comment(Path(paths[1]))
    kept = Path(paths[2]).rename("elsewhere.jpg")
    draw(Path(paths[2]), "sea")
    with LabellingPage("photos", "mine.csv", "colour", jobs=0) as page:
        assert first_tags(page) == {moved: "a", paths[1]: "b"}
    back = os.path.realpath(kept.rename("photos/back.jpg"))
    with LabellingPage("photos", "mine.csv", "colour", jobs=0) as page:
        assert first_tags(page) == {moved: "a", paths[1]: "b", back: "c"}


def test_corrections_apply_on_top_of_a_shared_model(scenesig):
    scenesig("train", "examples", "--descriptor", "colour", "--group", "Place", "--out", "model")
    scenesig("classify", "photos", "--model", "model", "--out", "1.csv")
    edit("1.csv", "sea0.jpg", label="Town")
    done = scenesig("classify", "photos", "--model", "model", "--examples", "1.csv")
    pairs = zip(tables.read("1.csv"), tables.parse(done.stdout), strict=True)
    ((_, row),) = (pair for pair in pairs if pair[0] != pair[1])
    assert (row["label"], row["decided_by"], row["group"]) == ("town", "user", "Place")


def test_the_printed_command_continues_the_work(scenesig):
    os.rename("examples", "my <b>'s; $examples")
    options = "--descriptor", "colour", "--exhaustive", "--group", "-A place", "--force"
    command = "classify", "photos", "--examples", "my <b>'s; $examples", *options
    command += "--out", "labels.csv", "--report", "report.html"
    for table, name in [("labels.csv", "sea0.jpg"), ("labels-2.csv", "sea1.jpg")]:
        printed = scenesig(*command).stderr
        (line,) = re.findall(r'<pre id="next".*?>(.*)</pre>', Path("report.html").read_text())
        assert html.unescape(line) in printed
        edit(table, name, label="town")
        command = shlex.split(html.unescape(line))[1:]
    assert (command.count("--examples"), "--force" in command) == (2, False)
    scenesig(*command)
    rows = [row for row in tables.read("labels-3.csv") if row["decided_by"] == "user"]
    assert [(row["label"], row["group"]) for row in rows] == [("town", "'-A place")] * 2


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_a_table_survives_a_round_trip_through_libreoffice(corrected, tmp_path):
    os.rename("photos/2021", "photos/München; 海")
    os.rename("examples/wood", "examples/01")
    os.rename("examples/sea", "examples/=Küste")
    Image.open("photos/2020/town0.jpg").save("photos/=1+1.png")
    Path("fix.csv").write_text("path,label,predicted\nphotos/=1+1.png,01,town\n")
    _, before = run("examples", "fix.csv")
    write_table(before.values(), "ours.csv")
    assert Path("ours.csv").read_bytes().startswith(b"\xef\xbb\xbfpath,")
    edit("ours.csv", "sea1.jpg", label="")
    Path("ours.csv").write_text(Path("ours.csv").read_text("utf-8"), "utf-8-sig")
    office = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless"]
    subprocess.run(
        [*office, "--infilter=CSV:44,34,76", "--convert-to", "xlsx", "ours.csv"], check=True
    )
    as_csv = "csv:Text - txt - csv (StarCalc):59,34,76"  # semicolons, in UTF-8
    subprocess.run([*office, "--convert-to", as_csv, "--outdir", "saved", "ours.xlsx"], check=True)
    assert "München; 海" in Path("saved/ours.csv").read_text("utf-8")
    assert decided(run("examples", "saved/ours.csv")[1]) == {"=1+1.png": "01", "sea1.jpg": ""}
