"""Whatever befalls an archive, no decision is lost or invented, and every run can be undone."""

import os
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from scenesig.workflows import undo
from tests.archive.owner import (
    FIRST,
    RESULTS,
    SETTINGS,
    STATE,
    corrections,
    differences,
    everything,
    stopped,
    updated,
)
from tests.workflows.archive import COLOURS, draw, edit, make_archive, retag, tags

pytestmark = [pytest.mark.slow, pytest.mark.skipif(os.name == "nt", reason="needs a fork server")]

RECORD = "sorted/.scenesig-links.json"

picks = st.integers(0, 99)
categories = st.sampled_from(list(COLOURS))
faults = st.sampled_from(["kill", "full disk"])
steps = st.integers(0, 260)


class Owner(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.closing = ExitStack()
        self.closing.enter_context(chdir(self.closing.enter_context(tempfile.TemporaryDirectory())))
        make_archive(Path())
        self.said = {}
        self.typed = set()  # a person's own keywords, which we never remove
        self.runs = {}  # by their logs: the files before and after
        self.added = 0
        self.update()

    def teardown(self):
        with self.closing:
            self.update()

    def photo(self, number):
        photos = sorted(Path("photos").rglob("*.jpg"), key=lambda path: path.name)
        return photos[number % len(photos)]

    def logs(self):
        return sorted(STATE.glob("history/*.log"), key=lambda path: int(path.stem))

    def recording(self, run):
        """Run with the first settings, if they have been undone."""
        before, logs = everything(), self.logs()
        result = run(None if SETTINGS.exists() else FIRST)
        self.runs |= {log: (before, everything()) for log in self.logs() if log not in logs}
        assert self.logs()[-1:] != logs[-1:] or everything() == before
        return result

    def update(self, folder="photos"):
        folder = folder if SETTINGS.exists() else "photos"
        self.recording(lambda first: updated(first, folder))
        assert corrections() == set(self.said.items())
        for photo in Path("photos").rglob("*.jpg"):
            linked = self.linked(photo)
            assert linked == self.said.get(photo.name, linked)
            own = {label for name, label in self.typed if name == photo.name}
            assert set(tags(photo)) == {f"Scene/{x}" for x in {linked, *own} - {"unsure"}}

    def linked(self, photo):
        (link,) = (x for x in Path("sorted").glob("*/*") if x.resolve() == photo.resolve())
        return link.parent.name

    @rule(category=categories, count=st.integers(1, 4))
    def add_photos(self, category, count):
        for self.added in range(self.added + 1, self.added + count + 1):  # noqa: B020
            draw(Path(f"photos/2027/new{self.added}.jpg"), category)

    @rule(number=picks, folder=st.sampled_from(["2020", "2021", "best"]))
    def move_a_photo(self, number, folder):
        photo = self.photo(number)
        if len(list(photo.parent.glob("*.jpg"))) > 1:
            Path("photos", folder).mkdir(exist_ok=True)
            for path in photo.parent.glob(f"{photo.name}*"):
                path.rename(Path("photos", folder, path.name))

    @rule(number=picks, label=categories, place=st.sampled_from(["table", "catalogue", "link"]))
    def correct(self, number, label, place):
        self.update()
        photo = self.photo(number)
        old = self.linked(photo)
        if old in (label, "unsure") or (place == "catalogue" and (photo.name, label) in self.typed):
            return
        if place == "table":
            edit(RESULTS, photo.name, label=label)
        elif place == "catalogue":
            retag(photo, old, label)
            self.typed = self.typed - {(photo.name, old)} | {(photo.name, label)}
        else:
            Path("sorted", label).mkdir(exist_ok=True)
            os.rename(f"sorted/{old}/{photo.name}", f"sorted/{label}/{photo.name}")
        self.said[photo.name] = label

    @rule(number=picks)
    def update_from_a_sub_folder(self, number):
        self.update(self.photo(number).parent)

    @rule()
    def idle(self):
        self.update()
        before, logs = everything(), self.logs()
        result = updated()
        assert (result.new, result.has_learnt, result.publication.changes) == (0, False, {})
        assert (differences(before), self.logs()) == ([], logs)
        self.recording(lambda _: updated(force=True))  # which looks at every photo
        assert set(differences(before)) <= {str(RESULTS), str(STATE / "report.html")}  # by rounding

    @rule(fault=faults, step=steps)
    def stop_an_update(self, fault, step):
        self.recording(lambda first: stopped("update", fault, step, first))

    @rule()
    def lose_the_examples_for_a_run(self):
        self.update()
        os.rename("examples", "away")
        self.update()
        os.rename("away", "examples")

    @precondition(lambda self: self.logs())
    @rule(stop=st.none() | st.tuples(faults, st.integers(0, 60)))
    def undo(self, stop):
        log = self.logs()[-1]
        before, after = self.runs.pop(log)
        is_untouched = everything() == after
        was_stopped = stop and stopped("undo", *stop)
        if log.exists():
            undo("photos")
        if is_untouched:  # after a stop, the record may list the same links in another way
            assert set(differences(before)) <= ({RECORD} if was_stopped else set())


TestOwner = Owner.TestCase
TestOwner.settings = settings(
    max_examples=int(os.environ.get("ARCHIVE_LIVES", "12")),
    stateful_step_count=16,
    phases=[Phase.generate],
)
