"""The model file: safetensors arrays and JSON metadata; no pickle, no pixels and no paths."""

import json
import math
import os
import zlib
from dataclasses import asdict
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from scenesig.descriptors import Dinov2
from scenesig.descriptors.spec import parse_spec
from scenesig.errors import InputError
from scenesig.files.guard import guarded
from scenesig.files.kinds import Kind
from scenesig.files.locks import open_for_reading
from scenesig.images.options import Reading
from scenesig.learning.confidence import Calibration
from scenesig.learning.model import MAX_CATEGORIES, MAX_FEATURES, Model
from scenesig.learning.polynomial import PolynomialSvm
from scenesig.learning.ridge import KernelRidge
from scenesig.learning.rule import Rule
from scenesig.paths import StrPath

FORMAT_VERSION = 2
MAX_MODEL_BYTES = 2 * 2**30

_KEY = "scenesig"
_RULES: dict[str, type[Rule]] = {rule.kind: rule for rule in (KernelRidge, PolynomialSvm)}


def save_model(model: Model, path: StrPath, *, force: bool = False) -> None:
    """Write a model. Without `force`, it replaces only an unedited model of ours."""
    with guarded(path, Kind.MODEL, force=force) as draft:
        draft.write_bytes(_to_bytes(model))


def _to_bytes(model: Model) -> bytes:
    arrays = {
        # safetensors writes an array's memory as it lies, which scrambles any other order.
        name: np.asarray(getattr(model.rule, name), field.metadata["dtype"], order="C")
        for name, field in model.rule.layout().items()
    }
    header = {
        "format": FORMAT_VERSION,
        "categories": model.categories,
        "descriptor": model.descriptor and model.descriptor.spec(),
        "title": model.title,
        "features": model.width,
        "reading": asdict(model.reading),
        "classifier": model.classifier,
        "rule": model.rule.kind,
        "calibration": asdict(model.calibration),
        "example_size": model.example_size,
        "ground_resolution": model.ground_resolution,
    }
    header["checksum"] = _checksum(header, arrays)
    return save(arrays, {_KEY: json.dumps(header)})


def load_model(path: StrPath) -> Model:
    """Read a model, or say whether the file is missing, foreign, damaged or too new."""
    if not os.path.isfile(path):
        raise InputError(f"there is no model file {path}; make one with scenesig train")
    if os.path.getsize(path) > MAX_MODEL_BYTES:
        raise InputError(f"{path} is over {MAX_MODEL_BYTES >> 30} GB, the limit for a model")
    try:
        with open_for_reading(path) as stream:
            is_ours = f'"{_KEY}"'.encode() in stream.read(64)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if not is_ours:
        raise InputError(f"{path} is not a scenesig model; make one with scenesig train")
    try:
        with safe_open(os.fspath(path), "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["format"] <= FORMAT_VERSION:
                return _build(header, {name: file.get_tensor(name) for name in file.keys()})  # noqa: SIM118
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{path} is damaged ({error}); copy it again, or retrain") from error
    raise InputError(
        f"{path} is in the newer model format {header['format']}, and this scenesig reads up to "
        f"{FORMAT_VERSION}; upgrade scenesig"
    )


def _build(header: dict[str, Any], arrays: dict[str, Any]) -> Model:
    if header["checksum"] != _checksum(header, arrays):
        raise ValueError("it has changed since it was saved")
    categories = header["categories"]
    width = header["features"]
    if not 2 <= len(categories) <= MAX_CATEGORIES or len(set(categories)) < len(categories):
        raise ValueError(f"it needs 2 to {MAX_CATEGORIES:,} different categories")
    if not 1 <= width <= MAX_FEATURES:
        raise ValueError(f"it needs 1 to {MAX_FEATURES:,} features")
    descriptor = header["descriptor"] and parse_spec(header["descriptor"])
    for part in descriptor.parts() if descriptor else ():
        # Otherwise a model from a stranger could choose what is downloaded, or read.
        if isinstance(part, Dinov2) and (part.model or not part.weights or not part.hidden):
            raise ValueError("it names a network other than by its weights")
    if descriptor and descriptor.width() != width:
        raise ValueError("its descriptor does not give its number of features")

    kind, sizes = _RULES[header["rule"]], {"categories": len(categories), "features": width}
    for name, field in kind.layout().items():
        array, axes = arrays[name], field.metadata["axes"]
        expected = tuple(map(sizes.setdefault, axes, array.shape))
        if len(axes) != array.ndim or array.shape != expected or array.size == 0:
            raise ValueError(f"{name} has the shape {array.shape}")
        if array.dtype != field.metadata["dtype"] or not np.isfinite(array).all():
            raise ValueError(f"{name} holds other than finite {field.metadata['dtype']} values")
    rule = kind(**arrays)
    if not rule.is_consistent(sizes):
        raise ValueError("its arrays do not fit together")

    calibration = Calibration(**header["calibration"])
    size, resolution = header["example_size"], header["ground_resolution"]
    numbers = [*asdict(calibration).values(), *(size or []), *(resolution or [])]
    if not all(0 <= number < math.inf for number in numbers):
        raise ValueError("a setting is negative or infinite")
    return Model(
        categories=categories,
        descriptor=descriptor,
        title=str(header["title"]),
        width=width,
        reading=Reading(**header["reading"]),
        classifier=str(header["classifier"]),
        rule=rule,
        calibration=calibration,
        example_size=size and (int(size[0]), int(size[1])),
        ground_resolution=resolution and (float(resolution[0]), float(resolution[1])),
    )


def _checksum(header: dict[str, Any], arrays: dict[str, Any]) -> int:
    """Cover all that decides an answer. Format 1 covered only the arrays' values."""
    checksum = 0
    if header["format"] != 1:
        settings = {key: value for key, value in header.items() if key != "checksum"}
        layout = {name: [array.dtype.name, array.shape] for name, array in arrays.items()}
        checksum = zlib.crc32(json.dumps([settings, layout], sort_keys=True).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name], checksum)
    return checksum
