"""Cutting a batch of square images into tiles."""

from array_api_compat import array_namespace

from scenesig.transforms.arrays import Array


def cut_tiles(batch: Array, side: int) -> Array:
    """Return (images, tiles, side, side), with the tiles in reading order."""
    xp, count = array_namespace(batch), batch.shape[-1] // side
    grid = xp.reshape(batch, (-1, count, side, count, side))
    return xp.reshape(xp.permute_dims(grid, (0, 1, 3, 2, 4)), (-1, count * count, side, side))


def without_mean(tiles: Array) -> Array:
    """Subtract each tile's mean."""
    return tiles - array_namespace(tiles).mean(tiles, axis=(-2, -1), keepdims=True)


def halve(batch: Array) -> Array:
    """Average blocks of 2 x 2 pixels."""
    rows = batch[..., 0::2, :] + batch[..., 1::2, :]
    return (rows[..., 0::2] + rows[..., 1::2]) / 4
