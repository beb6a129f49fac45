"""Features for many files: parallel extraction, and the index."""

from scenesig.collection.batch import Described
from scenesig.collection.extractor import Extractor
from scenesig.collection.index import Index

__all__ = ["Described", "Extractor", "Index"]
