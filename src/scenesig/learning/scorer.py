"""What a classifier learns: a way from features to a score for each category."""

from dataclasses import Field, dataclass, field, fields
from typing import Any, ClassVar, NamedTuple

import numpy as np

from scenesig.arrays import Doubles, Floats

_BATCH = 256


class Scores(NamedTuple):
    """For each image, a score per category, and how far it lies from the examples."""

    values: Doubles
    distance: Doubles


def stored(*axes: str, dtype: str = "float64") -> Any:
    """Declare a field that the model file holds, with a name for the length of each axis."""
    return field(metadata={"axes": axes, "dtype": dtype})


@dataclass(eq=False)
class Scorer:
    """A fitted classifier: nothing but `stored` arrays, and NumPy to apply them."""

    kind: ClassVar[str]

    def score(self, features: Floats) -> Scores:
        """Score each image for each category; the highest score wins."""
        raise NotImplementedError

    def score_in_batches(self, features: Floats) -> Scores:
        """Score any number of images, in memory that does not grow with it."""
        starts = range(0, max(1, len(features)), _BATCH)
        batches = [self.score(features[start : start + _BATCH]) for start in starts]
        return Scores(*map(np.concatenate, zip(*batches, strict=True)))

    def is_consistent(self, sizes: dict[str, int]) -> bool:
        """Tell whether arrays of the right shapes, read from a file, also hold usable values."""
        raise NotImplementedError

    @classmethod
    def layout(cls) -> dict[str, Field[Any]]:
        """Return the stored fields by name."""
        return {item.name: item for item in fields(cls)}
