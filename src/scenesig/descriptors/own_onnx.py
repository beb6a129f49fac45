"""Features of a user's own image encoder, from an ONNX file."""

import hashlib
import math
import os
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from scenesig.descriptors.encoder import Channels, Encoder, Weights, normalised
from scenesig.descriptors.networks.network import inference_session
from scenesig.descriptors.networks.weights import IMAGENET_DEVIATION, IMAGENET_MEAN
from scenesig.errors import InputError, UsageError
from scenesig.files.guard import file_digest
from scenesig.files.stamps import current_stamp
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array

_LARGEST_SIZE = 1024


@dataclass(eq=False)
class Onnx(Encoder):
    """One vector for the whole frame, from a network whose input is (1, 3, size, size) floats.

    Parameters
    ----------
    model
        The ONNX file; by default one of those that ``SCENESIG_ONNX`` lists.
    weights, hidden
        The identity that the network must have, and the length of its vector.
    size
        The side to which the picture is resized.
    mean, deviation
        With which pixels from 0 to 1 are normalised: one number, or ``RED/GREEN/BLUE``. By default
        they are ImageNet's.
    output
        The name of the vector; by default the first output that is one.
    """

    name = "onnx"
    variable = "SCENESIG_ONNX"
    runs_on_gpu = False

    mean: str | float | Channels = field(default="/".join(map(str, IMAGENET_MEAN)), kw_only=True)
    deviation: str | float | Channels = field(
        default="/".join(map(str, IMAGENET_DEVIATION)), kw_only=True
    )
    output: str = field(default="", kw_only=True)

    def blocks(self) -> list[Block]:
        self.require("size", range(16, _LARGEST_SIZE + 1))
        self._normalisation()
        return [Block([f"onnx_{at}" for at in range(self._hidden())], one_unit=True)]

    def stored_settings(self) -> dict[str, Any]:
        mean, deviation = ("/".join(map(str, x)) for x in self._normalisation())
        own = {"mean": mean, "deviation": deviation, "output": self.output}
        shared = {name: x for name, x in super().stored_settings().items() if name not in own}
        return shared | {name: value for name, value in own.items() if value}

    def find_weights(self) -> Path:
        return self._found().path

    def compute(self, batch: Array) -> Array:
        self._found()
        session, given, output, _ = self._loaded()
        pixels = normalised(batch, *self._normalisation())
        return np.stack([session.run([output], {given: x[None]})[0].ravel() for x in pixels])

    def _look_up(self) -> Weights:
        return self._loaded().weights

    def _loaded(self) -> "_Loaded":
        listed = os.environ.get(self.variable, "").split(os.pathsep)
        names = list(filter(None, [self.model] if self.model else listed))
        if not names:
            ways = self.variable if self.weights else f"onnx:model=FILE, or in {self.variable}"
            raise InputError(f"name the network's file in {ways}")
        files = [_identified(Path(name).expanduser().absolute()) for name in names]
        path, identity = next((x for x in files if x[1] == self.weights), files[0])
        return _load(path, identity, self.size, self.output)

    def _normalisation(self) -> tuple[Channels, Channels]:
        try:
            mean, deviation = (
                np.broadcast_to(np.array(x.split("/") if isinstance(x, str) else x, float), 3)
                for x in (self.mean, self.deviation)
            )
            if not (np.isfinite([mean, deviation]).all() and (deviation > 0).all()):
                raise ValueError
        except ValueError:
            raise UsageError(
                "onnx: mean and deviation are one number or three, such as 0.48/0.46/0.41, and a "
                f"deviation is above 0; got {self.mean} and {self.deviation}"
            ) from None
        return tuple(mean.tolist()), tuple(deviation.tolist())


class _Loaded(NamedTuple):
    session: Any
    input: str
    output: str
    weights: Weights


def _identified(path: Path) -> tuple[Path, str]:
    if not path.is_file():
        raise InputError(f"there is no file {path}; check the name")
    return path, _identity(path, current_stamp(path))


@cache
def _identity(path: Path, _stamp: str) -> str:
    """Return a digest of the file, and of any others that hold its weights."""
    import onnx
    from onnx.external_data_helper import ExternalDataInfo, uses_external_data

    try:
        graph = onnx.load(path, "protobuf", load_external_data=False).graph
        tensors = [*graph.initializer, *(x.t for node in graph.node for x in node.attribute)]
        others = {ExternalDataInfo(x).location for x in filter(uses_external_data, tensors)}
        digests = map(file_digest, [path, *(path.parent / name for name in sorted(others))])
        return hashlib.sha256("".join(digests).encode()).hexdigest()[:16]
    except Exception as error:  # the protocol buffers' own classes, or a missing file
        raise InputError(f"{path} is not a whole ONNX file ({error})") from error


@cache
def _load(path: Path, identity: str, size: int, wanted: str) -> _Loaded:
    """Try the network on a blank image, which shows the real shapes of its outputs."""
    try:
        session = inference_session(path)
    except Exception as error:  # ONNX Runtime's classes share no base of their own
        raise InputError(f"ONNX Runtime cannot load {path} ({error})") from error
    given, *_ = inputs = session.get_inputs()
    try:
        results = session.run(None, {given.name: np.zeros((1, 3, size, size), np.float32)})
    except Exception as error:
        takes = ", ".join(f"{x.name}: {x.type} {x.shape}" for x in inputs)
        raise InputError(
            f"{path} does not run on one float image of shape [1, 3, {size}, {size}]; it takes "
            f"{takes}. If only the side differs, add it, as in onnx:model=FILE,size=384"
        ) from error
    shapes = {x.name: np.shape(y) for x, y in zip(session.get_outputs(), results, strict=True)}
    for name, shape in shapes.items():
        if wanted in ("", name) and math.prod(shape) == max(shape, default=0):
            return _Loaded(session, given.name, name, Weights(path, identity, max(shape)))
    gives = ", ".join(f"{name}: {list(shape)}" for name, shape in shapes.items())
    raise InputError(f"{path} gives no vector {wanted}".strip() + f" for an image, but {gives}")
