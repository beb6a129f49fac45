"""Histograms of uniform local ternary patterns (Tan and Triggs 2010)."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from array_api_compat import device
from numpy.typing import NDArray

from scenesig.compiled import Code, Memory, across_images
from scenesig.descriptors.base import Descriptor
from scenesig.descriptors.symmetry import (
    COMPASS,
    NEIGHBOURS,
    Flip,
    cell_order,
    mirror,
    nested_order,
    order_of,
    transpose,
)
from scenesig.descriptors.tiles import halve, halve_kernel
from scenesig.images.picture import THIRDS_ROUNDING, Picture
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace, in_batches, is_compiled, tables

# At 256, patterns tell how a file was compressed and resized, rather than what it shows.
_SIDE = 128
_THRESHOLD = 15  # five grey levels, in thirds
_GRID = 2
_ARCS = [
    frozenset(NEIGHBOURS[(first + step) % 8] for step in range(length))
    for length in range(9)
    for first in range(8 if 0 < length < 8 else 1)
]
_BINS = len(_ARCS) + 1  # the last is for every non-uniform pattern


@dataclass(eq=False)
class Patterns(Descriptor):
    """Which neighbours are clearly brighter than a pixel, and which darker, counted by quadrant.

    Parameters
    ----------
    scales
        1, 2 or 3. Count at 128 pixels, then also at 64 and 32; 472 values for each.
    """

    name = "patterns"
    runs_on_gpu = False

    scales: int = 3

    def blocks(self) -> list[Block]:
        self.require("scales", [1, 2, 3])
        return [_block(self.scales)]

    def prepare(self, picture: Picture) -> NDArray[Any]:
        return picture.grey_view(_SIDE)

    def compute(self, batch: Array) -> Array:
        if is_compiled(batch):
            return across_images(_kernel, batch, self.scales).reshape(len(batch), -1)
        return in_batches(self._on_arrays, batch)

    def _on_arrays(self, grey: Array) -> Array:
        xp = array_namespace(grey)
        batch = xp.astype(765 * grey + THIRDS_ROUNDING, xp.int16)
        counts = [_histograms(batch)]
        for _ in range(1, self.scales):
            batch = halve(xp.astype(batch, xp.float32))  # quarters of whole numbers are exact
            counts.append(_histograms(batch))
        return xp.sqrt(xp.concat(counts, axis=1))


@cache
def _block(scales: int) -> Block:
    def order(flip: Flip) -> NDArray[np.int64]:
        arcs = np.append(order_of(_ARCS, lambda arc: frozenset(map(flip, arc))), len(_ARCS))
        return nested_order(np.arange(2 * scales), cell_order(_GRID, flip), arcs)

    arcs = ["-".join(COMPASS[x] for x in NEIGHBOURS if x in arc) or "none" for arc in _ARCS]
    names = [
        f"patterns{_SIDE >> scale}_{sign}_quadrant{quadrant}_{arc}"
        for scale in range(scales)
        for sign in ("brighter", "darker")
        for quadrant in range(_GRID**2)
        for arc in [*arcs, "broken"]
    ]
    return Block(names, one_unit=True, mirror=order(mirror), transpose=order(transpose))


def _kernel(code: Code, image: Memory, scales: int) -> Memory:
    for y, x in code.grid(*image.shape):
        image[y, x] = (765 * image[y, x] + THIRDS_ROUNDING).floor()
    bin_of = code.indices(_bins_of_codes().argmax(axis=1))
    counts = [code.array(256), code.array(256)]  # for brighter, and for darker
    shares = code.array(scales, 2, _GRID, _GRID, _BINS)
    for scale in range(scales):
        image = halve_kernel(code, image) if scale else image
        side = image.shape[0] // _GRID - 1
        for row, column in code.grid(_GRID, _GRID):
            for pattern in code.range(256):
                counts[0][pattern] = counts[1][pattern] = 0
            for i, j in code.grid(side, side):
                y, x = side * row + i + 1, side * column + j + 1
                brighter = darker = code.vector(0)
                for place, (down, right) in enumerate(NEIGHBOURS):
                    step = image[y + down, x + right] - image[y, x]
                    brighter = step.if_above(_THRESHOLD, brighter + (128 >> place), brighter)
                    darker = (-step).if_above(_THRESHOLD, darker + (128 >> place), darker)
                counts[0].count(brighter)
                counts[1].count(darker)
            for sign in (0, 1):
                histogram = scale, sign, row, column
                for at in code.range(_BINS):
                    shares[*histogram, at] = 0
                for pattern in code.range(256):
                    shares[*histogram, bin_of[pattern]] += counts[sign][pattern]
                for at in code.range(_BINS):
                    shares[*histogram, at] = shares[*histogram, at].sqrt() / side
    return shares


def _histograms(batch: Array) -> Array:
    xp = array_namespace(batch)
    count = batch.shape[0]
    side = batch.shape[-1] - 2
    both = xp.stack([batch, -batch], axis=1)
    limit = both[..., 1:-1, 1:-1] + _THRESHOLD
    codes = xp.zeros(limit.shape, dtype=xp.uint8, device=device(batch))
    for down, right in NEIGHBOURS:
        codes += codes
        codes += both[..., 1 + down : 1 + down + side, 1 + right : 1 + right + side] > limit
    quadrants = xp.reshape(xp.arange(8 * count, device=device(batch)), (2 * count, 2, 1, 2, 1))
    slots = xp.reshape(codes, (2 * count, 2, side // 2, 2, side // 2)) + 256 * quadrants
    counts = xp.astype(xp.bincount(xp.reshape(slots, (-1,)), minlength=2048 * count), xp.float32)
    binned = xp.reshape(counts, (-1, 256)) @ tables(counts, _bins_of_codes)
    return xp.reshape(binned, (count, -1)) / (side // 2) ** 2


def _bins_of_codes() -> NDArray[np.float64]:
    bins = np.full(256, len(_ARCS))
    for position, arc in enumerate(_ARCS):
        bins[sum(128 >> NEIGHBOURS.index(neighbour) for neighbour in arc)] = position
    return np.eye(_BINS).take(bins, axis=0)
