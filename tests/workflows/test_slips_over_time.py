"""Whatever slips an owner makes, and in whatever order, no decision is lost or invented."""

import os
import shutil
import tempfile
from collections import Counter
from contextlib import ExitStack, chdir, suppress
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule

from scenesig import ScenesigError
from scenesig.errors import FallbackRefused
from tests import tables
from tests.workflows.archive import (
    COLOURS,
    all_tags,
    decided,
    edit,
    make_archive,
    make_seasons,
    relabel,
    retag,
    run,
    tags,
    turn,
)

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_weights")]

picks = st.integers(0, 41)
categories = st.sampled_from(list(COLOURS))
answers = st.sampled_from([*COLOURS, ""])


class Owner(RuleBasedStateMachine):
    """Each rule is something that they do, and then a run."""

    def __init__(self):
        super().__init__()
        self.closing = ExitStack()
        self.closing.enter_context(chdir(self.closing.enter_context(tempfile.TemporaryDirectory())))
        make_archive(Path(), 14)
        make_seasons()
        self.photos = sorted(Path("photos").rglob("*.jpg"))
        self.said = {}
        self.tables = []
        self.classify()

    def teardown(self):
        self.closing.close()

    def shown(self):
        """Return each photo's tags and links, as pairs with their category."""
        tagged = {(x.name, tag.partition("/")[2]) for x in self.photos for tag in tags(x)}
        return tagged, {(x.name, x.parent.name) for x in Path("sorted").glob("*/*.jpg")}

    def attempt(self, *examples, **options):
        """Run, or be refused, and check what must hold either way. Return the rows, if any."""
        before = self.shown()
        rows = None
        with suppress(ScenesigError):
            rows = run(*examples, **({"xmp": True, "links": "sorted"} | options))[1]
        for earlier, later in zip(before, self.shown(), strict=True):
            totals = Counter(label for _, label in earlier)
            for label, lost in Counter(label for _, label in earlier - later).items():
                assert (
                    options.get("force") or label == "unsure" or lost <= max(10, totals[label] / 5)
                )
        assert rows is None or decided(rows).items() <= self.said.items()
        self.check_applied()
        return rows

    def classify(self):
        """The right command, with the newest table."""
        table = f"{len(self.tables)}.csv"
        _, rows = run(
            "examples", *self.tables[-1:], out=table, xmp=True, links="sorted", force=True
        )
        self.tables.append(table)
        assert decided(rows) == self.said
        self.check_applied()

    def check_applied(self):
        for pairs in self.shown():
            for name, label in self.said.items():
                assert {y for x, y in pairs if x == name and y in COLOURS} == {label} - {""}

    def label_of(self, photo):
        (row,) = (x for x in tables.read(self.tables[-1]) if Path(x["path"]).name == photo.name)
        return row["label"]

    @rule(number=picks, label=answers, medium=st.sampled_from(["table", "catalogue", "link"]))
    def correct(self, number, label, medium):
        self.classify()
        photo = self.photos[number]
        old = self.label_of(photo)
        if label == old:
            return
        if medium == "table" or not old or (medium, label) == ("catalogue", ""):
            edit(self.tables[-1], photo.name, label=label or "none")  # which rules out every tag
        elif medium == "catalogue":
            retag(photo, old, label)
        else:
            os.renames(f"sorted/{old}/{photo.name}", f"sorted/{label or 'none'}/{photo.name}")
        self.said[photo.name] = label
        self.classify()

    @rule(number=picks)
    def pass_an_old_table(self, number):
        rows = self.attempt("examples", self.tables[number % len(self.tables)])
        assert rows is None or decided(rows) == self.said

    @rule(option=st.sampled_from(["table", "xmp", "links", "exhaustive"]))
    def forget_an_option(self, option):
        without = {"xmp": {"xmp": False}, "links": {"links": None}}
        without["exhaustive"] = {"judging": {"exhaustive": False, "min_confidence": None}}
        table = [] if option == "table" else self.tables[-1:]
        self.attempt("examples", *table, **without.get(option, {}))

    @rule()
    def forget_the_group(self):
        before = self.shown()
        self.attempt("seasons")
        for earlier, later in zip(before, self.shown(), strict=True):
            assert {pair for pair in earlier if pair[1] in COLOURS} <= later

    @rule(threshold=st.sampled_from([0.999999, 1]))
    def mistype_the_threshold(self, threshold):
        self.attempt("examples", judging={"min_confidence": threshold})

    @rule()
    def lose_the_weights(self):
        before = self.shown()
        with pytest.raises(FallbackRefused):
            run("examples", descriptor="default", xmp=True, links="sorted")
        assert self.shown() == before

    @rule(old=categories, new=st.sampled_from(["ocean", ""]))
    def edit_a_whole_category_in_the_table(self, old, new):
        self.classify()
        shutil.copy(self.tables[-1], "edited.csv")
        rows = tables.read("edited.csv")
        if sum(x["label"] == old and x["decided_by"] != "user" for x in rows) >= 10:
            relabel("edited.csv", old, new)
            assert self.attempt("examples", "edited.csv") is None

    @rule(old=categories)
    def delete_a_keyword_everywhere(self, old):
        self.classify()
        if all_tags()[f"Scene/{old}"] >= 10:
            for photo in self.photos:
                if f"Scene/{old}" in tags(photo):
                    retag(photo, old)
            self.classify()

    @rule(old=categories)
    def rename_a_folder_of_links_and_back(self, old):
        if Path("sorted", old).is_dir():
            os.rename(f"sorted/{old}", "sorted/renamed")
            assert decided(run("examples", "sorted", links="sorted", force=True)[1]) == self.said
            os.rename("sorted/renamed", f"sorted/{old}")
            self.classify()

    @rule(number=picks, orientation=st.integers(1, 8))
    def turn_a_photo(self, number, orientation):
        names = sorted(self.said) or [self.photos[number].name]
        (photo,) = (x for x in self.photos if x.name == names[number % len(names)])
        turn(photo, orientation)
        self.classify()


TestOwner = Owner.TestCase
TestOwner.settings = settings(
    max_examples=int(os.environ.get("ARCHIVE_LIVES", "10")),
    stateful_step_count=14,
    phases=[Phase.generate],
)
