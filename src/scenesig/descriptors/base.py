"""What every descriptor is: a picture made ready, then a batch turned into features."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from scenesig.batching import batched
from scenesig.errors import UsageError
from scenesig.images.inputs import Images, as_list, as_picture
from scenesig.images.picture import Floats, Picture
from scenesig.parameters import Parameters
from scenesig.transforms.arrays import Array
from scenesig.transforms.devices import to_device

BATCH = 32


@dataclass(frozen=True, eq=False)
class Block:
    """A run of features of one kind, and how a classifier should treat them.

    Attributes
    ----------
    features : their names.
    weight : the block's usual share in a distance; a classifier starts from this.
    magnitudes : they are positive and span decades, so their logarithms are compared.
    one_unit : they share a unit, so that their spreads mean something and are only partly evened.
    needs_colour : the first of them is 0 for a grey image, of which they then say nothing.
    mirror, transpose : if flipping the image left to right, or about its diagonal, only reorders
        them, these are the orders: ``describe(flipped) == describe(image)[mirror]``.
    """

    features: Sequence[str]
    weight: float = 1.0
    magnitudes: bool = False
    one_unit: bool = False
    needs_colour: bool = False
    mirror: NDArray[np.int64] | None = None
    transpose: NDArray[np.int64] | None = None


@dataclass(eq=False)
class Descriptor(Parameters):
    """A stateless scikit-learn transformer from images to features.

    A subclass is a dataclass of its settings, with `blocks`, `prepare` and `compute`. Its values
    depend on the image and those settings alone. Stored models rely on that: a change to the
    numbers needs a new setting or a new name.
    """

    name: ClassVar[str]
    is_network: ClassVar[bool] = False  # then one copy computes, and the workers only prepare

    def blocks(self) -> list[Block]:
        """Check the settings, and return the layout of the features."""
        raise NotImplementedError

    def prepare(self, picture: Picture) -> NDArray[Any]:
        """Reduce a picture of any size to an array whose shape depends on the settings alone."""
        raise NotImplementedError

    def compute(self, batch: Array) -> Array:
        """Turn stacked results of `prepare` into (images, features)."""
        raise NotImplementedError

    def parts(self) -> list["Descriptor"]:
        """Return the single descriptors that this one is made of."""
        return [self]

    def spec(self) -> str:
        """Return the text that rebuilds this descriptor, with every setting spelled out."""
        settings = ",".join(f"{key}={_spell(value)}" for key, value in self.get_params().items())
        return f"{self.name}:{settings}" if settings else self.name

    def part_specs(self) -> list[str]:
        """Return the spec of each part, which is the key to its features."""
        return [part.spec() for part in self.parts()]

    def title(self) -> str:
        """Return the short name that results show."""
        return self.name

    def transform(self, X: Images) -> Floats:
        """Describe paths, Pillow images, a list of arrays or one stacked array.

        Returns float32 of shape (images, features).
        """
        return self.describe_pictures(map(as_picture, as_list(X)))

    def describe_pictures(self, pictures: Iterable[Picture]) -> Floats:
        """Describe pictures in batches, holding only one at its full size at a time."""
        parts, rows = self.parts(), [np.empty((0, self.width()), np.float32)]
        prepared = ([part.prepare(picture) for part in parts] for picture in pictures)
        for batch in batched(prepared, BATCH):
            columns = zip(parts, zip(*batch, strict=True), strict=True)
            rows.append(np.hstack([part.describe(column) for part, column in columns]))
        return np.concatenate(rows)

    def describe(self, prepared: Sequence[NDArray[Any]], device: str = "cpu") -> Floats:
        """Stack results of `prepare`, and compute their features on a device."""
        features = self.compute(to_device(np.stack(prepared), device))
        return np.asarray(
            features if isinstance(features, np.ndarray) else features.cpu(), np.float32
        )

    def fit(self, X: Images | None = None, y: Any = None) -> Self:
        """Check the settings; there is nothing to learn."""
        self.blocks()
        return self

    def fit_transform(self, X: Images, y: Any = None) -> Floats:
        """Same as `transform`."""
        return self.transform(X)

    def width(self) -> int:
        """Return the number of features."""
        return sum(len(block.features) for block in self.blocks())

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return a name for each feature."""
        names = [name for block in self.blocks() for name in block.features]
        return np.array(names, dtype=object)

    def require(self, setting: str, allowed: Iterable[Any]) -> None:
        """Refuse a setting that is not one of the allowed values."""
        value, choices = getattr(self, setting), list(allowed)
        if value not in choices or isinstance(value, float):
            listed = ", ".join(map(_spell, choices))
            listed = f"{choices[0]} to {choices[-1]}" if len(choices) > 12 else listed
            raise UsageError(f"{self.name}: {setting} must be one of {listed}; got {value!r}")

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            transformer_tags=TransformerTags(preserves_dtype=["float32"]),
            input_tags=InputTags(two_d_array=False, three_d_array=True, string=True),
            requires_fit=False,
        )


@dataclass(eq=False)
class Recipe(Descriptor):
    """A descriptor that is nothing but its `parts`, side by side, from one decoding."""

    def blocks(self) -> list[Block]:
        return [block for part in self.parts() for block in part.blocks()]

    def spec(self) -> str:
        return "+".join(self.part_specs())


@dataclass(eq=False)
class Joined(Recipe):
    """Any descriptors, side by side."""

    members: Sequence[Descriptor]

    def parts(self) -> list[Descriptor]:
        return [part for member in self.members for part in member.parts()]

    def title(self) -> str:
        return "+".join(member.title() for member in self.members)


def powers_of_two(first: int, last: int) -> list[int]:
    """Return the powers of two from `first` to `last`, both included."""
    return [2**exponent for exponent in range(last.bit_length()) if 2**exponent >= first]


def _spell(value: Any) -> str:
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)
