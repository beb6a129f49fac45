"""Features for many files: parallel extraction."""

from scenesig.collection.batch import Described
from scenesig.collection.extractor import Extractor

__all__ = ["Described", "Extractor"]
