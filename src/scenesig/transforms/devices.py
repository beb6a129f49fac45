"""What is particular to PyTorch: choosing a device, and keeping its arithmetic in full."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from array_api_compat import is_torch_array

from scenesig.errors import ScenesigError, UsageError, import_extra


def check_device(name: str) -> None:
    """Refuse a device that is not there, rather than fall back to a slower one unasked."""
    if name == "cpu":
        return
    if not re.fullmatch(r"cuda(:\d{1,3})?|cpu:0", name):
        raise UsageError(f"--device takes cpu, cuda or cuda:N; got {name!r}")
    torch = import_extra("torch", "gpu", f"--device {name}")
    if name.startswith("cuda") and int(name[5:] or 0) >= (count := torch.cuda.device_count()):
        why = f"finds {count} GPUs" if torch.version.cuda else "is a build without CUDA"
        raise ScenesigError(f"there is no GPU {name}: this PyTorch {why}; use --device cpu")


def to_device(array: Any, name: str) -> Any:
    """Return a NumPy array as it is for ``"cpu"``, and else as a tensor on that device."""
    if name == "cpu":
        return array
    import torch

    return torch.from_numpy(array).to(name)


@contextmanager
def full_precision(array: Any) -> Iterator[None]:
    """Switch off TF32, bfloat16 and autocast while a kernel works on a tensor."""
    if not is_torch_array(array):
        yield
        return
    import torch

    backends: Any = torch.backends
    modes = [
        backends.cuda.matmul,
        backends.cudnn.conv,
        backends.mkldnn.matmul,
        backends.mkldnn.conv,
    ]
    before = [mode.fp32_precision for mode in modes]
    try:
        for mode in modes:
            mode.fp32_precision = "ieee"
        with torch.autocast(array.device.type, enabled=False):
            yield
    finally:
        for mode, precision in zip(modes, before, strict=True):
            mode.fp32_precision = precision
