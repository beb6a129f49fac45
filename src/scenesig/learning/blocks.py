"""How a row of features is laid out, and what may be assumed of each run of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from scenesig.arrays import Integers


@dataclass(frozen=True, eq=False)
class Block:
    """A run of features of one kind, and how a classifier should treat them.

    Attributes
    ----------
    features
        Their names.
    weight
        The block's usual share in a distance; a classifier starts from this.
    magnitudes
        They are positive and span decades, so their logarithms are compared.
    one_unit
        They share a unit, so that their spreads mean something and are only partly evened.
    needs_colour
        The first of them is 0 for a grey image, of which they then say nothing.
    mirror, transpose
        If flipping the image left to right, or about its diagonal, only reorders them, these are
        the orders: ``describe(flipped) == describe(image)[mirror]``.
    """

    features: Sequence[str]
    weight: float = 1.0
    magnitudes: bool = False
    one_unit: bool = False
    needs_colour: bool = False
    mirror: Integers | None = None
    transpose: Integers | None = None


def spans(blocks: Sequence[Block]) -> list[slice]:
    """Return the columns of each block."""
    ends = np.cumsum([len(block.features) for block in blocks]).tolist()
    return list(map(slice, [0, *ends], ends))


def symmetries(blocks: Sequence[Block]) -> Integers:
    """Return the feature orders for the identity, the mirror, then the other flips and turns.

    If no block has symmetries there is only the identity; a block without them stays as it is.
    """
    identity = np.arange(spans(blocks)[-1].stop)
    mirror = identity.copy()
    transpose = identity.copy()
    for block, span in zip(blocks, spans(blocks), strict=True):
        if block.mirror is not None and block.transpose is not None:
            mirror[span] = span.start + block.mirror
            transpose[span] = span.start + block.transpose
    orders = [identity]
    if (mirror != identity).any():
        for step in range(7):
            orders.append(orders[-1][transpose if step % 2 else mirror])
    return np.stack(orders)
