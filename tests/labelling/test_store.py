import pytest

from scenesig import ScenesigError
from scenesig.labelling.store import LabelStore
from scenesig.labels.examples import read_examples
from tests import tables


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / name for name in ("a.jpg", "b.jpg", "=c.jpg", " d.jpg")]
    for path in paths:
        path.touch()
    return list(map(str, paths))


@pytest.fixture
def table(tmp_path):
    return tmp_path / "labels.csv"


def test_every_action_is_in_a_plain_table_and_can_be_undone(files, table):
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


def test_the_users_own_rows_and_columns_survive(files, table):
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


def test_two_writers_and_an_undo_lose_nothing_of_each_other(files, table):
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
