"""Working the labelling page in a browser."""

from playwright.sync_api import expect


def look(page):
    """The page accepts nothing in the moment after images have appeared unasked."""
    page.wait_for_timeout(750)


def expect_labelled(page, count):
    expect(page.locator("#progress")).to_contain_text(f" {count} labelled")
    expect(page.locator("#grid")).to_have_attribute("aria-busy", "false")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def expect_message(page, text):
    expect(page.locator("#message")).to_contain_text(text)
