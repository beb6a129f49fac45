"""Pure functions on ``(..., rows, columns)`` arrays.

They preprocess nothing, keep float32 or float64, and answer on the device of their input.
"""

from scenesig.transforms.pseudo_polar import line_angles, pseudo_polar_fft, slant_stack
from scenesig.transforms.ridgelets import ridgelet, ridgelet_signature

__all__ = ["line_angles", "pseudo_polar_fft", "ridgelet", "ridgelet_signature", "slant_stack"]
