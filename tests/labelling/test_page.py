"""The real command, with its guards over HTTP and its page in Chromium."""

import http.client
import json
import re
import shutil
from collections import Counter
from contextlib import closing
from urllib.parse import urlsplit

import psutil
from playwright.sync_api import expect

from scenesig import SceneClassifier
from scenesig.labels.examples import read_examples
from scenesig.outputs import write_sidecars
from scenesig.workflows import Row
from tests import tables
from tests.labelling.browsing import expect_labelled, look
from tests.labelling.labels import kind
from tests.labelling.server import serving
from tests.processes import wait_until

HOSTILE = "<img src=x onerror=alert(1)>"


def label_by_name(page, name):
    page.keyboard.press("l")
    page.keyboard.type(name)
    page.keyboard.press("Enter")


def test_from_an_empty_table_to_a_saved_model_across_a_kill(page, examples, photos, tmp_path):
    labels = tmp_path / "labels.csv"
    labels.touch()
    with serving(examples, labels) as (address, process):
        page.goto(address)
        for done, category in enumerate(["city", "closed", "indoor", "open"]):
            for number in range(3):
                page.locator(f".card[title^={category}]").nth(number).click()
            label_by_name(page, category)
            expect_labelled(page, 3 * done + 3)
        before = read_examples(labels).labels
        process.kill()
        page.keyboard.press("1")
        expect(page.locator("#message")).to_contain_text("has stopped")
        expect(page.locator(".given")).to_have_count(12 + page.locator(".given:empty").count())

    assert read_examples(labels).labels == before == {path: kind(path) for path in before}
    with serving(examples, labels) as (address, _):
        page.goto(address)
        expect_labelled(page, 12)
        expect(page.locator(".guess span")).to_have_count(24)
        look(page)
        page.keyboard.press("Shift+Enter")
        expect_labelled(page, 36)
        page.keyboard.press("z")
        expect_labelled(page, 12)
        expect(page.locator("#message")).to_contain_text("Undone")
        page.keyboard.press("b")
        expect(page.locator("#page-number")).to_contain_text("7 images")
        look(page)
        for key in ["Shift+ArrowRight", "Shift+ArrowRight", "Enter"]:
            page.keyboard.press(key)
        expect_labelled(page, 15)
        page.keyboard.press("v")
        expect(page.locator("#viewer-image")).to_have_js_property("naturalWidth", 256)
        page.keyboard.press("m")
        expect(page.locator("#grid h3")).to_contain_text("Like city-")
        page.keyboard.press("Escape")
        (tmp_path / "labels-results.csv").write_text("corrected by hand")
        page.click("#finish")
        page.check("[value=links]")
        page.click("#finish-preview")
        expect(page.locator("#finish-outcome")).to_contain_text(" to add")
        page.fill("[name=folder]", "by scene")
        expect(page.locator("#finish-write")).to_be_disabled()
        page.keyboard.press("Enter")
        expect(page.locator("#finish-outcome")).to_contain_text("by scene/city/")
        assert not (tmp_path / "by scene").exists()
        page.click("#finish-write")
        expect(page.locator("#finish-outcome")).to_contain_text("labels-2-results.csv")

    assert len(list(tmp_path.glob("by scene/*/*.jpg"))) >= 15
    tests = sorted(photos.iterdir())
    assert (
        SceneClassifier.load(tmp_path / "labels.model").score(tests, list(map(kind, tests))) > 0.9
    )
    deciders = Counter(row["decided_by"] for row in tables.read(tmp_path / "labels-2-results.csv"))
    assert deciders == {"example": 15, "scene": 25}


def test_the_page_asks_before_it_removes_many_tags(page, large_folder, tmp_path):
    folder = shutil.copytree(large_folder, tmp_path / "photos")
    paths = sorted(folder.iterdir())
    write_sidecars([Row(str(path), "city", "city", 1, "ok", "scene", "") for path in paths])
    labelled = [{"path": path, "label": kind(path)} for path in paths[::6]]
    tables.write(tmp_path / "labels.csv", labelled)
    with serving(folder, tmp_path / "labels.csv") as (address, _):
        page.goto(address)
        expect_labelled(page, 40)
        page.click("#finish")

        def previewed():
            page.click("#finish-preview")
            expect(page.locator("#finish-preview")).to_be_enabled()
            return page.is_enabled("#finish-write")  # not until all is described

        wait_until(previewed)
        expect(page.locator("#finish-outcome .wrong")).to_contain_text("of its 240 tags")
        page.click("text=Remove them and write")
        expect(page.locator("#finish-outcome")).to_contain_text("Saved")
    assert sum(b"Scene|city" in path.read_bytes() for path in folder.glob("*.xmp")) <= 60


def test_hostile_names_stay_text_through_every_edit(page, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "in")
    labels = tmp_path / "labels.csv"
    for path in folder.iterdir():
        path.rename(folder / f'">{HOSTILE}\udce9{path.name}')
    with serving(folder, labels) as (address, _):
        page.goto(address)
        expect(page.locator(".card").first).to_contain_text(HOSTILE)
        for count, name in enumerate([HOSTILE, "=1+1"], 1):
            label_by_name(page, name)
            expect_labelled(page, count)
        expect(page.locator("#categories .name span")).to_have_text([HOSTILE, "=1+1"])
        assert page.locator("img[src=x]").count() == 0
        assert ",'=1+1" in labels.read_text()
        for position, name, counts in [(1, "../x", ["1", "1"]), (0, "../X", ["2"])]:
            page.get_by_label(re.compile("^Rename or merge")).nth(position).press("Enter")
            page.keyboard.type(name)
            page.keyboard.press("Enter")
            expect(page.locator("#categories .name span").last).to_have_text("../x")
            expect(page.locator("#categories b")).to_have_text(counts)
    assert list(read_examples(labels).labels.values()) == ["../x"] * 2


def test_guards_refuse_all_but_the_page_itself(photos, tmp_path):
    with serving(photos, tmp_path / "labels.csv") as (address, process):
        _, host, base, *_ = urlsplit(address)

        def status(path, body=None, **headers):
            with closing(http.client.HTTPConnection(host)) as connection:
                headers = {"Content-Type": "application/json"} | headers
                connection.request(
                    "POST" if body else "GET", path, body and json.dumps(body), headers
                )
                return connection.getresponse().status

        sockets = [x for x in psutil.net_connections() if x.pid == process.pid]
        assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
        assert (
            status(base) == status(f"{base}thumbnail/0") == status(f"{base}static/main.js") == 200
        )
        for path in ["/", "/static/main.js", "/thumbnail/0", "/wrong/", f"{base[:-2]}/"]:
            assert status(path) == 403
        for path in [
            "thumbnail/20",
            "thumbnail/-1",
            f"thumbnail/{photos}/city-10.jpg",
            "static/../app.py",
        ]:
            assert status(base + path) == 404
        assign = f"{base}api/assign"
        body = {"labels": [[0, "sea"]]}
        assert status("/api/assign", body) == 403
        assert status(assign, body, Host=f"elsewhere.example:{host.split(':')[1]}") == 403
        assert status(assign, body, Origin="http://elsewhere.example") == 403
        assert status(assign, body, Origin="null") == 403
        assert status(assign, body, **{"Content-Type": "text/plain"}) == 415
        assert status(assign, {"labels": [[str(photos / "city-10.jpg"), "sea"]]}) == 404
        assert status(assign, {"labels": [[0, "x" * 101]]}) == 409
        assert not (tmp_path / "labels.csv").exists()
        assert status(assign, body, Origin=f"http://{host}") == 200
        assert list(read_examples(tmp_path / "labels.csv").labels.values()) == ["sea"]
