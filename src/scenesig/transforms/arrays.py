"""The one dtype rule, and what lets a kernel run on NumPy arrays and GPU tensors alike."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeAlias

import array_api_compat
import numpy as np
from array_api_compat import device, is_array_api_obj, is_numpy_array

from scenesig.arrays import without_dust
from scenesig.compiled import can_compile
from scenesig.transforms.devices import full_precision

# The array API standard has no static type that NumPy and PyTorch both satisfy.
Array: TypeAlias = Any

_CACHE_PIXELS = 8 * 128 * 128
_ACCELERATOR_PIXELS = 2048 * 128 * 128


def array_namespace(array: Array) -> Any:
    """Return the array API for an array. NumPy needs no wrapper, which is slow to import."""
    return np if is_numpy_array(array) else array_api_compat.array_namespace(array)


def is_compiled(array: Array) -> bool:
    """Tell whether to use machine code. Array code gives the same values anywhere else."""
    return is_numpy_array(array) and can_compile()


def as_real(data: Array, *, ndim: int = 2) -> Array:
    """Return `data` as float32 if it is a float of at most 32 bits, and else as float64."""
    if not is_array_api_obj(data):
        data = np.asarray(data)
    xp = array_namespace(data)
    if not xp.isdtype(data.dtype, ("bool", "integral", "real floating")):
        raise TypeError(f"expected real numbers, got dtype {data.dtype}")
    if data.ndim < ndim:
        raise ValueError(f"expected shape (..., rows, columns), got {tuple(data.shape)}")
    single = xp.isdtype(data.dtype, "real floating") and xp.finfo(data.dtype).bits <= 32
    return xp.astype(data, xp.float32 if single else xp.float64, copy=False)


def dyadic_side(images: Array, *, smallest: int = 8) -> int:
    """Return the side of square images, which must be a power of two."""
    rows, columns = images.shape[-2:]
    if rows != columns or rows < smallest or rows & (rows - 1):
        raise ValueError(
            f"expected square images whose side is a power of two, at least {smallest}, "
            f"in the last two axes; got shape {tuple(images.shape)}"
        )
    return int(rows)


def rectify(array: Array) -> Array:
    """Return `array` with negative values set to 0."""
    xp = array_namespace(array)
    return xp.maximum(array, xp.zeros_like(array))  # NumPy vectorises this, but not a scalar bound


def reusing(spare: Array, function: Callable[..., Array], *operands: Array) -> Array:
    """Return a function's result. NumPy writes it over `spare`, which is already in cache."""
    return function(*operands, out=spare) if isinstance(spare, np.ndarray) else function(*operands)


def fft_for(array: Array) -> Any:
    """Return the fastest FFT module for this kind of array."""
    if is_numpy_array(array):
        import scipy.fft

        return scipy.fft
    return array_namespace(array).fft


def tables(like: Array, build: Callable[..., Any], *arguments: Any) -> Any:
    """Return `build(*arguments)` in the precision and on the device of `like`, built once.

    `build` works in double precision NumPy, and returns an array or nested tuples of them.
    """
    xp = array_namespace(like)
    return _cached_tables(xp, xp.finfo(like.dtype).bits == 32, device(like), build, arguments)


@lru_cache(maxsize=64)
def _cached_tables(
    xp: Any, single: bool, place: Any, build: Callable[..., Any], arguments: tuple[Any, ...]
) -> Any:
    def convert(table: Any) -> Any:
        if isinstance(table, tuple):
            return tuple(convert(item) for item in table)
        if not isinstance(table, np.ndarray):
            return table
        if single and table.dtype.kind in "fc":
            table = without_dust(table)
            table = table.astype(np.complex64 if table.dtype.kind == "c" else np.float32)
        return xp.asarray(np.ascontiguousarray(table), device=place)

    return convert(build(*arguments))


def in_batches(
    kernel: Callable[[Array], Array], images: Array, cache_pixels: int = _CACHE_PIXELS
) -> Array:
    """Apply a kernel on (batch, rows, columns) to images with any leading axes.

    Batches are sized to stay in a processor's cache, or to fill an accelerator, so that working
    memory does not grow with the number of images.
    """
    xp = array_namespace(images)
    *leading, rows, columns = images.shape
    flat = xp.reshape(images, (int(np.prod(leading)), rows, columns))
    count = flat.shape[0]
    if count == 0:  # the kernel still says what shape and type its results have
        flat = xp.zeros((1, rows, columns), dtype=flat.dtype, device=device(flat))
    on_processor = "cpu" in str(device(flat)).lower()
    step = max(1, (cache_pixels if on_processor else _ACCELERATOR_PIXELS) // (rows * columns))
    with full_precision(flat):
        starts = range(0, flat.shape[0], step)
        parts = [kernel(flat[at : min(at + step, flat.shape[0]), ...]) for at in starts]
    result = (parts[0] if len(parts) == 1 else xp.concat(parts))[:count, ...]
    return xp.reshape(result, (*leading, *result.shape[1:]))
