"""The model file: safetensors arrays and JSON metadata; no pickle, no pixels and no paths."""

import json
import math
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, fields
from typing import Any, TypeVar

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from scenesig.descriptors import Descriptor
from scenesig.descriptors.spec import parse_spec
from scenesig.errors import InputError, UsageError
from scenesig.files.guard import guarded
from scenesig.files.kinds import Kind
from scenesig.files.locks import open_for_reading
from scenesig.geo.bands import BandLayout
from scenesig.geo.legend import LARGEST_CODE
from scenesig.geo.resolution import Resolution
from scenesig.images.options import Reading
from scenesig.labels.names import DEFAULT_GROUP, checked_group
from scenesig.learning.background import Background
from scenesig.learning.confidence import Calibration
from scenesig.learning.head import MAX_CATEGORIES, MAX_FEATURES, Head
from scenesig.learning.polynomial import PolynomialSvm
from scenesig.learning.ridge import KernelRidge
from scenesig.learning.scorer import Scorer, StoredArrays
from scenesig.model.measurement import Measurement
from scenesig.paths import StrPath

FORMAT_VERSION = 5
MAX_MODEL_BYTES = 2 * 2**30

_KEY = "scenesig"
_BACKGROUND = "background."  # before the names of its arrays
_SCORERS: dict[str, type[Scorer]] = {kind.kind: kind for kind in (KernelRidge, PolynomialSvm)}
# The file's names, where they are not those of the fields.
_STORED_NAMES = {"colour_penalty": "extra", "inverse_temperature": "sharpness"}
_FIELD_NAMES = {stored: name for name, stored in _STORED_NAMES.items()}

Parts = tuple[dict[str, Any], dict[str, Any]]
Learnt = TypeVar("Learnt", bound=StoredArrays)


class _Unknown(Exception):
    """The file is whole, but needs something that is not here."""


def save_model(
    measurement: Measurement, head: Head, group: str, path: StrPath, *, force: bool = False
) -> None:
    """Write a model. Without `force`, it replaces only an unedited model of ours."""
    write_parts(*stored_parts(measurement, head, group), path, force=force)


def stored_parts(measurement: Measurement, head: Head, group: str) -> Parts:
    """Return the header and the arrays."""
    arrays = _renamed(arrays_of(head.scorer), _STORED_NAMES)
    if head.background:
        arrays |= arrays_of(head.background, _BACKGROUND)
    header = {
        "group": group,
        "categories": head.categories,
        "descriptor": measurement.descriptor and measurement.descriptor.spec(),
        "title": measurement.title,
        "features": head.width,
        "reading": asdict(measurement.reading),
        "classifier": head.learner,
        "rule": head.scorer.kind,
        "calibration": _renamed(asdict(head.calibration), _STORED_NAMES),
        "example_size": measurement.example_size,
        "ground_resolution": measurement.ground_resolution,
        "band_layout": measurement.band_layout,
        "codes": measurement.codes,
    }
    return header, arrays


def write_parts(
    header: dict[str, Any], arrays: dict[str, Any], path: StrPath, *, force: bool
) -> None:
    header = {"format": FORMAT_VERSION, **header}
    header["checksum"] = _checksum(header, arrays)
    with guarded(path, Kind.MODEL, force=force) as draft:
        draft.write_bytes(save(arrays, {_KEY: json.dumps(header)}))


def load_model(path: StrPath) -> tuple[Measurement, Head, str]:
    """Read a model of whole images, and its group."""
    with reading_parts(path) as (header, arrays):
        if "pixels" not in header:
            group = checked_group(header["group"]) if header["format"] > 3 else DEFAULT_GROUP
            return *measurement_and_head(header, arrays), group
    raise InputError(f"{path} classifies a raster's pixels, and so only scenesig map can use it")


def measurement_and_head(
    header: dict[str, Any], arrays: dict[str, Any]
) -> tuple[Measurement, Head]:
    head = _head(header, _renamed(arrays, _FIELD_NAMES))
    return _measurement(header), head


@contextmanager
def reading_parts(path: StrPath) -> Iterator[Parts]:
    """Yield header and arrays; or say whether the file is missing, foreign, damaged or too new."""
    _check_is_model(path)
    try:
        with safe_open(os.fspath(path), "numpy") as file:
            header = json.loads(file.metadata()[_KEY])
            if header["format"] > FORMAT_VERSION:
                raise _Unknown(
                    f"it is in the newer model format {header['format']}, and this scenesig "
                    f"reads up to {FORMAT_VERSION}"
                )
            arrays = {name: file.get_tensor(name) for name in file.offset_keys()}
        if header["checksum"] != _checksum(header, arrays):
            raise ValueError("it has changed since it was saved")
        yield header, arrays
    except _Unknown as error:
        raise InputError(
            f"cannot use {path}: {error}. If a later release made it, upgrade scenesig"
        ) from error
    except (SafetensorError, ValueError, KeyError, TypeError, AttributeError, IndexError) as error:
        raise InputError(f"{path} is damaged ({error}); copy it again, or retrain") from error


def taken(arrays: dict[str, Any], prefix: str) -> dict[str, Any]:
    """Remove the arrays whose names start so, and return them without that start."""
    names = [name for name in arrays if name.startswith(prefix)]
    return {name.removeprefix(prefix): arrays.pop(name) for name in names}


def arrays_of(learnt: StoredArrays, prefix: str = "") -> dict[str, Any]:
    # safetensors writes an array's memory as it lies, which scrambles any other order.
    return {
        prefix + name: np.asarray(getattr(learnt, name), field.metadata["dtype"], order="C")
        for name, field in learnt.layout().items()
    }


def _check_is_model(path: StrPath) -> None:
    if not os.path.isfile(path):
        raise InputError(f"there is no model file {path}; make one with scenesig train")
    if os.path.getsize(path) > MAX_MODEL_BYTES:
        raise InputError(f"{path} is over {MAX_MODEL_BYTES >> 30} GB, the limit for a model")
    try:
        with open_for_reading(path) as stream:
            start = stream.read(64)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if f'"{_KEY}"'.encode() not in start:
        raise InputError(f"{path} is not a scenesig model; make one with scenesig train")


def _head(header: dict[str, Any], arrays: dict[str, Any]) -> Head:
    categories = header["categories"]
    width = header["features"]
    if not 1 <= len(categories) <= MAX_CATEGORIES or len(set(categories)) < len(categories):
        raise ValueError(f"it needs 1 to {MAX_CATEGORIES:,} different categories")
    if not 1 <= width <= MAX_FEATURES:
        raise ValueError(f"it needs 1 to {MAX_FEATURES:,} features")
    if header["rule"] not in _SCORERS:
        raise _Unknown(f"there is no scorer {header['rule']!r}")
    sizes = {"categories": len(categories), "features": width}
    of_background = taken(arrays, _BACKGROUND)
    kind = _SCORERS[header["rule"]]
    if header["format"] < 3:
        scorer = _with_labels_restored(kind, arrays, sizes)
    else:
        scorer = checked(kind, arrays, sizes)
    background = checked(Background, of_background, sizes) if of_background else None
    calibration = _built(Calibration, _renamed(header["calibration"], _FIELD_NAMES))
    _check_numbers(*asdict(calibration).values())
    return Head(categories, width, str(header["classifier"]), scorer, calibration, background)


def _with_labels_restored(
    kind: type[Scorer], arrays: dict[str, Any], sizes: dict[str, int]
) -> Scorer:
    """Formats 1 and 2 lack the examples' labels, but a scorer gives its own examples theirs."""
    blank = np.zeros(len(arrays["coefficients"]), np.int64)
    scorer = checked(kind, arrays | {"labels": blank}, sizes)
    scorer.labels = scorer.score_points(scorer.examples()).values.argmax(axis=1)
    return scorer


def checked(kind: type[Learnt], arrays: dict[str, Any], sizes: dict[str, int]) -> Learnt:
    """Build something learnt from arrays, whose axes must agree with `sizes` and add to it."""
    for name, field in kind.layout().items():
        array = arrays[name]
        axes = field.metadata["axes"]
        expected = tuple(map(sizes.setdefault, axes, array.shape))
        if len(axes) != array.ndim or array.shape != expected or array.size == 0:
            raise ValueError(f"{name} has the shape {array.shape}")
        if array.dtype != field.metadata["dtype"] or not np.isfinite(array).all():
            raise ValueError(f"{name} holds other than finite {field.metadata['dtype']} values")
    learnt: Learnt = _built(kind, arrays)
    if not learnt.is_consistent(sizes):
        raise ValueError("its arrays do not fit together")
    return learnt


def _measurement(header: dict[str, Any]) -> Measurement:
    size = header["example_size"]
    _check_numbers(*(size or []))
    return Measurement(
        descriptor=header["descriptor"] and _descriptor(header["descriptor"], header["features"]),
        title=str(header["title"]),
        reading=_built(Reading, header["reading"]),
        example_size=size and (int(size[0]), int(size[1])),
        ground_resolution=ground_resolution(header),
        band_layout=band_layout(header),
        codes=class_codes(header),
    )


def ground_resolution(header: dict[str, Any]) -> Resolution | None:
    resolution = header["ground_resolution"]
    _check_numbers(*(resolution or []))
    return (float(resolution[0]), float(resolution[1])) if resolution else None


def band_layout(header: dict[str, Any]) -> BandLayout | None:
    if not header.get("band_layout"):
        return None
    names, colours = header["band_layout"]
    if not all(1 <= band <= len(names) for band in Reading(colours).bands or [0]):
        raise ValueError("it shows a band that it lacks")
    return BandLayout(tuple(map(str, names)), tuple(colours))


def class_codes(header: dict[str, Any]) -> dict[str, int]:
    codes = header.get("codes", {})
    if not all(type(code) is int and 0 <= code <= LARGEST_CODE for code in codes.values()):
        raise ValueError("a class's code is out of range")
    return dict(codes)


def _descriptor(spec: str, width: int) -> Descriptor:
    try:
        descriptor = parse_spec(spec, is_stored=True)
    except InputError as error:
        raise _Unknown(str(error)) from error
    for part in descriptor.parts():
        part.check_stored()
    try:
        if descriptor.width() != width:
            raise _Unknown(f"{spec} gives {descriptor.width():,} features here, and not {width:,}")
    except UsageError as error:
        raise _Unknown(str(error)) from error
    return descriptor


def _built(kind: Any, values: dict[str, Any]) -> Any:
    """Make a dataclass from stored values, of which a later release may have more."""
    if unknown := values.keys() - {field.name for field in fields(kind)}:
        raise _Unknown(f"there is no setting {min(unknown)!r}")
    return kind(**values)


def _check_numbers(*numbers: float) -> None:
    if not all(0 <= number < math.inf for number in numbers):
        raise ValueError("a setting is negative or infinite")


def _renamed(values: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in values.items()}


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
