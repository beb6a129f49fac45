"""Whole jobs. Each command is one of these calls, with parsing before and printing after."""

from scenesig.geo.land_use import LandUseMap
from scenesig.learning.validation import Evaluation
from scenesig.model.training import Training
from scenesig.search.collection import Collection, Match
from scenesig.workflows.cascade import Refinement, refine
from scenesig.workflows.classification import Row, classify, extract, learn_collection
from scenesig.workflows.evaluation import evaluate
from scenesig.workflows.mapping import map_raster, train_on_raster
from scenesig.workflows.training import train

__all__ = [
    "Collection",
    "Evaluation",
    "LandUseMap",
    "Match",
    "Refinement",
    "Row",
    "Training",
    "classify",
    "evaluate",
    "extract",
    "learn_collection",
    "map_raster",
    "refine",
    "train",
    "train_on_raster",
]
