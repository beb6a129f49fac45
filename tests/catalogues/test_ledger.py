"""The note of given tags, as it is stored."""

import shutil
from pathlib import Path

import platformdirs

from scenesig.catalogues.ledger import folders_given, pictures_given

FIXTURE = Path(__file__).parents[1] / "fixtures/given-tags-1.jsonl"
NAME = "ab36e84344729d2bc762ee67e55bb3ceb69fdcfd7585a792b220c2a7cd1e6c0d"


def test_a_note_of_format_1_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(platformdirs, "user_state_path", lambda name: tmp_path)
    (tmp_path / "tagged").mkdir()
    shutil.copyfile(FIXTURE, tmp_path / "tagged" / NAME)
    assert pictures_given("beach") == {("0123456789", "scene")}
    assert folders_given("BEACH") == {"/photos/2020"}
