"""The options that an archive remembers."""

import logging
import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from scenesig.errors import UsageError
from scenesig.files.paths import Paths, StrPath, path_list
from scenesig.images.options import AS_STORED, Reading
from scenesig.labels.names import is_same_label
from scenesig.model.classifier import SceneClassifier

log = logging.getLogger(__name__)

PATH, PATHS, TEXT, TEXTS = "a path", "a list of paths", "a text", "a list of texts"
FLAG, SHARE, NUMBERS = "true or false", "a number from 0 to 1", "a list of numbers"

_UNSET = {PATHS: (), TEXTS: (), FLAG: False}
_GOES_WITH = {"links": "copy", "refine": "budget", "xmp": "lightroom"}


def _option(kind: str, meaning: str, key: str = "") -> Any:
    return field(default=_UNSET.get(kind), metadata={"kind": kind, "meaning": meaning, "key": key})


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `scenesig update`. They mean what they do in `Teaching`, `Reading`, `classify`
    and `Classification.write`. `out`, `report` and `save_model` name further copies.
    """

    examples: Paths = _option(PATHS, "Folders with a folder for each category, or label tables")
    tagged: Sequence[str] = _option(TEXTS, "Keywords whose photos are examples")
    words: Sequence[str] = _option(TEXTS, "Categories in words, as NAME or NAME=PHRASE")
    model: StrPath | None = _option(PATH, "A model to use, in place of learning")
    group: str | None = _option(TEXT, "The parent keyword of the tags; it cannot be changed")
    encoding: str | None = _option(TEXT, "Of tables that are not Unicode")
    descriptor: str | None = _option(TEXT, "What is measured of each photo")
    classifier: str | None = _option(TEXT, "The kind of classifier")
    refine: str | None = _option(TEXT, "A network for the least certain photos")
    budget: float | None = _option(SHARE, "The share of the photos that it may be sent")
    bands: tuple[int, ...] | None = _option(NUMBERS, "One or three bands to read, from 1")
    value_range: tuple[float, float] | None = _option(NUMBERS, "Black and white", "range")
    exhaustive: bool = _option(FLAG, "Every photo is in exactly one category")
    single: bool = _option(FLAG, "A photo gets at most one tag")
    min_confidence: float | None = _option(SHARE, "Below this, a tag is unsure")
    xmp: bool = _option(FLAG, "Write the tags into sidecars")
    lightroom: bool = _option(FLAG, "Write a RAW's tags into photo.xmp")
    links: StrPath | None = _option(PATH, "A folder of links for each category", "link-into")
    copy: bool = _option(FLAG, "Make copies in place of links")
    out: StrPath | None = _option(PATH, "A further copy of the results")
    report: StrPath | None = _option(PATH, "A further copy of the report")
    save_model: StrPath | None = _option(PATH, "A further copy of the model")

    def __post_init__(self) -> None:
        for item in fields(self):
            if item.metadata["kind"] in (PATHS, TEXTS):
                object.__setattr__(self, item.name, tuple(path_list(getattr(self, item.name))))

    def sources(self) -> list[str]:
        """Return the folders and tables of examples."""
        return [os.fspath(path) for path in path_list(self.examples)]

    def is_taught(self) -> bool:
        """Tell whether they name anything to learn from."""
        return bool(self.examples or self.tagged or self.words or self.model)

    def reading(self) -> Reading:
        """Return the bands and the range."""
        return Reading(self.bands, self.value_range)

    def chosen(self) -> dict[str, Any]:
        """Return those that are set, by their names."""
        values = {item.name: getattr(self, item.name) for item in fields(self)}
        return {x: y for x, y in values.items() if y is not None and y is not False and y != ()}


OPTIONS = {x.metadata["key"] or x.name.replace("_", "-"): x for x in fields(Settings)}
"""The fields, by their names in the command and in the file."""


def with_paths(settings: Settings, change: Callable[[str], str]) -> Settings:
    """Return them with each path changed."""
    changed: dict[str, Any] = {}
    for item in fields(settings):
        value = getattr(settings, item.name)
        if item.metadata["kind"] == PATHS:
            changed[item.name] = [change(os.fspath(path)) for path in value]
        elif item.metadata["kind"] == PATH and value:
            changed[item.name] = change(os.fspath(value))
    return replace(settings, **changed)


def reading_of(settings: Settings, model: SceneClassifier | None) -> Reading:
    return settings.reading().over(model.measurement_.reading if model else AS_STORED)


def merged(stored: Settings, given: Settings) -> Settings:
    """Return the stored settings with the given ones, which add to a list and replace any other."""
    values = stored.chosen()
    if given.model:  # it has its own
        values.pop("descriptor", None)
    for name, value in given.chosen().items():
        is_list = name in ("examples", "tagged", "words")
        values[name] = tuple(dict.fromkeys([*values.get(name, ()), *value])) if is_list else value
    return Settings(**values)


def without(settings: Settings, forgotten: Collection[str]) -> Settings:
    """Drop each option that is named, or from ``NAME=VALUE`` that one of its values."""
    values = settings.chosen()
    for text in forgotten:
        key, _, wanted = text.partition("=")
        item = OPTIONS.get(key.strip().lstrip("-").replace("_", "-"))
        if item is None:
            raise UsageError(
                f"there is no option {key} to forget; choose from {', '.join(OPTIONS)}"
            )
        value = values.pop(item.name, None)
        if wanted and item.metadata["kind"] in (PATHS, TEXTS):
            values[item.name] = [x for x in value or () if not _is_meant(x, wanted)]
            if len(values[item.name]) == len(value or ()):
                held = ", ".join(value or ["nothing"])
                raise UsageError(f"{wanted} is not among the archive's {key}, which are: {held}")
        elif not values.pop(_GOES_WITH.get(item.name, ""), None) and value is None:
            log.warning("The archive has no %s to forget", key)
    return Settings(**values)


def _is_meant(value: str, wanted: str) -> bool:
    names = value, value.partition("=")[0]
    return any(is_same_label(x, wanted) for x in names) or value == real_place(wanted)


def real_place(path: StrPath) -> str:
    """Return one spelling for a path, which stays the same while its drive is away."""
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(os.path.realpath(folder), name)
