"""Loading a network with transformers."""

from functools import cache
from pathlib import Path
from typing import Any

from scenesig.errors import InputError, import_extra

CONFIG_FILE = "config.json"
_CACHE_BATCH = 4


@cache
def load_network(kind: str, folder: Path, device: Any) -> Any:
    """`kind` is the name of its class in transformers."""
    transformers = import_extra("transformers", "deep", kind)
    had_bar = transformers.logging.is_progress_bar_enabled()
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    try:
        network, report = getattr(transformers, kind).from_pretrained(
            folder, use_safetensors=True, dtype="float32", output_loading_info=True
        )
    except Exception as error:
        raise InputError(
            f"the weights in {folder} are damaged ({error}); fetch them again"
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)
        if had_bar:
            transformers.logging.enable_progress_bar()
    if report["missing_keys"]:  # they would be random
        raise InputError(f"the weights in {folder} are incomplete; fetch them again")
    return network.to(device).eval()


def in_parts(pixels: Any) -> Any:
    """Split a batch so that it stays in a processor's cache."""
    return pixels.split(_CACHE_BATCH if pixels.device.type == "cpu" else len(pixels))
