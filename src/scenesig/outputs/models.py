"""A model as a command's output."""

from scenesig.atomic import StrPath
from scenesig.learning.classifier import SceneClassifier
from scenesig.learning.model_file import model_to_bytes
from scenesig.outputs.guard import guarded


def write_model(classifier: SceneClassifier, path: StrPath, *, force: bool = False) -> None:
    """Save as `SceneClassifier.save` does, but replace only a result of ours unless forced."""
    with guarded(path, force) as temporary:
        temporary.write_bytes(model_to_bytes(classifier.fitted_model()))
