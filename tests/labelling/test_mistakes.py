"""In Chromium, slips of the hand and views that are out of date save nothing that was not meant."""

import os
import random
import re

import pytest
from playwright.sync_api import expect

from tests import tables
from tests.labelling.browsing import expect_labelled, expect_message, look, press
from tests.labelling.labels import kind, saved
from tests.labelling.server import serving
from tests.processes import wait_until


@pytest.fixture
def table(tmp_path):
    return tmp_path / "labels.csv"


@pytest.fixture
def ready(page, collection, table, tmp_path):
    """A page with 8 labels in city, closed, indoor and open, and 24 guesses."""
    taught = sorted(collection[0].glob("*/*-0[01].jpg"))
    tables.write(table, [{"path": path, "label": kind(path)} for path in taught])
    for folder in collection:
        (tmp_path / folder.name).symlink_to(folder)
    with serving(tmp_path, table) as (address, _):
        page.goto(address)
        expect(page.locator(".guess span")).to_have_count(24)
        expect_labelled(page, 8)
        look(page)
        yield page


def name_of(page, at):
    return page.locator(".card").nth(at).get_attribute("title")


def test_undo_returns_to_the_photo_even_after_the_batchs_last(ready, table):
    first, last = name_of(ready, 0), name_of(ready, 23)
    press(ready, "1", "z", "2")
    expect_message(ready, "labelled closed")
    assert (saved(table)[first], len(saved(table))) == ("closed", 9)
    press(ready, *"3" * 23)
    expect_labelled(ready, 32)
    expect(ready.locator(".guess span")).to_have_count(24)
    press(ready, "z")
    expect_message(ready, "Undone: 1 image labelled indoor")
    press(ready, "y")
    expect_message(ready, "Redone: 1 image labelled indoor")
    press(ready, "z", "4")
    expect_message(ready, "labelled open")
    assert (saved(table)[last], len(saved(table))) == ("open", 32)


@pytest.mark.parametrize("how", ["button", "keys", "as the next batch appears"])
def test_accepting_twice_accepts_one_batch(how, ready, table):
    if how == "button":
        ready.dblclick("#accept-all")
    elif how == "keys":
        press(ready, "Shift+Enter", "Shift+Enter")
    else:
        ready.evaluate("""() => new MutationObserver((_, observer) => {
            observer.disconnect();
            setTimeout(() => document.getElementById("accept-all").click());
        }).observe(document.getElementById("grid"), { childList: true })""")
        press(ready, "Shift+Enter")
    expect_labelled(ready, 32)
    expect(ready.locator(".guess span")).to_have_count(24)
    press(ready, "z")  # it comes after all else that was sent
    expect_message(ready, "Undone: Accepted for 24")
    assert len(saved(table)) == 8


def test_accepting_leaves_what_another_tab_has_corrected(ready, table):
    ready.route("**/api/labels", lambda route: route.fulfill(json={"labels": []}))  # it lags
    other = ready.context.new_page()
    other.goto(ready.url)
    expect_labelled(other, 8)
    expect(other.locator(".guess span")).to_have_count(24)
    name = name_of(ready, 0)
    assert "open" not in ready.locator(".guess span").first.inner_text()
    other.locator(f'.card[title="{name}"]').click()
    press(other, "4")
    expect_labelled(other, 9)
    press(ready, "Shift+Enter")
    expect_message(ready, "Accepted for 23")
    assert saved(table)[name] == "open"


def test_a_rename_can_be_undone_without_trace_after_a_reload(ready, table):
    names = ready.locator("#categories .name span")
    ready.get_by_label("Rename or merge closed").press("Enter")
    press(ready, "Backspace", "Enter")  # an empty box does nothing
    expect(ready.locator("#chooser")).to_be_visible()
    ready.keyboard.type("wood")
    press(ready, "Enter")
    expect(ready.locator(".guess span", has_text="wood").first).to_be_visible()
    ready.reload()
    expect(names).to_have_text(["city", "wood", "indoor", "open"])
    expect(ready.locator(".guess span")).to_have_count(24)
    press(ready, "z")
    expect_message(ready, "Undone: closed is now wood")
    look(ready)
    press(ready, "Shift+Enter")
    expect_labelled(ready, 32)
    assert set(saved(table).values()) == {"city", "closed", "indoor", "open"}


def test_a_key_labels_only_the_enlarged_photo(ready, table):
    for at in (0, 1):
        ready.locator(".card").nth(at).click()
    ready.locator(".card").nth(2).dblclick()
    press(ready, "4")
    expect_labelled(ready, 9)
    assert saved(table)[name_of(ready, 2)] == "open"


def test_a_category_is_deleted_only_when_that_is_confirmed(ready, table):
    ready.get_by_label("Delete city").dblclick()
    expect(ready.locator("#question")).to_contain_text("city and its 2 labels")
    ready.get_by_text("Delete it").click()
    expect_labelled(ready, 6)
    ready.reload()
    expect_labelled(ready, 6)
    press(ready, "Delete")  # on an image without a label
    expect_message(ready, "Nothing changed")
    press(ready, "z")
    expect_labelled(ready, 8)
    assert len(saved(table)) == 8


def test_a_chooser_opened_on_a_cyrillic_layout_completes_a_late_category(ready):
    held = []
    ready.route("**/api/create", lambda route: held.append(route))
    press(ready, "c")
    ready.keyboard.type("inside town")
    with ready.expect_request("**/api/create"):
        press(ready, "Enter")
    ready.locator("#grid").dispatch_event("keydown", {"key": "д", "code": "KeyL"})
    ready.keyboard.type("town")
    expect(ready.locator("#chooser li")).to_have_text(["New category: town"])
    held[0].continue_()  # the category arrives while the list is open
    expect(ready.locator("#chooser li")).to_have_text(["inside town", re.compile("^New")])


def test_skipped_images_stay_away_when_the_table_gains_a_missing_file(ready, table):
    def shown():
        return set(ready.locator(".card").evaluate_all("cards => cards.map((x) => x.title)"))

    skipped = shown()
    press(ready, "n")
    expect(ready.locator("#unskip")).to_contain_text("24 skipped")
    tables.write(table, [*tables.read(table), {"path": "gone.jpg", "label": "city"}])
    expect_labelled(ready, 9)
    ready.reload()
    expect(ready.locator(".guess span")).to_have_count(24)
    assert skipped.isdisjoint(shown())
    expect(ready.locator("#problems")).to_contain_text("gone.jpg: ")


def test_a_checked_label_is_off_the_list_on_coming_back_to_it(ready):
    ready.click("[data-view=suspects]")
    expect(ready.locator(".card")).to_have_count(8)
    checked = name_of(ready, 0)
    press(ready, "k")
    expect_message(ready, "Confirmed 1 label")
    ready.get_by_role("button", name="3 indoor").click()
    expect(ready.locator("#grid h3")).to_contain_text("Labelled indoor")
    ready.reload()
    expect(ready.locator("#grid h3")).to_contain_text("Labelled indoor")
    ready.go_back()
    expect(ready.locator(".card")).to_have_count(7)
    expect(ready.locator(f'.card[title="{checked}"]')).to_have_count(0)


def test_none_of_these_has_a_key(ready, table):
    press(ready, "0")
    expect_labelled(ready, 9)
    assert saved(table)[name_of(ready, 0)] == "none"
    press(ready, "c")
    ready.keyboard.type("moor")
    press(ready, "Enter")
    expect(ready.locator("#categories kbd")).to_have_text(list("123450"))


def test_an_older_copy_that_is_saved_with_the_tab_closed_loses_nothing(ready, table):
    open_in_spreadsheet = tables.read(table)
    press(ready, "Shift+Enter")
    expect_labelled(ready, 32)
    address = ready.url
    ready.goto("about:blank")
    tables.write(table, open_in_spreadsheet)
    ready.goto(address)
    expect_message(ready, "24 labels from this page put back")
    assert len(saved(table)) == 32


def test_a_label_waits_until_a_half_saved_table_is_whole(ready, table):
    whole = table.read_bytes()
    table.write_bytes(b"")
    press(ready, "1")
    expect_labelled(ready, 9)
    expect(ready.locator("#obstacle")).to_contain_text("Your latest labels are kept")
    assert table.read_bytes() == b""
    table.write_bytes(whole)
    expect(ready.locator("#obstacle")).to_be_hidden()
    assert len(saved(table)) == 9


def test_a_narrow_window_keeps_everything_legible(page, photos, table):
    names = [f"holiday pictures from the coast of {place}" for place in ("Devon", "Dorset")]
    tables.write(
        table, [{"path": x, "label": y} for x, y in zip(photos.iterdir(), names, strict=False)]
    )
    page.set_viewport_size({"width": 700, "height": 720})
    with serving(photos, table) as (address, _):
        page.goto(address)
        expect(page.locator("#grid.clusters .card").first).to_be_visible()
        press(page, "1")
        expect_message(page, "Devon")
        is_whole = "nodes => nodes.every((x) => x.scrollWidth <= x.clientWidth)"
        assert page.locator("html, #scroller, #categories span").evaluate_all(is_whole)
        message, undo = (page.locator(x).bounding_box() for x in ("#message", "#undo"))
        assert message["y"] + message["height"] <= undo["y"]
        page.wait_for_load_state("networkidle")
        assert page.locator(".card img").first.evaluate("x => x.naturalWidth >= x.clientWidth")


@pytest.mark.parametrize("seed", range(2))
def test_interleaved_editors_never_lose_or_invent_a_label(seed, ready, table):
    rng = random.Random(seed)
    tabs = [ready, ready.context.new_page()]
    tabs[1].goto(ready.url)
    expect(tabs[1].locator(".guess span")).to_have_count(24)
    names = ["city", "closed", "indoor", "open"]
    truth = saved(table)
    sheet, edited = tables.read(table), {}
    for event in rng.choices(["label", "accept", "open", "edit", "save"], [3, 4, 1, 2, 1], k=40):
        tab, at = rng.choice(tabs), rng.randrange(12)
        if event in ("label", "accept"):
            card = tab.locator(".card").nth(at)
            name = card.get_attribute("title")
            guess = card.locator(".guess").inner_text().removesuffix("?")
            card.click()
            if event == "label":
                truth[name] = rng.choice(names)
            else:
                truth.setdefault(name, guess)
            press(tab, str(names.index(truth[name]) + 1) if event == "label" else "Enter", "Escape")
        elif event == "open":
            sheet, edited = tables.read(table), {}
        elif event == "edit":
            row = rng.choice(sheet[:8])
            row["label"] = edited[os.path.basename(row["path"])] = rng.choice(names)
        else:
            tables.write(table, sheet)
            truth |= edited
            edited = {}
        wait_until(lambda: saved(table) == truth)  # noqa: B023
    for tab in tabs:
        expect_labelled(tab, len(truth))
    assert saved(table) == truth
