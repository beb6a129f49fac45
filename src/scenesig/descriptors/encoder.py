"""What the descriptors share that give the whole frame to an image encoder of a user's choosing."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from array_api_compat import device
from numpy.typing import NDArray
from PIL import Image

from scenesig.descriptors.base import OF_READING, Descriptor
from scenesig.errors import InputError, UsageError
from scenesig.images.picture import Picture
from scenesig.learning.head import MAX_FEATURES
from scenesig.transforms.arrays import Array, array_namespace

USUAL_SIZE = 224

Channels = tuple[float, ...]  # of red, green and blue


class Weights(NamedTuple):
    path: Path
    identity: str
    hidden: int


@dataclass(eq=False)
class Encoder(Descriptor):
    """It is stored by the identity of its weights and by its width, and never by a path."""

    variable: ClassVar[str]  # of the environment; it names the weights where `model` does not

    model: str = ""
    weights: str = ""
    hidden: int | None = None
    size: int = field(default=USUAL_SIZE, kw_only=True)

    def stored_settings(self) -> dict[str, Any]:
        """A variant's settings are left out at their defaults, as the first specs lacked them."""
        variants = (x for x in fields(self) if x.kw_only and x.name not in OF_READING)
        chosen = {
            x.name: getattr(self, x.name) for x in variants if getattr(self, x.name) != x.default
        }
        identity = self.weights or self._found().identity
        return {"weights": identity, "hidden": self._hidden(), **chosen}

    def check_stored(self) -> None:
        # Otherwise a model from a stranger could choose what is downloaded, or read.
        if self.model or not self.weights or not self.hidden:
            raise ValueError("it names a network other than by its weights")

    def prepare(self, picture: Picture) -> NDArray[Any]:
        square = picture.to_pillow().resize((self.size, self.size), Image.Resampling.BICUBIC)
        return np.asarray(square.convert("RGB"))

    def _hidden(self) -> int:
        hidden = self._found().hidden if self.hidden is None else self.hidden
        if not (isinstance(hidden, int) and 1 <= hidden <= MAX_FEATURES):
            raise UsageError(
                f"{self.name}: hidden must be from 1 to {MAX_FEATURES}; got {hidden!r}"
            )
        return hidden

    def _found(self) -> Weights:
        """Return the weights, if they are those that a stored model asks for."""
        found = self._look_up()
        if not self._is_wanted(found):
            raise InputError(
                f"the weights in {found.path} are {found.identity}, but {self.weights} are needed; "
                f"set {self.variable} to those that the model was trained with"
            )
        if self.hidden not in (None, found.hidden):
            raise InputError(f"the width of {found.path} is {found.hidden}, and not {self.hidden}")
        return found

    def _is_wanted(self, found: Weights) -> bool:
        return self.weights in ("", found.identity)

    def _look_up(self) -> Weights:
        raise NotImplementedError


def normalised(batch: Array, mean: Channels, deviation: Channels) -> Array:
    """Turn 8-bit (images, rows, columns, 3) into a network's float32 (images, 3, rows, columns)."""
    xp = array_namespace(batch)
    centre, spread = (
        xp.asarray(x, dtype=xp.float32, device=device(batch)) for x in (mean, deviation)
    )
    return xp.permute_dims((xp.astype(batch, xp.float32) / 255 - centre) / spread, (0, 3, 1, 2))
