"""A region covariance descriptor (Tuzel, Porikli and Meer 2006) of edge and ridge responses.

It is the strongest block of `scene`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial, reduce
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from scenesig.arrays import Doubles, Floats, banded
from scenesig.compiled import Code, Index, Memory, Vector, across_images
from scenesig.descriptors.base import Descriptor
from scenesig.descriptors.log_covariance import (
    SIDES,
    log_covariance,
    log_covariance_kernel,
    pooled_names,
    pooled_order,
    position_channels,
)
from scenesig.descriptors.symmetry import (
    COMPASS,
    NEIGHBOURS,
    Flip,
    Offset,
    mirror,
    order_of,
    transpose,
)
from scenesig.descriptors.tiles import halve, halve_kernel, shifter
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace, in_batches, is_compiled, tables

_SIDE = 128
_CELLS = 32
_CORNERS: list[Offset] = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
_LINES = NEIGHBOURS[:4]
_ROOT2 = 2**0.5
_FAINT = 0.01  # a response below which local normalisation fades out
_NOISE = 1e-3  # keeps the square root from magnifying rounding
_CEILING = 64.0
_OCTAVES = 16


class _Channel(NamedTuple):
    kind: str
    direction: Offset = (0, 0)
    corner: Offset = (0, 0)

    def flipped(self, flip: Flip) -> "_Channel":
        down, right = direction = flip(self.direction)
        if self.kind in ("ridge", "valley") and direction not in _LINES:
            direction = -down, -right
        return _Channel(self.kind, direction, flip(self.corner))

    def name(self) -> str:
        parts = [self.kind, COMPASS.get(self.direction, ""), COMPASS.get(self.corner, "")]
        return "-".join(filter(None, parts))


_CHANNELS = [
    *(_Channel("edge", direction, corner) for corner in _CORNERS for direction in NEIGHBOURS),
    *(_Channel(kind, direction) for kind in ("ridge", "valley") for direction in _LINES),
    *(_Channel("wide", direction) for direction in NEIGHBOURS),
    _Channel("grey"),
    _Channel("contrast"),
    *(_Channel("towards", side) for side in SIDES),
]


@dataclass(eq=False)
class Covariance(Descriptor):
    """The log-covariance of 54 local measurements over the whole frame: 1,539 values.

    At each of 31 x 31 places: edges in 8 directions in 2 x 2 neighbouring cells, bright and dark
    ridges, edges at half resolution, brightness, contrast, and the place itself.
    """

    name = "covariance"
    runs_on_gpu = False

    def blocks(self) -> list[Block]:
        return [_block()]

    def prepare(self, picture: Picture) -> Floats:
        return picture.grey_view(_SIDE)

    def compute(self, batch: Array) -> Array:
        return (
            across_images(_kernel, batch) if is_compiled(batch) else in_batches(_on_arrays, batch)
        )


@cache
def _block() -> Block:
    def order(flip: Flip) -> NDArray[np.int64]:
        return pooled_order(order_of(_CHANNELS, lambda channel: channel.flipped(flip)))

    names = pooled_names("covariance", [channel.name() for channel in _CHANNELS])
    return Block(names, 6, one_unit=True, mirror=order(mirror), transpose=order(transpose))


def _kernel(code: Code, image: Memory) -> Memory:
    to_cells, wide_pool, ridge_pool, *_ = _pooling()
    half = halve_kernel(code, image)
    cells = _pooled(code, to_cells[:, :-1], partial(_edges_at, image))
    ridges = _pooled(code, ridge_pool[:, 1:-1], partial(_ridges_and_grey_at, image))
    wide = _pooled(code, wide_pool[:, :-1], partial(_edges_at, half))

    def measures(y: Index, x: Index) -> list[Vector]:
        groups = [
            [cells[y + i, x + j, at] for i, j, at in np.ndindex(2, 2, 8)],
            [ridges[y, x, at] for at in range(8)],
            [wide[y, x, at] for at in range(8)],
        ]
        strengths = [reduce(add, group) / len(group) + _FAINT for group in groups]
        shares = [
            (value * (1 / strength) + _NOISE).sqrt()
            for group, strength in zip(groups, strengths, strict=True)
            for value in group
        ]
        return [*shares, ridges[y, x, 8], 0.3 * strengths[0].log()]

    return log_covariance_kernel(code, _CELLS - 1, measures, _CEILING, _OCTAVES)


def _edges_at(image: Memory, y: Index, x: Index) -> list[Vector]:
    falling = image[y + 1, x + 1] - image[y, x]
    rising = image[y, x + 1] - image[y + 1, x]
    towards = {}
    for (down, right), slope in [((1, 0), falling - rising), ((0, 1), falling + rising)]:
        towards[down, right] = slope.maximum(0)
        towards[-down, -right] = towards[down, right] - slope
    edges = dict(towards)
    for down, right in _CORNERS:
        shared = towards[down, 0].minimum(towards[0, right])
        edges[down, right] = _ROOT2 * shared
        edges[down, 0] -= shared
        edges[0, right] -= shared
    return [edges[direction] for direction in NEIGHBOURS]


def _ridges_and_grey_at(image: Memory, top: Index, left: Index) -> list[Vector]:
    y, x = top + 1, left + 1
    bends = [
        (2 * image[y, x] - image[y + down, x + right] - image[y - down, x - right])
        / (down**2 + right**2) ** 0.5
        for down, right in _LINES
    ]
    above = [bend.maximum(0) for bend in bends]
    below = [(-bend).maximum(0) for bend in bends]
    return [*above, *below, image[y, x]]


def _pooled(code: Code, pool: Doubles, measures: Callable[[Index, Index], list[Vector]]) -> Memory:
    """Return ``pool @ plane @ pool.T`` of each measure, as [row, column, measure]."""
    cells, side = pool.shape
    first, tents = banded(pool)
    starts, weights = code.indices(first), code.numbers(tents)

    def mix(cell: Index, sample: Callable[[Index, int], Vector]) -> list[Vector]:
        return code.sums(
            tents.shape[1],
            lambda tap: [weights[cell, tap] * sample(starts[cell] + tap, i) for i in range(count)],
        )

    for y in code.range(side):
        for x in code.range(side):
            count = len(values := measures(y, x))
            line = code.array(side, count)
            for at, value in enumerate(values):
                line[x, at] = value
        narrow = code.array(side, cells, count)
        for column in code.range(cells):
            for at, value in enumerate(mix(column, lambda x, i: line[x, i])):  # noqa: B023
                narrow[y, column, at] = value
    pooled = code.array(cells, cells, count)
    for row, column in code.grid(cells, cells):
        for at, value in enumerate(mix(row, lambda y, i: narrow[y, column, i])):  # noqa: B023
            pooled[row, column, at] = value
    return pooled


def _on_arrays(batch: Array) -> Array:
    xp = array_namespace(batch)
    count = batch.shape[0]
    to_cells, wide_pool, ridge_pool, around, positions = tables(batch, _pooling)
    cells = _edges(batch, to_cells)
    spans = {-1: slice(0, -1), 1: slice(1, None)}
    edges = xp.concat([cells[:, :, spans[down], spans[right]] for down, right in _CORNERS], axis=1)
    ridges, grey = _ridges_and_grey(batch, ridge_pool, around)
    groups = [edges, ridges, _edges(halve(batch), wide_pool)]
    groups = [xp.reshape(group, (count, group.shape[1], -1)) for group in groups]
    strengths = [xp.mean(group, axis=1, keepdims=True) + _FAINT for group in groups]
    for group, strength in zip(groups, strengths, strict=True):
        group *= 1 / strength
        group += _NOISE
    others = [xp.reshape(grey, (count, 1, -1)), 0.3 * xp.log(strengths[0])]
    others.append(xp.broadcast_to(positions, (count, *positions.shape[1:])))
    return log_covariance(xp.concat([*map(xp.sqrt, groups), *others], axis=1), _CEILING, _OCTAVES)


def _edges(batch: Array, pool: Array) -> Array:
    """Soft-bin the gradient of each 2 x 2 block into the two nearest of 8 orientations."""
    xp = array_namespace(batch)
    moved = shifter(batch)
    falling = moved(1, 1) - moved(0, 0)
    rising = moved(0, 1) - moved(1, 0)
    # The half-wave rectified derivative towards each side.
    zero = xp.zeros_like(falling)
    towards = {}
    for (down, right), slope in [((1, 0), falling - rising), ((0, 1), falling + rising)]:
        towards[down, right] = xp.maximum(slope, zero)
        towards[-down, -right] = towards[down, right] - slope
    # A diagonal takes what two sides have in common, and each side keeps the rest.
    pooled = {side: _pool(slope, pool) for side, slope in towards.items()}
    for down, right in _CORNERS:
        shared = _pool(xp.minimum(towards[down, 0], towards[0, right]), pool)
        pooled[down, right] = _ROOT2 * shared
        pooled[down, 0] -= shared
        pooled[0, right] -= shared
    return xp.stack([pooled[direction] for direction in NEIGHBOURS], axis=1)


def _ridges_and_grey(batch: Array, pool: Array, around: Array) -> tuple[Array, Array]:
    """Pool the half-wave rectified second derivatives in each direction, of either sign."""
    xp = array_namespace(batch)
    moved = shifter(batch)
    twice = 2 * moved(0, 0)
    sizes = []
    bends = []
    # Unrectified, they are linear, so they come from the image pooled at three offsets.
    across = {right: batch @ around[1 + right].T for right in (-1, 0, 1)}
    grey = pool @ across[0]
    for down, right in _LINES:
        gain = 0.5 / (down**2 + right**2) ** 0.5
        sizes.append(gain * _pool(xp.abs(twice - moved(down, right) - moved(-down, -right)), pool))
        ends = around[1 + down] @ across[right] + around[1 - down] @ across[-right]
        bends.append(gain * (2 * grey - ends))
    size = xp.stack(sizes, axis=1)
    bend = xp.stack(bends, axis=1)
    return xp.concat([size + bend, size - bend], axis=1), grey


def _pool(planes: Array, pool: Array) -> Array:
    # A product for each image: within one large product, rounding depends on the position.
    return pool @ planes @ pool.T


def _pooling() -> tuple[Any, ...]:
    """Return tent weights from pixels to cells; they are 0 where a neighbour is off the image."""

    def cells(samples: int, spacing: int, padding: tuple[int, int]) -> NDArray[np.float64]:
        width = _SIDE // _CELLS
        centres = (np.arange(_CELLS) - (_CELLS - 1) / 2) * width
        places = (np.arange(samples) - (samples - 1) / 2) * spacing
        tent = np.maximum(0, 1 - abs(centres[:, None] - places) / width)
        return np.pad(tent / tent.sum(axis=1, keepdims=True), ((0, 0), padding))

    wide, ridge = (
        (pool[1:] + pool[:-1]) / 2  # between the cells, where four of them meet
        for pool in (cells(_SIDE // 2 - 1, 2, (0, 1)), cells(_SIDE - 2, 1, (1, 1)))
    )
    around = tuple(np.roll(ridge, shift, axis=1) for shift in (-1, 0, 1))
    return cells(_SIDE - 1, 1, (0, 1)), wide, ridge, around, position_channels(_CELLS - 1)
