"""Figures of studies and results.

Each function draws on ``ax``, or on a new figure, and returns the axes. One that lacks what it
needs, such as a network, raises `netewas.InputError` before it draws anything.
"""

from netewas.plot.cell_types import cell_type_power, cpg_by_fraction
from netewas.plot.cohorts import cohort_agreement, cohort_qq, forest, precision_by_size
from netewas.plot.curves import fitted_curve
from netewas.plot.depth import depth_by_class
from netewas.plot.diagnostics import overlap, qq, rank_changes, score_by_degree, score_by_size
from netewas.plot.factors import cell_fractions, factor_effects, hidden_factors
from netewas.plot.genome import manhattan, region, volcano
from netewas.plot.graphs import path_network, subnetwork
from netewas.plot.models import best_by_model, compare_models
from netewas.plot.rankings import stability_paths, top_genes
from netewas.plot.samples import cpg_by_trait, gene_cpgs, path_scatter, sample_pca

__all__ = [
    "best_by_model",
    "cell_fractions",
    "cell_type_power",
    "cohort_agreement",
    "cohort_qq",
    "compare_models",
    "cpg_by_fraction",
    "cpg_by_trait",
    "depth_by_class",
    "factor_effects",
    "fitted_curve",
    "forest",
    "gene_cpgs",
    "hidden_factors",
    "manhattan",
    "overlap",
    "path_network",
    "path_scatter",
    "precision_by_size",
    "qq",
    "rank_changes",
    "region",
    "sample_pca",
    "score_by_degree",
    "score_by_size",
    "stability_paths",
    "subnetwork",
    "top_genes",
    "volcano",
]
