"""Results where people use them. Every file appears whole, and replaces nobody's work.

Figures are in `scenesig.outputs.plots`, and maps in `scenesig.geo.map_files`.
"""

from scenesig.catalogues.changes import Change
from scenesig.catalogues.links import link_into
from scenesig.catalogues.sidecars import remove_tags, write_sidecars
from scenesig.outputs.features import write_features
from scenesig.outputs.report import ClassificationReport, SearchReport, write_evaluation_report
from scenesig.outputs.tables import write_table

__all__ = [
    "Change",
    "ClassificationReport",
    "SearchReport",
    "link_into",
    "remove_tags",
    "write_evaluation_report",
    "write_features",
    "write_sidecars",
    "write_table",
]
