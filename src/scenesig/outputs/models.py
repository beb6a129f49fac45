"""A model as a command's output."""

from scenesig.model.classifier import SceneClassifier
from scenesig.paths import StrPath


def write_model(classifier: SceneClassifier, path: StrPath, *, force: bool = False) -> None:
    """Call `SceneClassifier.save`, in the form of the other writers."""
    classifier.save(path, force=force)
