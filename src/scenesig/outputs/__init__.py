"""Results where people use them. Every file appears whole, and replaces nobody's work."""

from scenesig.outputs.features import write_features
from scenesig.outputs.models import write_model
from scenesig.outputs.report import ClassificationReport, SearchReport, write_evaluation_report
from scenesig.outputs.tables import write_table

__all__ = [
    "ClassificationReport",
    "SearchReport",
    "write_evaluation_report",
    "write_features",
    "write_model",
    "write_table",
]
