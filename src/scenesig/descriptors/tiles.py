"""Cutting, halving and shifting a batch of square images."""

from collections.abc import Callable

from array_api_compat import device

from scenesig.compiled import Code, Index, Memory, Vector
from scenesig.transforms.arrays import Array, array_namespace


def cut_tiles(batch: Array, side: int) -> Array:
    """Return (images, tiles, side, side), with the tiles in reading order."""
    xp = array_namespace(batch)
    count = batch.shape[-1] // side
    grid = xp.reshape(batch, (-1, count, side, count, side))
    return xp.reshape(xp.permute_dims(grid, (0, 1, 3, 2, 4)), (-1, count * count, side, side))


def without_mean(tiles: Array) -> Array:
    """Subtract each tile's mean."""
    return tiles - array_namespace(tiles).mean(tiles, axis=(-2, -1), keepdims=True)


def shifter(batch: Array) -> Callable[[int, int], Array]:
    """Return a function that gives each pixel's neighbour at an offset of at most 1.

    The results are contiguous, which makes arithmetic on them several times faster than on
    slices. In return, a neighbour that is off the image is some other pixel, to be ignored.
    """
    xp = array_namespace(batch)
    side = batch.shape[-1]
    margin = xp.zeros(side + 1, dtype=batch.dtype, device=device(batch))
    flat = xp.concat([margin, xp.reshape(batch, (-1,)), margin])
    length = flat.shape[0] - 2 * (side + 1)

    def moved(down: int, right: int) -> Array:
        start = (1 + down) * side + 1 + right
        return xp.reshape(flat[start : start + length], batch.shape)

    return moved


def halve(batch: Array) -> Array:
    """Average blocks of 2 x 2 pixels."""
    rows = batch[..., 0::2, :] + batch[..., 1::2, :]
    return (rows[..., 0::2] + rows[..., 1::2]) / 4


def halve_kernel(code: Code, image: Memory) -> Memory:
    half = code.array(*(side // 2 for side in image.shape))
    for y, x in code.grid(*half.shape):
        left, right = (image[2 * y, 2 * x + at] + image[2 * y + 1, 2 * x + at] for at in (0, 1))
        half[y, x] = (left + right) / 4
    return half


def mean_of(code: Code, side: int, pixel: Callable[[Index, Index], Vector]) -> Vector:
    """In a kernel, return the mean over a square."""
    return code.sums(side, lambda y: code.sums(side, lambda x: [pixel(y, x)]))[0] / side**2
