"""How quickly the labelling page responds, in Chromium on the same cores."""

import subprocess
import time
from collections import defaultdict
from pathlib import Path
from shutil import which
from typing import Any

import numpy as np

from benchmarks.common import command_line, print_table

SHOWN = """() => [...document.querySelectorAll("main img")].slice(0, 24).every((x) => x.complete)
    && document.querySelector("main img") && !document.querySelector("main.old, .grid.old")"""
VISIT = """(address) => {
    document.querySelector("main").classList.add("old");
    location.hash = address;
}"""
SEND = """() => {
    document.querySelector(".grid").classList.add("old");
    document.querySelector(".bar").requestSubmit();
}"""
MARK = """async () => {
    const start = performance.now();
    document.querySelector(".card").click();
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return (performance.now() - start) / 1000;
}"""


def print_page_times(photos: Path, tag: str, *options: Any) -> None:
    """Time each view until its first 24 photos show, while the model learns in the background."""
    from playwright.sync_api import sync_playwright

    views = {
        "The overview": "#/",
        "Browsing all": "#/browse",
        "Browsing a tag": f"#/browse?tag={tag}",
        "Browsing a folder": "#/browse?folder=2",
        "A tag from a photo": "#/new/photo/7",
        "Your answers": f"#/tag/check/{tag}",
        "Teaching": f"#/tag/unsure/{tag}",
    }
    times = defaultdict(list)
    command = command_line("label", photos, "--no-browser", *options)
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server,
        sync_playwright() as playwright,
    ):
        try:
            page = playwright.chromium.launch(executable_path=which("chromium")).new_page()
            page.set_default_timeout(600_000)
            page.goto(server.stdout.readline())
            page.wait_for_selector("#status:has-text('photos'):not(:has-text('so far'))")

            def timed(title: str, script: str, address: str = "") -> None:
                start = time.perf_counter()
                page.evaluate(script, address)
                page.wait_for_function(SHOWN)
                times[title].append(time.perf_counter() - start)

            for _ in range(4):
                for title, address in list(views.items())[-1 if not times else 0 :]:
                    timed(title, VISIT, address)
                page.wait_for_selector(".stage[aria-busy=false]")
                times["An answer"].append(page.evaluate(MARK))
                timed("The next batch", SEND)
        finally:
            server.terminate()
    figures = [[title, f"{np.median(x):.2f}", f"{max(x):.2f}"] for title, x in times.items()]
    print_table(["The page", "Median seconds", "Longest"], figures)
