"""Stateless scikit-learn transformers from images to features."""

from scenesig.descriptors.base import Descriptor, Joined
from scenesig.descriptors.edge_histogram import EdgeHistogram
from scenesig.descriptors.gist import Gist
from scenesig.descriptors.high_order import HighOrder
from scenesig.descriptors.homogeneous_texture import HomogeneousTexture
from scenesig.descriptors.phase_coupling import PhaseCoupling
from scenesig.descriptors.ridgelet import Ridgelet
from scenesig.descriptors.spec import as_descriptor

__all__ = [
    "Descriptor",
    "EdgeHistogram",
    "Gist",
    "HighOrder",
    "HomogeneousTexture",
    "Joined",
    "PhaseCoupling",
    "Ridgelet",
    "as_descriptor",
]
