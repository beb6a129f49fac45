from pathlib import Path

import pytest


class Gate:
    """The test's side of the plug-in in gated.py. It starts closed."""

    def __init__(self, folder):
        self.folder = folder
        self.spec = f"gated:gate={folder}"

    def open(self):
        (self.folder / "open").touch()

    def close(self):
        (self.folder / "open").unlink()

    def let_one_batch_pass(self):
        (self.folder / "ticket").touch()

    def waiting(self):
        """Return the ids of the processes that it has held."""
        return [int(path.name.partition("-")[2]) for path in self.folder.glob("waiting-*")]


@pytest.fixture
def gate(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("SCENESIG_PLUGINS", str(Path(__file__).with_name("gated.py")))
    return Gate(tmp_path_factory.mktemp("gate"))
