"""Sort photos and aerial imagery into scene categories taught with about twenty examples each."""

import importlib
from typing import TYPE_CHECKING, Any

from scenesig.version import __version__

if TYPE_CHECKING:
    from scenesig.collection import Extractor
    from scenesig.errors import ScenesigError, UnreadableImage
    from scenesig.geo.classifier import LandCoverClassifier
    from scenesig.images.options import Reading
    from scenesig.images.picture import Picture
    from scenesig.images.reader import read_image
    from scenesig.learning.verdicts import Verdict
    from scenesig.model.classifier import SceneClassifier

__all__ = [
    "Extractor",
    "LandCoverClassifier",
    "Picture",
    "Reading",
    "SceneClassifier",
    "ScenesigError",
    "UnreadableImage",
    "Verdict",
    "__version__",
    "read_image",
]

# Imported on first use, so that a command which needs none of them starts at once.
_HOMES = {
    "Extractor": "collection",
    "LandCoverClassifier": "geo.classifier",
    "Picture": "images.picture",
    "Reading": "images.options",
    "SceneClassifier": "model.classifier",
    "ScenesigError": "errors",
    "UnreadableImage": "errors",
    "Verdict": "learning.verdicts",
    "read_image": "images.reader",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
