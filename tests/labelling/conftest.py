import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from scenesig.labelling import LabellingPage, journalled_table, learner
from tests.processes import wait_until
from tests.workflows.archive import make_archive


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(journalled_table, "QUIET_SECONDS", 0)
    monkeypatch.setattr(learner, "_PAUSE_SECONDS", 0.05)


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Serve the page for 180 pictures in three colours, once they have been described."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("SCENESIG_SIGLIP", raising=False)
    monkeypatch.setattr("scenesig.labelling.browser.suggest_names", lambda x, _: [""] * len(x))
    # Such plain pictures are more alike than photos, so only copies count as one.
    monkeypatch.setattr("scenesig.labelling.cards._TWINS", 0.9999)
    make_archive(Path(), 60)
    with ExitStack() as stack:

        def started(labels="labels.csv", folder="photos", **options):
            options = {"exhaustive": False, "jobs": 0, "index": "index"} | options
            served = stack.enter_context(LabellingPage(folder, labels, "colour", **options))
            threading.Thread(
                target=served.serve, kwargs={"open_browser": False}, daemon=True
            ).start()
            wait_until(lambda: served.session.indexer.is_done)
            return served

        yield started
