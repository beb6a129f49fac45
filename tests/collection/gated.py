"""A plug-in that holds a run at a known point, so that no test needs describing to be slow."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from scenesig.descriptors import Colour


@dataclass(eq=False)
class Gated(Colour):
    """A batch passes if the folder `gate` holds a file ``open``, or else by taking a ticket."""

    name = "gated"

    gate: str = ""

    def compute(self, batch):
        while not self._may_pass():
            Path(self.gate, f"waiting-{os.getpid()}").touch()
            time.sleep(0.01)
        return super().compute(batch)

    def _may_pass(self):
        with suppress(FileNotFoundError):
            Path(self.gate, "ticket").unlink()
            return True
        return Path(self.gate, "open").exists()
