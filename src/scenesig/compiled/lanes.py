"""Running a kernel that is written for one image on several at once, one in each vector lane."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from scenesig.compiled.code import Code
from scenesig.compiled.machine import kernel_for, lanes_of
from scenesig.compiled.memory import Memory
from scenesig.compiled.values import transposed
from scenesig.runtime.batching import slices


def across_images(
    source: Callable[..., Memory], images: NDArray[Any], *settings: Hashable
) -> NDArray[Any]:
    """Stack ``source(code, image, *settings)`` for each image, whose width is a power of two.

    An image gets the same bits whatever shares its register.
    """
    shape, dtype = images.shape[1:], images.dtype
    lanes = min(lanes_of(dtype), shape[-1])
    kernel = kernel_for(_with_images_in_lanes, dtype, lanes, source, shape, settings)
    workspace = kernel.workspace()
    computed = kernel.result.within(workspace)
    results = np.empty((len(images), *computed.shape[1:]), dtype)
    for group in slices(len(images), lanes):
        count = len(images[group])
        kernel.run(workspace, np.ascontiguousarray(images[group]))
        results[group] = computed[:count]
    return results


def _with_images_in_lanes(
    code: Code, source: Callable[..., Memory], shape: tuple[int, ...], settings: tuple[Any, ...]
) -> Memory:
    given = code.buffer(code.dtype)  # lanes past its last image repeat some of its pixels
    image = code.array(*shape)
    for row in code.grid(*shape[:-1]):
        start = sum(at * math.prod(shape[axis + 1 :]) for axis, at in enumerate(row))
        for left in code.range(0, shape[-1], code.lanes):
            runs = [given[left + start + lane * math.prod(shape)] for lane in range(code.lanes)]
            for step, pixel in enumerate(transposed(runs)):
                image[*row, left + step] = pixel
    return source(code, image, *settings)
