"""What a classifier learns: a way from features to a score for each category."""

from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from scenesig.arrays import Doubles, Floats, Integers
from scenesig.learning.kernel import Points
from scenesig.runtime.batching import slices

_BATCH = 256


class Scores(NamedTuple):
    """For each image, a score per category, and how far it lies from the examples."""

    values: Doubles
    distance: Doubles


def stored(*axes: str, dtype: str = "float64") -> Any:
    """Declare a field that the model file holds, with a name for the length of each axis."""
    return field(metadata={"axes": axes, "dtype": dtype})


@dataclass(eq=False)
class StoredArrays:
    """Something learnt: nothing but `stored` arrays, and NumPy to apply them."""

    def is_consistent(self, sizes: dict[str, int]) -> bool:
        """Tell whether arrays of the right shapes, read from a file, also hold usable values."""
        raise NotImplementedError

    @classmethod
    def layout(cls) -> dict[str, Field[Any]]:
        """Return the stored fields by name."""
        return {item.name: item for item in fields(cls) if item.metadata}


@dataclass(eq=False)
class Scorer(StoredArrays):
    """A fitted classifier. It turns features into points, and compares those with its examples'."""

    kind: ClassVar[str]

    labels: Integers = stored("examples", dtype="int64")  # the category of each

    def transform(self, features: Floats) -> Points:
        """Return the points of these features."""
        raise NotImplementedError

    def examples(self) -> Points:
        """Return the points of the examples that it keeps."""
        raise NotImplementedError

    def symmetries(self) -> Integers:
        """Return the orders of a point's values that it treats as the same picture."""
        raise NotImplementedError

    def score_points(self, points: Points) -> Scores:
        """Score each image for each category; the highest score wins."""
        raise NotImplementedError

    def score(self, features: Floats) -> Scores:
        """Score any number of images, in memory that does not grow with it."""
        pieces = slices(max(1, len(features)), _BATCH)
        batches = [self.score_points(self.transform(features[rows])) for rows in pieces]
        return Scores(*map(np.concatenate, zip(*batches, strict=True)))

    def is_consistent(self, sizes: dict[str, int]) -> bool:
        return bool(np.isin(self.labels, range(sizes["categories"])).all())
