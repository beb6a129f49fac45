"""MPEG-7's edge histogram descriptor (Manjunath and others 2001)."""

import math
from dataclasses import dataclass

import numpy as np

from scenesig.arrays import Floats
from scenesig.descriptors.base import Descriptor
from scenesig.images.picture import Picture, to_thirds
from scenesig.images.resize import resize
from scenesig.learning.blocks import Block
from scenesig.transforms.arrays import Array

_KINDS = ("vertical", "horizontal", "45deg", "135deg", "undirected")
_ROOT2 = math.sqrt(2)
_MASKS = np.array([[1, -1, 1, -1], [1, 1, -1, -1], [1, 0, 0, -1], [0, 1, -1, 0], [1, -1, -1, 1]])
_GAINS = np.array([1, 1, _ROOT2, _ROOT2, 2])
_THRESHOLD = 11
_BLOCKS = 1100
_SHORTEST_SIDE = 70
_LONGEST_SIDE = 4096


@dataclass(eq=False)
class EdgeHistogram(Descriptor):
    """The share of blocks with each of five kinds of edge, in 4 x 4 regions: 80 values."""

    name = "edge-histogram"
    runs_on_gpu = False

    def blocks(self) -> list[Block]:
        regions = [f"row{row}_column{column}" for row in range(4) for column in range(4)]
        return [Block([f"edges_{region}_{kind}" for region in regions for kind in _KINDS])]

    def prepare(self, picture: Picture) -> Floats:
        # The blocks follow the picture's own shape, so the counting is done here.
        grey = picture.grey
        if min(grey.shape) < _SHORTEST_SIDE:
            zoom = _SHORTEST_SIDE / min(grey.shape)
            rows, columns = (min(int(side * zoom + 0.5), _LONGEST_SIDE) for side in grey.shape)
            grey = resize(grey, (rows, columns))
        rows, columns = grey.shape
        half = max(1, min(math.isqrt(rows * columns // _BLOCKS), rows, columns) // 2)
        down = rows // (2 * half)
        along = columns // (2 * half)
        pixels = to_thirds(grey[: 2 * half * down, : 2 * half * along])
        sums = pixels.reshape(2 * down, half, -1).sum(axis=1, dtype=float)
        sums = sums.reshape(down, 2, along, 2, half).sum(axis=-1).swapaxes(1, 2)
        strengths = abs(sums.reshape(down, along, 4) @ _MASKS.T) * _GAINS / (3 * half**2)

        top, left = 2 * half * np.indices((down, along))
        region = 4 * (4 * top // rows) + 4 * left // columns
        is_edge = strengths.max(axis=-1) >= _THRESHOLD
        counts = np.bincount((5 * region + strengths.argmax(axis=-1))[is_edge], minlength=80)
        blocks = np.bincount(region.ravel(), minlength=16).clip(1)
        return np.asarray(counts / blocks.repeat(5), np.float32)

    def compute(self, batch: Array) -> Array:
        return batch
