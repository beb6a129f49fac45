"""The label table, which tabs and a spreadsheet change at once."""

import os
import random
import shutil
from pathlib import Path

import pytest

from scenesig import ScenesigError
from scenesig.labelling import journalled_table
from scenesig.labelling.journal import TALLY, journal_path
from scenesig.labelling.store import LabelStore
from scenesig.labels.editable_table import EditableTable
from scenesig.labels.table import WAS
from scenesig.workflows import gather_decisions
from tests import tables
from tests.labelling.person import saved

FIXTURES = Path(__file__).parents[1] / "fixtures"
TABLE = Path("labels.csv")


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def say(store, tag, yes="", no="", **options):
    """Each letter is a file."""
    answers = {os.path.realpath(x): y for y, names in [(True, yes), (False, no)] for x in names}
    return store.answer(tag, answers, **options)


def held(store):
    entries = store.current()[0].items()
    return {(Path(path).name, x.label): x.is_yes for path, y in entries for x in y.answers}


def yeses(**labels):
    return dict.fromkeys(labels.items(), True)


def test_the_plain_table_follows_every_action_that_undo_can_reverse():
    store = LabelStore(TABLE)
    states, actions = [], []
    for act in [
        lambda: say(store, "sea", "a=", "b"),
        lambda: say(store, "-wood; 1", "ab", "c"),
        lambda: say(store, "sea", "b"),
        lambda: store.rename("sea", "Sea"),
        lambda: store.rename("-wood; 1", "Sea"),
        lambda: store.rename("Sea", None),
    ]:
        states.append(held(store))
        actions.append(act())
        assert held(LabelStore(TABLE)) == held(store) == saved() != states[-1]
    for action, state in zip(actions[::-1], states[::-1], strict=True):
        store.undo(action)
        assert held(store) == saved() == state


def test_what_the_user_added_to_the_table_survives():
    TABLE.write_bytes("My list\r\nwho;Path;label\r\nAndré;a;sea\r\nto do\r\n".encode("cp1252"))
    store = LabelStore(TABLE)
    store.answer("sea", {os.path.realpath("a"): None, os.path.realpath("b"): True})
    expected = f"My list\nwho;Path;label;{WAS}\nAndré;a;;#1:\nto do\n;b;sea;#1:sea=yes@0\n"
    assert TABLE.read_text("cp1252") == expected
    say(store, "海", "a")
    assert "save it as CSV UTF-8" in store.obstacle


@pytest.mark.parametrize("text", ["my,shopping\nlist,here\n", "path,label,predicted\na,sea,sea\n"])
def test_a_file_that_is_not_a_label_table_is_never_overwritten(text):
    store = LabelStore(TABLE)
    TABLE.write_text(text)
    with pytest.raises(ScenesigError, match=r"no header row|a table that scenesig wrote"):
        say(store, "sea", "a")
    assert TABLE.read_text() == text


def test_an_undo_spares_what_another_writer_did_since():
    first, second = LabelStore(TABLE), LabelStore(TABLE)
    action = say(first, "sea", "ab")
    say(second, "sea", no="b")
    first.undo(action)
    assert held(second) == {("b", "sea"): False}


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_row_that_is_deleted_stays_deleted(is_stopped):
    store = LabelStore(TABLE)
    say(store, "sea", "abc")
    sheet = tables.read(TABLE)
    say(store, "sea", "d")
    tables.write(TABLE, [row for row in sheet if row["path"] != "b"])
    assert held(LabelStore(TABLE) if is_stopped else store) == yeses(a="sea", c="sea", d="sea")
    TABLE.unlink()
    assert held(LabelStore(TABLE)) == {}


@pytest.mark.parametrize("written", [0, 45])
def test_a_table_that_is_being_saved_is_left_alone(written, monkeypatch):
    store = LabelStore(TABLE)
    say(store, "sea", "ab")
    older = TABLE.read_bytes().replace(b"b,sea", b"b,lake")
    say(store, "wood", "c")
    monkeypatch.setattr(journalled_table, "QUIET_SECONDS", 100)
    with TABLE.open("wb", buffering=0) as stream:
        stream.write(older[:written])
        say(store, "town", "d")
        assert (len(held(store)), bool(store.obstacle)) == (4, True)
        stream.write(older[written:])
    assert TABLE.read_bytes() == older
    os.utime(TABLE, (0, 0))
    assert held(store) == saved() == yeses(a="sea", b="lake", c="wood", d="town")
    assert not store.obstacle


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
def test_a_spreadsheet_may_save_at_any_step_of_our_own_saving(owner, step, is_before, monkeypatch):
    store = LabelStore(TABLE)
    say(store, "sea", "ab")
    unsaved = [TABLE.read_bytes().replace(b"b,sea", b"b,lake")]
    say(store, "wood", "c")
    original = getattr(owner, step)

    def interrupted(*arguments):
        if is_before and unsaved:
            TABLE.write_bytes(unsaved.pop())
        result = original(*arguments)
        if unsaved:
            TABLE.write_bytes(unsaved.pop())
        return result

    monkeypatch.setattr(owner, step, interrupted)
    say(store, "town", "d")
    assert held(store) == saved() == yeses(a="sea", b="lake", c="wood", d="town")


def test_answers_wait_for_a_locked_table_even_across_a_restart(monkeypatch):
    store = LabelStore(TABLE)
    say(store, "sea", "a")
    replace = Path.replace

    def unless_locked(draft, target):
        if target.name == TABLE.name:
            raise PermissionError(13, "in use by another process")
        return replace(draft, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", unless_locked)
        patch.setattr("scenesig.files.atomic._RETRY_SECONDS", ())
        say(store, "wood", "bc")
        assert "in use" in store.obstacle
        assert len(held(LabelStore(TABLE))) == 3
    assert len(saved()) == 1
    assert held(LabelStore(TABLE)) == saved() == yeses(a="sea", b="wood", c="wood")


def test_an_answer_for_many_is_kept_but_not_learnt():
    for name in "ab":
        Path(name).touch()
    store = LabelStore(TABLE)
    store.undo(store.undo(say(store, "sea", "ab", unlearnt=[os.path.realpath("b")])))
    store.rename("sea", "coast")
    decisions = gather_decisions(TABLE)
    assert (len(decisions.found), decisions.to_learn()) == (2, [(os.path.realpath("a"), "coast")])


@pytest.mark.parametrize(
    ("version", "table"),
    [
        (1, "path,label,scenesig_revision_1\na.jpg,sea,\n"),
        (2, (FIXTURES / "labels-2.csv").read_text("utf-8")),
    ],
)
def test_a_journal_of_each_format_is_read(version, table, tmp_path):
    TABLE.write_text(table, "utf-8")
    journal = journal_path(TABLE.resolve())
    shutil.copy(FIXTURES / f"journal-{version}.json", journal)
    journal.write_text(journal.read_text().replace("/photos", str(tmp_path)))
    store = LabelStore(TABLE)
    assert held(store) == saved()
    assert {x for x, is_yes in saved().items() if is_yes} == {("a.jpg", "sea"), ("b.jpg", "wood")}
    assert store.current()[1][TALLY, "sea", ""]["counts"] == [9, 1, 0]
    assert store.last_written()["group"] == "Place"


@pytest.mark.parametrize("seed", range(12))
def test_two_tabs_with_an_outside_editor_never_lose_or_invent_an_answer(seed):
    rng = random.Random(seed)
    store = LabelStore(TABLE)
    say(store, "sea", "a")
    truth = yeses(a="sea")
    steps = [[], []]  # each tab's actions, with the answer before and after

    def opened():
        return [{name: cell or "" for name, cell in row.items()} for row in tables.read(TABLE)]

    sheet, edits = opened(), {}

    def settle(key, answer):
        truth.pop(key, None)
        truth.update({} if answer is None else {key: answer})

    def edit(row, tag, answer):
        """Return whether that is a change of the row."""
        cells = [x for name in ("label", "also") for x in row.get(name, "").split(";") if x]
        said = dict.fromkeys(cells, True) | dict.fromkeys(
            filter(None, row.get("not", "").split(";")), False
        )
        before, said[tag] = said.get(tag), answer
        row["label"], *others = [x for x, y in said.items() if y] or [""]
        for other in sheet:
            other.update({name: other.get(name, "") for name in ("also", "not")})
        row.update(
            {"also": ";".join(others), "not": ";".join(x for x, y in said.items() if y is False)}
        )
        return before != answer

    for _ in range(150):
        tab, key = rng.choice(steps), (rng.choice("abcde"), rng.choice(["sea", "wood"]))
        event = rng.choice("answer answer accept undo open edit save columns restart".split())
        answer = rng.random() < 0.6
        if event in ("answer", "accept"):
            files = (key[0], "") if answer else ("", key[0])
            if action := say(store, key[1], *files, may_replace=event == "answer"):
                assert event == "answer" or key not in truth
                tab.append((action, key, truth.get(key), answer))
                settle(key, answer)
        elif event == "undo" and tab:
            action, key, before, after = tab.pop()
            store.undo(action)
            settle(key, before if truth.get(key) == after else truth.get(key))
        elif event in ("open", "columns"):
            sheet, edits = opened(), {}
        if event in ("edit", "columns") and sheet:
            row = rng.choice(sheet)
            key, answer = (row["path"], key[1]), rng.choice([True, False, None])
            if key not in edits and edit(row, key[1], answer):
                edits[key] = answer
        if event in ("save", "columns") and sheet:
            # An edit in a column that is then deleted says nothing, so `not` goes only if unedited.
            deleted = rng.choice([[WAS], [WAS, "not"][: 1 + (not edits)], ["not"][: not edits]])
            deleted = deleted * (event == "columns")
            tables.write(
                TABLE, [{x: y for x, y in row.items() if x not in deleted} for row in sheet]
            )
            for pair in edits.items():
                settle(*pair)
            edits = {}
            if deleted:
                held(store)
                sheet = opened()
        if event == "restart" or rng.random() < 0.2:
            store = LabelStore(TABLE)
        assert held(store) == truth == saved()
