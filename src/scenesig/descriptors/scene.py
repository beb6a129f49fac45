"""The recipe that needs no weights."""

from dataclasses import dataclass

from scenesig.descriptors.base import Descriptor, Recipe
from scenesig.descriptors.colour import Colour
from scenesig.descriptors.covariance import Covariance
from scenesig.descriptors.patterns import Patterns
from scenesig.descriptors.ridgelet_pyramid import RidgeletPyramid


@dataclass(eq=False)
class Scene(Recipe):
    """The weight-free descriptors that help most, from the whole frame.

    A model stores the parts rather than this name, so the recipe can improve without changing
    what an existing model says.
    """

    name = "scene"

    def parts(self) -> list[Descriptor]:
        return [Covariance(), Patterns(scales=1), RidgeletPyramid(coarsest=4, angles=32), Colour()]
