"""The built-in descriptors that need no weights."""

from scenesig.descriptors.registry import known_descriptors

NAMES = [
    name
    for name, kind in known_descriptors().items()
    if name not in ("dinov2", "mobilenet", "onnx", "siglip")
    and kind.__module__.startswith("scenesig.")
]
