"""What the descriptors share whose networks run in transformers."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from scenesig.descriptors.base import Descriptor
from scenesig.errors import InputError, import_extra
from scenesig.images.picture import Picture

CONFIG_FILE = "config.json"
_CACHE_BATCH = 4
_SIDE = 224


class Weights(NamedTuple):
    folder: Path
    identity: str
    hidden: int


@dataclass(eq=False)
class LargeNetwork(Descriptor):
    """A network that sees the whole frame, and is stored by its weights and its width."""

    runs_in_workers = False

    model: str = ""
    weights: str = ""
    hidden: int | None = None

    def stored_settings(self) -> dict[str, Any]:
        return {
            "weights": self.weights or self._found().identity,
            "hidden": self.hidden or self._found().hidden,
        }

    def check_stored(self) -> None:
        # Otherwise a model from a stranger could choose what is downloaded, or read.
        if self.model or not self.weights or not self.hidden:
            raise ValueError("it names a network other than by its weights")

    def find_weights(self) -> Path:
        return self._found().folder

    def prepare(self, picture: Picture) -> NDArray[Any]:
        square = picture.to_pillow().resize((_SIDE, _SIDE), Image.Resampling.BICUBIC)
        return np.asarray(square.convert("RGB"))

    def _found(self) -> Weights:
        raise NotImplementedError


@cache
def load_network(kind: str, folder: Path, device: Any) -> Any:
    """`kind` is the name of its class in transformers."""
    transformers = import_extra("transformers", "deep", kind)
    had_bar = transformers.logging.is_progress_bar_enabled()
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        network, report = getattr(transformers, kind).from_pretrained(
            folder, use_safetensors=True, dtype="float32", output_loading_info=True
        )
    except Exception as error:
        raise InputError(
            f"the weights in {folder} are damaged ({error}); fetch them again"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bar:
            transformers.logging.enable_progress_bar()
    if report["missing_keys"]:  # they would be random
        raise InputError(f"the weights in {folder} are incomplete; fetch them again")
    return network.to(device).eval()


def in_parts(pixels: Any) -> Any:
    """Split a batch so that it stays in a processor's cache."""
    return pixels.split(_CACHE_BATCH if pixels.device.type == "cpu" else len(pixels))
