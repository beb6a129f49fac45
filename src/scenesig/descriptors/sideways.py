"""Any descriptor, of the picture as it would lie on its side."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Floats
from scenesig.descriptors.base import Descriptor, Joined
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block


@dataclass(eq=False)
class _Sideways(Descriptor):
    """A single descriptor after some quarter turns. It has no name, so no model can hold it."""

    upright: Descriptor
    turns: int

    def __post_init__(self) -> None:
        vars(self)["runs_in_workers"] = self.upright.runs_in_workers
        vars(self)["runs_on_gpu"] = self.upright.runs_on_gpu

    def blocks(self) -> list[Block]:
        return self.upright.blocks()

    def spec(self) -> str:
        return f"{self.upright.spec()};turns={self.turns}"

    def find_weights(self) -> object:
        return self.upright.find_weights()

    def prepare(self, picture: Picture) -> NDArray[Any]:
        pixels = np.ascontiguousarray(np.rot90(picture.pixels, self.turns))
        return self.upright.prepare(Picture(pixels))

    def compute_on(self, prepared: NDArray[Any], device: str = "cpu") -> Floats:
        return self.upright.compute_on(prepared, device)


def sideways(descriptor: Descriptor, turns: int) -> Descriptor:
    """Return it for pictures that are first given so many quarter turns."""
    return Joined([_Sideways(part, turns) for part in descriptor.parts()])
