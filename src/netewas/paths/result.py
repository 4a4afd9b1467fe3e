"""What `find_paths` returns."""

from netewas.results.run import CisCounts, PathCounts, PathSettings, Penalties
from netewas.results.types import PathFindings

__all__ = ["CisCounts", "PathCounts", "PathFindings", "PathSettings", "Penalties"]
