"""In Chromium, the views that wait for the whole collection."""

import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from scenesig.errors import OutputError
from scenesig.labelling import LabellingPage, indexer, learner, session
from scenesig.labels.editable_table import EditableTable
from scenesig.labels.examples import read_examples
from scenesig.workflows.survey import Survey
from tests import tables
from tests.labelling.browsing import expect_labelled, expect_message, look, press
from tests.labelling.labels import kind, saved
from tests.workflows.archive import make_archive


@pytest.fixture
def table(large_folder, tmp_path):
    taught = sorted(large_folder.glob("*-0?.jpg"))
    tables.write(tmp_path / "labels.csv", [{"path": x, "label": kind(x)} for x in taught])
    return tmp_path / "labels.csv"


@pytest.fixture
def visit(page, large_folder, table):
    """Serve 240 images from this process, so that a test can make things fail."""

    @contextmanager
    def visit():
        with LabellingPage(large_folder, table, "scene", jobs=0) as served:
            threading.Thread(
                target=served.serve, kwargs={"open_browser": False}, daemon=True
            ).start()
            page.goto(served.address)
            yield served
            page.goto("about:blank")

    return visit


def titles(page):
    return page.locator(".card").evaluate_all("cards => cards.map((x) => x.title)")


def test_accepting_page_after_page_reaches_every_image_once(visit, page, table, monkeypatch):
    monkeypatch.setattr(session, "PAGE", 20)
    with visit():
        expect(page.locator(".guess span")).to_have_count(24)
        press(page, "b")
        expect(page.locator("#page-number")).to_have_text("1 of 3 · 50 images")
        look(page)
        seen = []
        for number in (1, 2, 3):
            expect(page.locator("#page-number")).to_contain_text(f"{number} of 3")
            seen += titles(page)
            press(page, "Shift+Enter")
            expect_labelled(page, 40 + len(seen))
            press(page, "n")
    assert len(set(seen)) == 50
    assert sum(row["teaches"] == "no" for row in tables.read(table)) > 40
    assert set(map(kind, seen)) == {"city"}
    assert [row["label"] for row in tables.read(table)[40:]] == ["city"] * 50


def test_a_list_that_is_still_growing_is_completed_behind_the_page(visit, page, monkeypatch):
    go_on = threading.Event()
    whole = Survey.judged

    def in_two_parts(*arguments):
        for count, pair in enumerate(whole(*arguments)):
            if count == 30:
                go_on.wait()
            yield pair

    monkeypatch.setattr(Survey, "judged", in_two_parts)
    monkeypatch.setattr(learner, "_LEAST_TO_BROWSE", 30)
    with visit():
        expect(page.locator(".guess span")).to_have_count(24)
        press(page, "b")
        expect(page.locator("#page-number")).to_have_text("1 of 1 · 20 images")
        first = titles(page)
        go_on.set()
        expect(page.locator("#page-number")).to_have_text("1 of 2 · 50 images")
        assert titles(page) == first
        press(page, "n")
        expect(page.locator(".card")).to_have_count(30)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_crash_in_the_background_is_shown(visit, page, monkeypatch):
    monkeypatch.setattr(indexer, "describe_fitting_range", lambda *_: 1 / 0)
    with visit():
        expect_message(page, "ZeroDivisionError")
        expect(page.locator("#hint")).to_have_text("Nothing is left to suggest.")


def test_a_locked_table_fails_no_click(visit, page, table, monkeypatch):
    def refuse(*_):
        raise OutputError("it is open in a spreadsheet")

    with visit():
        expect(page.locator(".guess span")).to_have_count(24)
        with monkeypatch.context() as patch:
            patch.setattr(EditableTable, "save", refuse)
            press(page, "1", "2")
            expect_labelled(page, 42)
            expect(page.locator("#obstacle")).to_contain_text("open in a spreadsheet")
        expect(page.locator("#obstacle")).to_be_hidden()
    assert len(saved(table)) == 42


def test_spot_checks_give_a_precision_that_outlasts_a_restart(visit, page, table):
    with visit():
        expect(page.locator(".guess span")).to_have_count(24)
        press(page, "p")
        expect(page.locator("#grid h3")).to_have_count(4)
        look(page)
        first, second = titles(page)[:2]
        press(page, "x", "Enter")
        expect_labelled(page, 41)
        press(page, "x", "o", "p", "Enter")
        expect_labelled(page, 42)
        press(page, "x", "Enter")  # a slip, which Yes puts right
        expect_labelled(page, 43)
        press(page, "ArrowLeft", "Enter", "n")
        expect_message(page, "Answer for these first")
        expect(page.locator("#grid")).to_have_attribute("aria-busy", "false")
        expect(page.locator("#precision")).to_be_hidden()
        press(page, "Shift+Enter")
        expect(page.locator("#precision")).to_contain_text("by 60 answers")
    assert (saved(table)[first], saved(table)[second]) == ("none", "open")
    with visit():
        expect(page.locator("#categories small").first).to_contain_text("87% right (")


def test_words_bring_candidates_that_count_only_once_confirmed(tiny_siglip, page, tmp_path):
    make_archive(tmp_path)
    table = tmp_path / "labels.csv"
    with LabellingPage(tmp_path / "photos", table, "colour", jobs=0) as served:
        threading.Thread(target=served.serve, kwargs={"open_browser": False}, daemon=True).start()
        page.goto(served.address)
        expect(page.locator(".card")).to_have_count(12)
        press(page, "w")
        page.keyboard.type("water=sea")
        press(page, "Enter")
        expect(page.locator(".guess span")).to_have_text(["water?"] * 4)
        expect_labelled(page, 0)
        look(page)
        press(page, "Shift+Enter")
        expect_labelled(page, 4)
        page.goto("about:blank")
    labels = read_examples(table).labels
    assert {(Path(path).name[:3], label) for path, label in labels.items()} == {("sea", "water")}
