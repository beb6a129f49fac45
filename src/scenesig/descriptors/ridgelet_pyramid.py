"""A spatial pyramid of ridgelet signatures: the local analysis that the paper leaves open."""

from dataclasses import dataclass
from functools import cache, reduce
from operator import add

import numpy as np

from scenesig.arrays import Floats
from scenesig.compiled import Code, Index, Memory, across_images
from scenesig.descriptors.base import Descriptor
from scenesig.descriptors.contrast import normalise_contrast, normalise_contrast_kernel
from scenesig.descriptors.symmetry import cell_order, mirror, nested_order, transpose
from scenesig.descriptors.tiles import cut_tiles, mean_of, without_mean
from scenesig.images.picture import Picture
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array, array_namespace, in_batches, is_compiled
from scenesig.transforms.folded import folded_signature
from scenesig.transforms.signature_kernel import Grid, panels

_SIDE = 128
_GRIDS = (1, 2, 4)
_ANGLES_PER_BIN = 4
_FLOOR = 1e-2


@dataclass(eq=False)
class RidgeletPyramid(Descriptor):
    """Log signatures of the whole frame, and of 2 x 2 and 4 x 4 tiles, at even local contrast.

    The grid of pixels and slopes is symmetric about the centre, so that a flip or a quarter turn
    only reorders the 2,048 values.

    Parameters
    ----------
    coarsest
        1, 2 or 4. Leave out the grids coarser than this.
    angles
        16, 32 or 64 bins of angle for the whole frame; half as many at each finer grid.
    """

    name = "ridgelet-pyramid"
    runs_on_gpu = False

    coarsest: int = 1
    angles: int = 64

    def blocks(self) -> list[Block]:
        self.require("coarsest", _GRIDS)
        self.require("angles", [16, 32, 64])
        return [_block(tuple(self._grids()), self.angles)]

    def prepare(self, picture: Picture) -> Floats:
        return picture.grey_view(_SIDE)

    def compute(self, batch: Array) -> Array:
        step = 2 * _SIDE // (self.angles * _ANGLES_PER_BIN)
        if is_compiled(batch):
            return across_images(_kernel, batch, tuple(self._grids()), step, self.width())
        return in_batches(lambda images: _on_arrays(images, self._grids(), step), batch)

    def _grids(self) -> list[int]:
        return [grid for grid in _GRIDS if grid >= self.coarsest]


def _kernel(code: Code, image: Memory, grids: tuple[int, ...], step: int, width: int) -> Memory:
    normalise_contrast_kernel(code, image)
    result = code.array(width)
    start = 0
    for grid in grids:
        side = _SIDE // grid
        scales, bins = side.bit_length() - 2, side // step // _ANGLES_PER_BIN
        # The second panel is the transpose's first, with its slopes reversed.
        places = start + np.arange(grid * grid * scales * 2 * bins).reshape(
            grid, grid, scales, 2, -1
        )
        places[..., 1, :] = places[..., 1, ::-1].copy()
        start += places.size
        place = code.indices(places)
        for row, column in code.grid(grid, grid):
            tile = _centred_tile(code, image, side * row, side * column, side)
            sizes = panels(code, Grid.symmetric(side, step), tile)
            for turn, scale, at in code.grid(2, scales, bins):
                first = _ANGLES_PER_BIN * at
                angles = [sizes[turn, scale, first + i] for i in range(_ANGLES_PER_BIN)]
                mean = reduce(add, angles) / _ANGLES_PER_BIN
                result[place[row, column, scale, turn, at]] = (mean + _FLOOR).log()
    return result


def _centred_tile(code: Code, image: Memory, top: Index, left: Index, side: int) -> Memory:
    mean = mean_of(code, side, lambda y, x: image[top + y, left + x])
    tile = code.array(side, side)
    for y, x in code.grid(side, side):
        tile[y, x] = image[top + y, left + x] - mean
    return tile


def _on_arrays(batch: Array, grids: list[int], step: int) -> Array:
    xp = array_namespace(batch)
    even = normalise_contrast(batch)
    levels = []
    for side in (_SIDE // grid for grid in grids):
        tiles = without_mean(cut_tiles(even, side))
        signatures = folded_signature(tiles, step, symmetric=True)
        bins = xp.reshape(signatures, (batch.shape[0], -1, _ANGLES_PER_BIN))
        levels.append(xp.log(xp.mean(bins, axis=2) + _FLOOR))
    return xp.concat(levels, axis=1)


@cache
def _block(grids: tuple[int, ...], angles: int) -> Block:
    names: list[str] = []
    mirrored = []
    transposed = []
    for grid in grids:
        scales = np.arange((_SIDE // grid).bit_length() - 2)
        bins = np.arange(angles // grid)
        within_panels = bins.reshape(2, -1)[:, ::-1].ravel()
        mirrored.append(len(names) + nested_order(cell_order(grid, mirror), scales, within_panels))
        transposed.append(
            len(names) + nested_order(cell_order(grid, transpose), scales, bins[::-1])
        )
        names += [
            f"pyramid{grid}_row{row}_column{column}_scale{scale}_angle{angle}of{len(bins)}"
            for row, column, scale, angle in np.ndindex(grid, grid, len(scales), len(bins))
        ]
    return Block(names, mirror=np.concatenate(mirrored), transpose=np.concatenate(transposed))
