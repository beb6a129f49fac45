"""The scikit-learn face of a model."""

import copy
import hashlib
import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from scenesig.collection.stretch import fit_stretch, sample_files
from scenesig.descriptors import Descriptor, as_descriptor
from scenesig.descriptors.spec import DEFAULT
from scenesig.errors import InputError, UnreadableImage
from scenesig.images.inputs import Images, as_list, as_picture
from scenesig.images.options import Reading
from scenesig.images.picture import Floats, Picture
from scenesig.images.raster import ground_resolution
from scenesig.images.samples import NEEDS_RANGE
from scenesig.learning.duplicates import duplicate_groups
from scenesig.learning.model import (
    Model,
    Verdict,
    check_classifier,
    check_example_count,
    fit_model,
)
from scenesig.learning.model_file import load_model, save_model
from scenesig.learning.rule import Doubles, TrainingSet
from scenesig.parameters import Parameters
from scenesig.paths import StrPath

PRECOMPUTED = "precomputed"


@dataclass(eq=False)
class SceneClassifier(Parameters):
    """Learns scene categories from a few examples; a scikit-learn classifier.

    It takes paths, Pillow images, a list of arrays or one stacked array, and works in the calling
    process. For folders, all cores and an index, see `scenesig.workflows`.

    Parameters
    ----------
    descriptor : a spec such as ``"ridgelet:size=64"``, or a descriptor. With ``"precomputed"``,
        it takes an (images, features) matrix instead of images.
    classifier : ``"default"``, which tunes itself; or the ridgelet paper's polynomial SVM,
        ``"paper"`` (one against one) or ``"paper-one-against-all"``.
    bands, value_range : how to read deep and multi-band files; see `scenesig.read_image`.
        Without a range, one is fitted on the examples if they need it.
    """

    descriptor: str | Descriptor = DEFAULT
    classifier: str = "default"
    bands: tuple[int, ...] | None = None
    value_range: tuple[float, float] | None = None

    def fit(self, X: Images, y: ArrayLike) -> Self:
        """Learn from images and their labels, which are strings or integers."""
        check_classifier(self.classifier)
        labels = np.asarray(y)
        items: Any = X if self.descriptor == PRECOMPUTED else as_list(X)
        if labels.shape != (len(items),):
            raise InputError(
                f"expected a label for each of {len(items)} images, got {labels.shape}"
            )
        if any(label in (None, "") or label != label for label in np.asarray(y, object)):
            raise InputError("some labels are missing (None, NaN or empty); leave those images out")
        check_example_count(labels.tolist())
        descriptor = None
        if self.descriptor != PRECOMPUTED:  # copied, so that later changes to it do not reach us
            descriptor = copy.deepcopy(as_descriptor(self.descriptor))
        reading = Reading(self.bands, self.value_range)
        paths = [os.fspath(item) for item in items if isinstance(item, str | os.PathLike)]
        try:
            seen = _look_at(items, descriptor, reading)
        except UnreadableImage as problem:
            if problem.reason != NEEDS_RANGE or not paths:
                raise
            reading = fit_stretch(sample_files(paths, reading), reading)
            seen = _look_at(items, descriptor, reading)
        names, categories = np.unique(labels, return_inverse=True)
        identities = [hashlib.sha256(row.tobytes()).digest() for row in seen.features]
        groups = duplicate_groups(identities, seen.fingerprints, categories)
        self.model_, _ = fit_model(
            TrainingSet(seen.features, categories, groups),
            names.tolist(),
            descriptor,
            self.classifier,
            reading,
            seen.sizes,
            ground_resolution(paths),
        )
        return self

    @property
    def classes_(self) -> NDArray[Any]:
        """The categories, in the order of the columns of `predict_proba`."""
        return np.array(self.model_.categories)

    def predict(self, X: Images) -> NDArray[Any]:
        """Return the best label for each image."""
        best = self.predict_proba(X).argmax(axis=1)
        labels: NDArray[Any] = self.classes_[best]
        return labels

    def predict_proba(self, X: Images) -> Doubles:
        """Return the calibrated chance of each category; the largest is that of `predict`."""
        features = self._look_at(X).features
        return self.model_.probabilities(features)

    def judge(self, X: Images, *, min_confidence: float | None = None) -> list[Verdict]:
        """Return each image's label, confidence and doubt; an empty doubt is the status `ok`."""
        seen = self._look_at(X)
        return self.model_.judge(seen.features, seen.caveats, min_confidence)

    def score(self, X: Images, y: ArrayLike) -> float:
        """Return the share of images that get the given label."""
        return float(np.mean(self.predict(X) == np.asarray(y)))

    def save(self, path: StrPath, *, force: bool = False) -> None:
        """Write the model file, whole or not at all.

        Without `force`, it replaces only a model that scenesig saved and nobody has changed.
        """
        save_model(self.fitted_model(), path, force=force)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a model file. It holds only numbers and text, so nothing in it is ever run."""
        return cls.from_model(load_model(path))

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """Wrap a fitted model."""
        spec = model.descriptor.spec() if model.descriptor else PRECOMPUTED
        classifier = cls(spec, model.classifier, model.reading.bands, model.reading.value_range)
        classifier.model_ = model
        return classifier

    def fitted_model(self) -> Model:
        """Return the model, or raise scikit-learn's `NotFittedError`."""
        if not hasattr(self, "model_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("this SceneClassifier is not fitted yet; call fit, or load one")
        return self.model_

    def _look_at(self, X: Images) -> "_Seen":
        model = self.fitted_model()
        seen = _look_at(X, model.descriptor, model.reading)
        if seen.features.shape[1] != model.width:
            raise InputError(f"expected {model.width} features, got {seen.features.shape[1]}")
        return seen

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(three_d_array=True, string=True),
        )


@dataclass
class _Seen:
    features: Floats
    caveats: list[str] = field(default_factory=list)
    fingerprints: list[bytes] = field(default_factory=list)
    sizes: list[tuple[int, int]] = field(default_factory=list)


def _look_at(images: Images, descriptor: Descriptor | None, reading: Reading) -> _Seen:
    if descriptor is None:
        features = np.asarray(images)
        if features.ndim != 2 or features.dtype.kind not in "biuf":
            raise InputError(f"expected numbers of shape (images, features), got {features.shape}")
        if not (abs(features) <= np.finfo(np.float32).max).all():
            raise InputError("the features hold NaN or infinity")
        return _Seen(features.astype(np.float32, copy=False), [""] * len(features))
    seen = _Seen(np.empty(0, np.float32))

    def pictures() -> Iterator[Picture]:
        for image in as_list(images):
            picture = as_picture(image, reading)
            seen.caveats.append(picture.caveat())
            seen.fingerprints.append(picture.fingerprint())
            seen.sizes.append(picture.size)
            yield picture

    seen.features = descriptor.describe_pictures(pictures())
    return seen
