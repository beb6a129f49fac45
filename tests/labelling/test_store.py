import os
import random
import shutil
from pathlib import Path

import pytest

from scenesig import ScenesigError
from scenesig.labelling import journalled_table
from scenesig.labelling.journal import journal_path
from scenesig.labelling.store import LabelStore
from scenesig.labels.editable_table import EditableTable
from scenesig.labels.examples import read_examples
from scenesig.workflows import gather_decisions
from tests import tables


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / name for name in ("a.jpg", "b.jpg", "=c.jpg", " d.jpg")]
    for path in paths:
        path.touch()
    return list(map(str, paths))


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(journalled_table, "QUIET_SECONDS", 0)


@pytest.fixture
def table(tmp_path):
    return tmp_path / "labels.csv"


def test_the_plain_table_follows_every_action_that_undo_can_reverse(files, table):
    a, b, c, d = files
    store = LabelStore(table)
    states = []
    actions = []
    for act in [
        lambda: store.create("désert"),
        lambda: store.assign({a: "sea", b: "-wood", c: " SEA", d: "-wood"}),
        lambda: store.rename("sea", "Sea"),
        lambda: store.assign({b: ""}),
        lambda: store.rename("-wood", "sea"),
        lambda: store.delete("désert"),
    ]:
        states.append(store.current())
        actions.append(act())
        assert LabelStore(table).current() == store.current()
        assert read_examples(table).labels == store.current().by_path
    rows = [(row["path"], row["label"]) for row in tables.read(table)]
    assert rows == [("a.jpg", "Sea"), ("'=c.jpg", "Sea"), ("./ d.jpg", "Sea")]
    for action, state in zip(actions[::-1], states[::-1], strict=True):
        store.undo(action)
        assert store.current() == state


def test_what_the_user_added_to_the_table_survives(files, table):
    table.write_bytes(
        "My list\r\nwho;Path;label\r\nAndré;a.jpg;sea\r\nme;gone.jpg;wood\r\nto do\r\n".encode(
            "cp1252"
        )
    )
    LabelStore(table).assign({files[0]: "", files[1]: "sea"})
    expected = (
        "My list\nwho;Path;label;scenesig_revision_1\nAndré;a.jpg;\nme;gone.jpg;wood\nto do\n"
    )
    assert table.read_text("cp1252") == expected + ";b.jpg;sea\n"
    with pytest.raises(ScenesigError, match="save it as CSV UTF-8"):
        LabelStore(table).assign({files[0]: "海"})


def test_a_results_table_can_be_the_label_table(files, table):
    table.write_text("path,label,predicted,decided_by\na.jpg,sea,sea,scene\nb.jpg,wood,sea,scene\n")
    store = LabelStore(table)
    assert store.current().by_path == {files[1]: "wood"}
    store.assign({files[0]: "sea", files[1]: ""})
    assert read_examples(table).labels == {files[0]: "sea"}


def test_an_undo_spares_what_another_writer_did_since(files, table):
    first = LabelStore(table)
    second = LabelStore(table)
    action = first.assign({files[0]: "sea", files[1]: "sea"})
    second.assign({files[1]: "wood", files[2]: "wood"})
    first.undo(action)
    assert second.current().by_path == {files[1]: "wood", files[2]: "wood"}


def test_a_spreadsheet_that_saves_an_older_copy_loses_neither_side(files, table):
    a, b, c, d = files
    store = LabelStore(table)
    store.assign({a: "sea", b: "sea"})
    open_in_spreadsheet = tables.read(table)
    store.assign({c: "wood", a: "wood"})
    for label in ("lake", "pond"):  # it stays open, and saves twice
        store.assign({d: label})
        open_in_spreadsheet[1]["label"] = label
        tables.write(table, open_in_spreadsheet, delimiter=";")
        assert store.current().by_path == {a: "wood", b: label, c: "wood", d: label}
        assert read_examples(table).labels == store.current().by_path


def test_edits_of_the_current_table_stand_even_if_they_undo_the_last_action(files, table):
    store = LabelStore(table)
    store.assign({files[0]: "sea"})
    store.assign(dict.fromkeys(files, "wood"))
    tables.write(table, [tables.read(table)[0] | {"label": "sea"}])
    assert store.current().by_path == {files[0]: "sea"}


def test_a_file_that_is_not_a_label_table_is_never_overwritten(files, table):
    store = LabelStore(table)
    table.write_text("my,shopping\nlist,here\n")
    with pytest.raises(ScenesigError, match="no header row"):
        store.assign({files[0]: "sea"})
    assert table.read_text() == "my,shopping\nlist,here\n"


@pytest.mark.parametrize("is_first_copy", [False, True])
def test_an_older_copy_loses_nothing_while_the_program_is_stopped(is_first_copy, files, table):
    a, b, c, _ = files
    table.write_text("path,label\na.jpg,sea\n")
    store = LabelStore(table)
    if not is_first_copy:
        store.assign({b: "wood"})
    open_in_spreadsheet = tables.read(table)
    store.assign({b: "wood", c: "town"})
    store.create("moor")
    open_in_spreadsheet[0]["label"] = "lake"
    tables.write(table, open_in_spreadsheet)
    assert LabelStore(table).categories() == {"wood": 1, "town": 1, "moor": 0, "lake": 1}
    assert read_examples(table).labels == {a: "lake", b: "wood", c: "town"}
    table.unlink()
    assert LabelStore(table).current().by_path == {}


@pytest.mark.parametrize("written", [0, 45])
def test_a_table_that_is_being_saved_is_left_alone(written, files, table, monkeypatch):
    a, b, c, d = files
    store = LabelStore(table)
    store.assign({a: "sea", b: "sea"})
    older = table.read_bytes().replace(b"b.jpg,sea", b"b.jpg,lake")
    store.assign({c: "wood"})
    monkeypatch.setattr(journalled_table, "QUIET_SECONDS", 100)
    with table.open("wb", buffering=0) as stream:
        stream.write(older[:written])
        store.assign({d: "town"})
        assert (len(store.current().by_path), bool(store.obstacle)) == (4, True)
        stream.write(older[written:])
    assert table.read_bytes() == older
    os.utime(table, (0, 0))
    assert store.current().by_path == {a: "sea", b: "lake", c: "wood", d: "town"}
    assert (read_examples(table).labels, store.obstacle) == (store.current().by_path, "")


@pytest.mark.parametrize(
    ("owner", "step", "is_before"),
    [
        (EditableTable, "__init__", True),
        (EditableTable, "save", True),
        (Path, "replace", True),
        (Path, "replace", False),
        (EditableTable, "save", False),
    ],
)
def test_a_spreadsheet_may_save_at_any_step_of_our_own_saving(
    owner, step, is_before, files, table, monkeypatch
):
    a, b, c, d = files
    store = LabelStore(table)
    store.assign({a: "sea", b: "sea"})
    unsaved = [table.read_bytes().replace(b"b.jpg,sea", b"b.jpg,lake")]
    store.assign({c: "wood"})
    original = getattr(owner, step)

    def interrupted(*arguments):
        if is_before and unsaved:
            table.write_bytes(unsaved.pop())
        result = original(*arguments)
        if unsaved:
            table.write_bytes(unsaved.pop())
        return result

    monkeypatch.setattr(owner, step, interrupted)
    store.assign({d: "town"})
    assert store.current().by_path == {a: "sea", b: "lake", c: "wood", d: "town"}
    assert read_examples(table).labels == store.current().by_path


def test_labels_wait_for_a_locked_table_even_across_a_restart(files, table, monkeypatch):
    store = LabelStore(table)
    store.assign({files[0]: "sea"})
    replace = Path.replace

    def unless_locked(draft, target):
        if target == table:
            raise PermissionError(13, "in use by another process")
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", unless_locked)
        for path in files[1:]:
            store.assign({path: "wood"})
        assert "in use" in store.obstacle
        assert len(LabelStore(table).current().by_path) == 4
    assert len(read_examples(table).labels) == 1
    assert LabelStore(table).current().by_path == read_examples(table).labels != {files[0]: "sea"}


def test_a_label_that_only_agrees_with_a_sure_guess_is_kept_but_not_learnt(files, table):
    a, b, c, _ = files
    store = LabelStore(table)
    store.assign({a: "sea"})
    store.undo(store.undo(store.confirm({b: "sea", c: "sea"}, sure=[b, c])))
    store.rename("sea", "coast")
    store.assign({c: "wood"})
    shutil.copy(table, copy := table.with_name("copy.csv"))
    decisions = gather_decisions(copy)
    assert len(decisions.found) == 3
    assert dict(decisions.to_learn()) == store.current().to_learn() == {a: "coast", c: "wood"}
    assert LabelStore(copy).current().to_learn() == dict(decisions.to_learn())


def test_categories_keep_their_places(files, table):
    store = LabelStore(table)
    store.create("moor")
    store.assign(dict(zip(files, ["wood", "sea", "moor", "town"], strict=True)))
    store.assign({files[0]: "town", files[3]: "wood"})
    store.rename("sea", "lake")
    store.undo(store.delete("wood"))
    assert list(LabelStore(table).categories()) == ["moor", "wood", "lake", "town"]


def test_a_journal_of_format_1_is_read(files, table, tmp_path):
    table.write_text("path,label,scenesig_revision_1\na.jpg,sea,\n")
    shutil.copy(Path(__file__).parents[1] / "fixtures/journal-1.json", journal_path(table))
    text = journal_path(table).read_text().replace("/photos", str(tmp_path))
    journal_path(table).write_text(text)
    store = LabelStore(table)
    assert store.current().by_path == {files[0]: "sea", files[1]: "wood"}
    assert store.audits()[0].tallies(store.current().by_path) == {"sea": (9, 1, 0)}


@pytest.mark.parametrize("seed", range(5))
def test_interleaved_writers_never_lose_or_invent_a_label(seed, table, tmp_path):
    rng = random.Random(seed)
    paths = [str(tmp_path / f"{number}.jpg") for number in range(12)]
    store = LabelStore(table)
    truth = {paths[0]: "first"}
    store.assign(truth)
    tabs = [dict(truth), dict(truth)]  # what each last showed
    sheet = tables.read(table)
    edited = {}
    for step in range(120):
        tab, path = rng.choice(tabs), rng.choice(paths)
        event = rng.choice(["label", "accept", "look", "open", "edit", "save", "restart"])
        if event == "label":
            truth[path] = f"typed {step}"
            store.assign({path: truth[path]})
        elif event == "accept" and path not in tab:
            guess = rng.choice(list(truth.values()))
            store.confirm({path: guess}, {path: ""})
            truth.setdefault(path, guess)
        elif event == "look":
            tab.update(store.current().by_path)
        elif event == "open":
            sheet, edited = tables.read(table), {}
        elif event == "edit":
            row = rng.choice([row for row in sheet if row["path"]])
            row["label"] = edited[str(tmp_path / row["path"])] = f"edited {step}"
        elif event == "save":
            tables.write(table, sheet)
            truth |= edited
            edited = {}
        if event == "restart" or rng.random() < 0.2:
            store = LabelStore(table)
        assert store.current().by_path == truth == read_examples(table).labels
