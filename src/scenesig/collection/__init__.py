"""Features for many sources: executors, and the index."""

from scenesig.collection.extractor import Extractor
from scenesig.collection.index import Index

__all__ = ["Extractor", "Index"]
