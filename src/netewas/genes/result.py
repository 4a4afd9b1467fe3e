"""What `rank_genes` returns."""

from netewas.results.run import (
    GeneFindings,
    GeneSettings,
    NetworkFindings,
    Source,
    SourceName,
    StabilityFindings,
)
from netewas.results.types import GeneRanking

__all__ = [
    "GeneFindings",
    "GeneRanking",
    "GeneSettings",
    "NetworkFindings",
    "Source",
    "SourceName",
    "StabilityFindings",
]
