"""Stateless scikit-learn transformers from images to features."""

from scenesig.descriptors.base import Descriptor, Joined
from scenesig.descriptors.colour import Colour
from scenesig.descriptors.covariance import Covariance
from scenesig.descriptors.dinov2 import Dinov2
from scenesig.descriptors.edge_histogram import EdgeHistogram
from scenesig.descriptors.gist import Gist
from scenesig.descriptors.high_order import HighOrder
from scenesig.descriptors.homogeneous_texture import HomogeneousTexture
from scenesig.descriptors.mobilenet import Mobilenet
from scenesig.descriptors.own_onnx import Onnx
from scenesig.descriptors.patterns import Patterns
from scenesig.descriptors.phase_coupling import PhaseCoupling
from scenesig.descriptors.ridgelet import Ridgelet
from scenesig.descriptors.ridgelet_pyramid import RidgeletPyramid
from scenesig.descriptors.scene import Scene
from scenesig.descriptors.siglip import Siglip
from scenesig.descriptors.spec import as_descriptor
from scenesig.learning.blocks import Block

__all__ = [
    "Block",
    "Colour",
    "Covariance",
    "Descriptor",
    "Dinov2",
    "EdgeHistogram",
    "Gist",
    "HighOrder",
    "HomogeneousTexture",
    "Joined",
    "Mobilenet",
    "Onnx",
    "Patterns",
    "PhaseCoupling",
    "Ridgelet",
    "RidgeletPyramid",
    "Scene",
    "Siglip",
    "as_descriptor",
]
