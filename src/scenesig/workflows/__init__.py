"""Whole jobs. Each command is one of these calls, with parsing before and printing after."""

from scenesig.workflows.classification import Row, classify, extract
from scenesig.workflows.evaluation import Evaluation, evaluate
from scenesig.workflows.training import Training, train

__all__ = ["Evaluation", "Row", "Training", "classify", "evaluate", "extract", "train"]
