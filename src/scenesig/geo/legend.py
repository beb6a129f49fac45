"""The pixel value, name and colour of each thing that a map shows."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from scenesig.errors import UsageError
from scenesig.labels.names import label_key

_UNSURE_COLOUR = (200, 200, 200, 255)
# Readers take blue for water and green for trees, whatever the legend says.
_USUAL_COLOURS = {
    "#3b7bbf": "water sea ocean lake river",
    "#1d6b35": "forest trees tree woodland wood",
    "#8fc866": "grass grassland herbaceous vegetation meadow pasture",
    "#e8c547": "agriculture agricultural crop crops cropland farmland field",
    "#c8372d": "urban built built-up building buildings developed village town city residential",
    "#dcc9a0": "sand beach bare soil desert land",
    "#555555": "road roads",
}


@dataclass
class Legend:
    """Things are numbered: 0 is nodata, 1 to n the categories, and n + 1 unsure, if a map has that.

    Attributes
    ----------
    codes
        The user's pixel value for each category; by default its number.
    colours
        The user's colours for some categories, by their names or codes.
    """

    categories: list[str]
    codes: Mapping[str, int] = field(default_factory=dict)
    has_unsure: bool = False
    colours: Mapping[str, str] = field(default_factory=dict)

    def names(self) -> list[str]:
        is_taken = "unsure" in map(str.casefold, self.categories)
        unsure = ["unsure (no category)" if is_taken else "unsure"] * self.has_unsure
        return ["nodata", *self.categories, *unsure]

    def values(self) -> NDArray[np.unsignedinteger]:
        """Return the pixel value of each number. Nodata is 0, unless a category has that code."""
        codes = [self.codes.get(name, number) for number, name in enumerate(self.categories, 1)]
        codes += [max(codes) + 1] * self.has_unsure
        dtype = np.uint8 if max(codes) < 255 else np.uint16
        return np.array([np.iinfo(dtype).max if 0 in codes else 0, *codes], dtype)

    def palette(self) -> NDArray[np.uint8]:
        """Return the RGBA of each number."""
        from matplotlib import colormaps
        from matplotlib.colors import to_rgba_array

        usual = {word: colour for colour, words in _USUAL_COLOURS.items() for word in words.split()}
        chosen: dict[int, str] = {}
        for number, name in enumerate(self.categories):
            if (colour := usual.get(label_key(name))) and colour not in chosen.values():
                chosen[number] = colour
        # Purples, oranges and browns come first, since they are like none of the usual colours.
        others = colormaps["tab20"]([8, 2, 10, 18, 12, 16, 9, 3, 11, 19, 13, 17, 0, 4, 6, 1, 5, 7])
        rest = colormaps["turbo"](np.arange(len(self.categories)) * 0.618034 % 1)
        spare = iter([*others, *rest])
        chosen |= self._own_colours()
        rows = [chosen.get(number) or tuple(next(spare)) for number in range(len(self.categories))]
        rgba = np.rint(255 * to_rgba_array(rows))
        return np.array([(0, 0, 0, 0), *rgba, *[_UNSURE_COLOUR] * self.has_unsure], np.uint8)

    def _own_colours(self) -> dict[int, str]:
        from matplotlib.colors import is_color_like

        numbers = {str(code): number for number, code in enumerate(self.values()[1:].tolist())}
        numbers |= {label_key(name): number for number, name in enumerate(self.categories)}
        for name, colour in self.colours.items():
            if label_key(name) not in numbers:
                raise UsageError(
                    f"there is no category {name}; there are {', '.join(self.categories)}"
                )
            if not is_color_like(colour):
                raise UsageError(f"{colour!r} is no colour; give a name such as navy, or #1d6b35")
        return {numbers[label_key(name)]: colour for name, colour in self.colours.items()}
