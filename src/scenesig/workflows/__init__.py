"""Whole jobs. Each command is one of these calls, with parsing before and printing after."""

from scenesig.geo.land_use import LandUseMap
from scenesig.labels.decisions import Decisions
from scenesig.labels.results import Row
from scenesig.learning.validation import Evaluation
from scenesig.model.training import Training
from scenesig.search.collection import Collection, Match
from scenesig.workflows.cascade import Refinement, refine
from scenesig.workflows.classification import classify, extract, learn_collection
from scenesig.workflows.evaluation import evaluate
from scenesig.workflows.gathering import gather_decisions
from scenesig.workflows.mapping import map_raster, train_on_raster
from scenesig.workflows.pixel_training import train_on_pixels
from scenesig.workflows.training import train
from scenesig.workflows.words import classify_by_words

__all__ = [
    "Collection",
    "Decisions",
    "Evaluation",
    "LandUseMap",
    "Match",
    "Refinement",
    "Row",
    "Training",
    "classify",
    "classify_by_words",
    "evaluate",
    "extract",
    "gather_decisions",
    "learn_collection",
    "map_raster",
    "refine",
    "train",
    "train_on_pixels",
    "train_on_raster",
]
