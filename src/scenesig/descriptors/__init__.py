"""Stateless scikit-learn transformers from images to features."""

from scenesig.descriptors.base import Descriptor, Joined
from scenesig.descriptors.ridgelet import Ridgelet
from scenesig.descriptors.spec import as_descriptor

__all__ = ["Descriptor", "Joined", "Ridgelet", "as_descriptor"]
