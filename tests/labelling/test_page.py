"""The page in Chromium, with the slips that people make."""

import io
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from scenesig.errors import MissingWeights
from scenesig.labelling import session as sessions
from scenesig.labels.table import WAS
from tests import tables
from tests.labelling.person import numbers, saved, teach, written
from tests.processes import wait_until
from tests.workflows.archive import retag, tags


@pytest.fixture
def served(start):
    served = start()
    teach(served.session, "sea", "wood")
    return served


@pytest.fixture
def slow(monkeypatch):
    """The server takes a second over each question and each answer."""
    for name in ("question", "answer"):
        quick = getattr(sessions.LabellingSession, name)
        monkeypatch.setattr(
            sessions.LabellingSession, name, lambda *x, f=quick: time.sleep(1) or f(*x)
        )


def visit(page, served, place):
    page.goto(f"{served.address}#/{place}")
    ready(page)


def ready(page):
    expect(page.locator(".stage")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def names(page, state=None):
    cards = ".card" + (f'[aria-pressed="{state}"]' if state else "")
    return page.locator(f"{cards} img").evaluate_all("(all) => all.map((x) => x.alt)")


def finish_batch(page):
    shown = names(page)
    press(page, "Enter")
    wait_until(lambda: names(page) != shown)


def expect_message(page, text):
    expect(page.locator("#message")).to_contain_text(text)


def test_from_a_theme_to_tags_by_keyboard_alone(page, start):
    served = start(None, exhaustive=False)
    page.goto(served.address)
    page.locator("#themes a").first.wait_for()
    while not page.evaluate("document.activeElement.matches('#themes a')"):
        press(page, "Tab")
    press(page, "Enter")
    ready(page)
    shown = names(page)
    page.keyboard.type("<b>=sea & s/v")
    press(page, "Tab", "Tab", "Space", "ArrowDown", "s", "Enter")
    expect(page.locator("h1 b")).to_have_text("<b>=sea & s/v")
    answers = {name: x for (name, _), x in saved("photos/.scenesig/labels.csv").items()}
    assert answers == {x: x != shown[0] for x in shown if x != shown[6]}
    page.locator("#write").press("Enter")
    page.locator("#form .primary").press("Enter")
    expect(page.locator("#form .primary")).to_have_text("Done")
    assert tags(next(Path("photos").rglob(shown[1]))) == ["Scene/<b>=sea & s|v"]


@pytest.mark.parametrize("width", [1280, 700])
def test_photos_fill_the_window(page, served, width):
    page.set_viewport_size({"width": width, "height": 720})
    for place in ("tag/unsure/sea", "browse"):
        visit(page, served, place)
        boxes = page.locator(".card").evaluate_all(
            "(all) => all.map((x) => x.getBoundingClientRect())"
        )
        assert sum(box["bottom"] <= 720 for box in boxes) >= (24 if width == 1280 else 12)
        assert page.evaluate("document.documentElement.scrollWidth") == width


# Fault 1: keys that land on a photo that was not meant.


def test_a_key_changes_only_the_photo_under_the_cursor(page, served, slow):
    visit(page, served, "tag/unsure/sea")
    shown = names(page)
    press(page, *["ArrowDown"] * 5, *["ArrowRight"] * 7, "Space", "Delete", "1", "ArrowLeft", "s")
    assert (names(page, "true"), names(page, "mixed")) == ([shown[23]], [shown[22]])


@pytest.mark.parametrize("how", ["doubled", "held", "clicked twice", "typed ahead"])
def test_no_key_answers_for_a_batch_that_is_unseen(page, served, slow, how):
    visit(page, served, "tag/unsure/sea")
    shown, before = names(page), saved()
    if how == "clicked twice":
        page.get_by_role("button", name="Done").dblclick()
    else:
        page.keyboard.down("Enter")
    while names(page) in (shown, []):
        if how == "held":
            page.keyboard.down("Enter")
        elif how != "clicked twice":
            page.keyboard.up("Enter")
            press(page, *(["Enter"] if how == "doubled" else ["Space", "s"]))
            page.wait_for_timeout(30)
    if how != "held":
        expect_message(page, "Not taken")
    ready(page)
    if how == "held":
        page.keyboard.down("Enter")
        page.wait_for_timeout(1500)
    assert saved() == before | {(name, "sea"): False for name in shown}
    assert names(page, "false") == names(page)


def test_a_name_that_is_typed_while_the_photos_load_is_whole(page, served, slow):
    page.goto(f"{served.address}#/new/photo/{numbers(served.session, 'town')[0]}")
    page.keyboard.type("sv town")
    ready(page)
    press(page, "Enter")
    page.keyboard.type("more s")
    page.wait_for_url("**/tag/**")
    ready(page)
    assert [key for key, is_yes in saved().items() if "town" in key[1] and is_yes] == [
        ("town0.jpg", "sv town")
    ]
    assert names(page, "false") == names(page)


# Fault 2: steps that were no undo steps.


@pytest.mark.parametrize("kind", ["unsure", "check"])
def test_skipping_or_confirming_is_a_step_of_its_own(page, served, kind):
    visit(page, served, f"tag/{kind}/sea")
    shown, before = names(page), saved()
    for _ in shown if kind == "unsure" else ():
        press(page, "s", "ArrowRight")
    finish_batch(page)
    assert set(shown).isdisjoint(names(page))
    page.reload()
    page.locator("#undo").click()
    expect_message(page, "Undone")
    assert (names(page), saved()) == (shown, before)
    assert [x["name"] for x in served.session.question(kind, "sea")["cards"]] == shown
    press(page, "Control+Shift+z")
    expect_message(page, "Done again")
    assert set(shown).isdisjoint(x["name"] for x in served.session.question(kind, "sea")["cards"])


def test_a_search_changes_nothing_nor_is_it_repeated(page, served, monkeypatch):
    searches = []

    def search(phrases, paths, *others):
        searches.append(phrases)
        if phrases == ["fog"]:
            raise MissingWeights("there is no network")
        return np.array([[0.0 if "town" in Path(path).name else -20] for path in paths])

    monkeypatch.setattr("scenesig.labelling.browser.ask_about", search)
    before = saved()
    page.goto(f"{served.address}#/new/words/fog")
    expect(page.locator(".stage")).to_contain_text("there is no network")
    visit(page, served, "browse")
    page.get_by_label("Search in words").fill("town")
    press(page, "Enter")
    page.get_by_text("Make this a tag").click()
    expect(page.get_by_label("The tag's name")).to_have_value("town")
    for move in (page.go_back, page.reload):
        move()
        expect(page.locator(".standing")).to_have_text("60 photos")
    assert (searches, saved()) == ([["fog"], ["town"]], before)
    expect(page.locator("#undo")).to_be_disabled()
    assert [tag["name"] for tag in served.session.state()["tags"]] == ["sea", "wood"]


# Fault 3: a spreadsheet's edit that was reverted.


@pytest.mark.parametrize("deleted", ["", WAS])
def test_a_spreadsheets_edit_stands_though_the_page_once_undid_the_same(page, served, deleted):
    sheet = tables.read("labels.csv")
    visit(page, served, "browse?tag=sea&folder=1")
    page.get_by_alt_text("sea0.jpg").click()
    page.locator(".chip", has_text="sea").click()
    wait_until(lambda: not saved()["sea0.jpg", "sea"])
    press(page, "Escape", "Control+z")
    expect_message(page, "Undone")
    for row in sheet:
        is_edited = row["path"].endswith("sea0.jpg")
        row |= {"label": "", "not": "sea"} if is_edited else {"not": ""}
        row.pop(deleted, None)
    tables.write("labels.csv", sheet)
    visit(page, served, "tag/check/sea")
    assert names(page, "false") == ["sea0.jpg"]
    assert not saved()["sea0.jpg", "sea"]


# Fault 4: views that disagreed with each other.


def test_every_answer_comes_up_to_be_checked(page, served):
    visit(page, served, "browse?folder=2")
    page.get_by_text("Answer for all").click()
    page.locator("#form input").fill("trip")
    press(page, "Enter")
    wait_until(lambda: len(saved()) == 110)
    visit(page, served, "tag/check/trip")
    checked = []
    while names(page):
        ready(page)
        checked += names(page)
        finish_batch(page)
    expect(page.locator(".stage")).to_have_text("You have checked every answer.")
    assert sorted(checked) == sorted(os.listdir("photos/2021"))


def write(page):
    page.locator("#write").click()
    for step in ("Preview", "Write", "Done"):
        page.locator("#form .primary", has_text=step).click()


def test_a_newer_answer_outranks_a_tag_that_the_catalogue_once_removed(page, served):
    written(served.session)
    retag("photos/2020/sea0.jpg", "sea")
    visit(page, served, "browse?tag=sea&folder=1")
    page.get_by_alt_text("sea0.jpg").click()
    page.locator(".chip", has_text="sea").click(click_count=2)
    press(page, "Escape")
    write(page)
    assert tags("photos/2020/sea0.jpg") == ["Scene/sea"]


def test_another_parent_keyword_is_announced(page, served):
    written(served.session)
    page.goto(served.address)
    page.locator("#write").click()
    page.get_by_label("Parent keyword").fill("Place")
    press(page, "Enter")
    expect(page.locator(".outcome")).to_contain_text("The tags under Scene stay")


def test_a_measurement_outlasts_a_new_name_or_a_capital_letter(page, served):
    teach(served.session, "sea", count=45)
    visit(page, served, "tag/measure/sea")
    count = len(names(page))
    assert 1 < count < 24  # all that it has guessed, so the share is exact
    press(page, "Space", "Enter")
    share = f"{100 * (count - 1) / count + 1e-9:.0f}%"
    figure = f"{share} right ({share}\N{EN DASH}{share})"
    expect(page.locator(".standing")).to_contain_text(figure)
    page.get_by_text("Edit").click()
    page.locator("#form input").first.fill("ocean")
    press(page, "Enter")
    expect(page.locator("h1 b")).to_have_text("ocean")
    sheet = tables.read("labels.csv")
    next(row for row in sheet if row["label"] == "ocean")["label"] = "Ocean"
    tables.write("labels.csv", sheet)
    page.goto(served.address)
    expect(page.locator("#tags b")).to_have_text(["ocean", "wood"])
    expect(page.locator("#tags a").first).to_contain_text(figure)


def test_a_deleted_tag_shifts_no_key(page, served):
    visit(page, served, "tag/unsure/sea")
    page.get_by_text("Edit").click()
    page.get_by_label("Delete this tag").check()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#tags b")).to_have_text(["wood"])
    visit(page, served, "tag/unsure/wood")
    press(page, "1", "2")
    assert (names(page, "true"), {tag for _, tag in saved()}) == ([], {"wood"})


# Fault 5: messages, and photos that are gone.


def test_a_message_lies_above_the_large_view_until_it_is_mended(page, served):
    visit(page, served, "browse")
    page.locator(".card").first.click()
    shutil.copy("labels.csv", "whole.csv")
    Path("labels.csv").write_text("my,shopping\n")
    expect_message(page, "no header row")
    press(page, "Escape")
    page.locator(".card").first.click()
    message = page.locator("#message")
    hidden = message.screenshot(style="#viewer { visibility: hidden } ::backdrop { display: none }")
    assert colour_of(message.screenshot()) == colour_of(hidden)
    shutil.copy("whole.csv", "labels.csv")
    expect(message).to_be_hidden()


def colour_of(png):
    return Image.open(io.BytesIO(png)).getpixel((8, 8))


def test_answers_for_deleted_photos_do_not_count(page, served, monkeypatch):
    monkeypatch.setattr(sessions, "_FRESH_SECONDS", 0)
    served.session.answer("start", "mine", [0], [], [])
    page.goto(served.address)
    expect(page.locator("#tags b")).to_have_text(["mine", "sea", "wood"])
    os.remove(served.session.indexer.paths[0])
    expect(page.locator("#tags b")).to_have_text(["sea", "wood"])
    assert served.session.state()["tags"][0]["answers"] == 9


def test_an_answer_covers_a_burst_unless_it_is_parted(page, start):
    for name in ("a", "b"):
        shutil.copy("photos/2020/sea0.jpg", f"photos/2020/sea0{name}.jpg")
    served = start()
    for tag, parted, expected in [("all", False, 3), ("one", True, 1)]:
        visit(page, served, "new/photo/0")
        page.keyboard.type(tag)
        if parted:
            page.locator(".card").first.click(button="right")
            page.get_by_text("Answer for the first alone").click()
            press(page, "Escape")
        page.get_by_text("Make the tag").click()
        page.wait_for_url("**/tag/**")
        assert sum(is_yes for (_, name), is_yes in saved().items() if name == tag) == expected
