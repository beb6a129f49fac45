from pathlib import Path

import pytest

from tests.workflows.archive import make_archive


@pytest.fixture(autouse=True)
def _in_an_archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    make_archive(Path())
