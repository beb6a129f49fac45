"""What is particular to PyTorch: choosing a device, and keeping its arithmetic in full."""

import re
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from array_api_compat import is_torch_array
from numpy.typing import NDArray

from scenesig.errors import ScenesigError, UsageError, import_extra

# Only PyTorch's own allocator has a class for it. cuDNN even calls it an internal error.
_LACK_OF_MEMORY = re.compile("out of memory|ALLOC_FAILED|_INTERNAL_ERROR")


def check_device(name: str) -> None:
    """Refuse a device that is not there, rather than fall back to a slower one unasked."""
    if name == "cpu":
        return
    if not re.fullmatch(r"cuda(:\d{1,3})?|cpu:0", name):
        raise UsageError(f"`device=` takes cpu, cuda or cuda:N; got {name!r}")
    torch = import_extra("torch", "gpu", f"`device={name!r}`")
    if name.startswith("cuda") and int(name[5:] or 0) >= (count := torch.cuda.device_count()):
        why = f"finds {count} GPUs" if torch.version.cuda else "is a build without CUDA"
        raise ScenesigError(f"there is no GPU {name}: this PyTorch {why}; use `device='cpu'`")
    try:
        with _explaining_full(name):
            torch.ones(1, device=name).sum().item()  # counting GPUs does not start their driver
    except RuntimeError as error:
        raise ScenesigError(
            f"{name} cannot be used ({_reason(error)}); update the NVIDIA driver, install a "
            "PyTorch that was built for this one, or use `device='cpu'`"
        ) from error


def on_device(function: Callable[[Any], Any], array: NDArray[Any], name: str) -> Any:
    """Apply a function to a NumPy array; unless `name` is ``"cpu"``, as a tensor on that device."""
    if name == "cpu":
        return function(array)
    import torch

    with _explaining_full(name):
        return function(torch.from_numpy(array).to(name))


@contextmanager
def _explaining_full(name: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not _LACK_OF_MEMORY.search(str(error)):
            raise
        raise ScenesigError(
            f"{name} seems to have run out of memory ({_reason(error)}); stop what else runs on "
            "it, or use `device='cpu'`"
        ) from error


def _reason(error: RuntimeError) -> str:
    return re.split(r"\n|\. ", str(error).strip())[0]


@contextmanager
def full_precision(array: Any) -> Iterator[None]:
    """Switch off TF32, bfloat16 and autocast while a kernel works on a tensor."""
    if not is_torch_array(array):
        yield
        return
    import torch

    backends: Any = torch.backends
    # A level that has no setting reads as the one above it, and writing that back would pin it.
    # So they are set from the top, and one that then reads differently has a setting of its own.
    levels = [backends, backends.cudnn, backends.cuda.matmul, backends.cudnn.conv]
    levels += [backends.mkldnn.matmul, backends.mkldnn.conv]
    with ExitStack() as restoring, torch.autocast(array.device.type, enabled=False):
        for level in levels:
            if level.fp32_precision != "ieee":
                restoring.callback(setattr, level, "fp32_precision", level.fp32_precision)
                level.fp32_precision = "ieee"
        yield
