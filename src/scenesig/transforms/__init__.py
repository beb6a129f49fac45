"""Pure functions on ``(..., rows, columns)`` arrays.

They preprocess nothing, keep float32 or float64, and answer on the device of their input.
"""

from scenesig.transforms.inverse import inverse_ridgelet, ridgelet_adjoint
from scenesig.transforms.polyspectra import bispectrum, phase_coupling, trispectrum
from scenesig.transforms.pseudo_polar import line_angles, pseudo_polar_fft, slant_stack
from scenesig.transforms.reconstruction import reconstruct
from scenesig.transforms.resampling import log_polar
from scenesig.transforms.ridgelets import ridgelet, ridgelet_signature
from scenesig.transforms.structure import foss, toss

__all__ = [
    "bispectrum",
    "foss",
    "inverse_ridgelet",
    "line_angles",
    "log_polar",
    "phase_coupling",
    "pseudo_polar_fft",
    "reconstruct",
    "ridgelet",
    "ridgelet_adjoint",
    "ridgelet_signature",
    "slant_stack",
    "toss",
    "trispectrum",
]
