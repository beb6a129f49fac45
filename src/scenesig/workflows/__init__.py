"""Whole jobs. Each command is one of these calls, with parsing before and printing after."""

from scenesig.workflows.cascade import Refinement, refine
from scenesig.workflows.classification import Row, classify, extract
from scenesig.workflows.evaluation import Evaluation, evaluate
from scenesig.workflows.mapping import LandUseMap, map_raster, train_on_raster
from scenesig.workflows.search import Collection, Match
from scenesig.workflows.training import Training, train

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
    "map_raster",
    "refine",
    "train",
    "train_on_raster",
]
