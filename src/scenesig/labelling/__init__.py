"""The local web page on which a user labels a collection while the model learns."""

from scenesig.labelling.server import LabellingPage

__all__ = ["LabellingPage"]
