"""Predictors of a gene's statistic, which move its rank where held-out samples confirm them.

Each gives versions × genes of shifts in the statistic's size. A version is all samples or a
half-sample.
"""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy import sparse

from netewas.arrays import Floats, Singles
from netewas.model.algebra import orthonormal_basis, pair_products, principal_axes
from netewas.model.solvers.inputs import Graph

# Ten components predicted real contrasts better than three, or than a ridge regression on all.
N_COMPONENTS = 10
# A gene's mean over its neighbours is shrunk as if it had this many more without an effect.
PRIOR_NEIGHBOURS = 2
# The true genes cluster by chance in any score, and that holds in both halves. So a fit on the
# scores predicts nothing unless it has this p-value on all samples.
SMOOTH_FIT_P = 0.01


@dataclass(frozen=True)
class SplitStatistics:
    """The genes' statistics on all samples, and then on both halves of each split."""

    #: Versions × genes × tested columns.
    values: Singles
    #: Versions × samples × tested columns: the direction in which a split's two halves differ.
    #: The residuals' part along it is left out, since it would count as a correlation of genes.
    left_out: Singles

    def along(self, predicted: Floats) -> Floats:
        """The part of a prediction that lies in the direction of the statistic itself."""
        sizes = np.linalg.norm(self.values, axis=2).clip(1e-9)
        return np.einsum("vga,vga->vg", self.values, predicted) / sizes


def from_linked_genes(statistics: SplitStatistics, residuals: Singles, graph: Graph) -> Floats:
    """The neighbours' mean statistic, each weighted by its correlation with the gene."""
    adjacency = graph.to_sparse().astype(np.float32)
    mean_weight = adjacency.data.mean()
    scale = 2 / (adjacency.sum(axis=1) / mean_weight + PRIOR_NEIGHBOURS) / mean_weight
    first = np.repeat(np.arange(len(residuals)), graph.degree)
    correlated = adjacency.copy()
    correlated.data *= pair_products(residuals, residuals, first, graph.indices.astype(np.intp))
    total, left_out = _product(correlated, statistics.values), statistics.left_out
    for part in np.moveaxis(residuals[:, : left_out.shape[1]] @ left_out, 2, 0)[..., None]:
        total -= part * _product(adjacency, part * statistics.values)
    return statistics.along(total) * scale


def from_correlated_genes(statistics: SplitStatistics, residuals: Singles, df: int) -> Floats:
    """The statistic's fit on the leading components of the residuals, with or without a link."""
    axes = principal_axes(residuals, max(min(N_COMPONENTS, df // 3), 1)).astype(np.float32)
    left_out, n_samples = statistics.left_out, statistics.left_out.shape[1]
    along_split = (residuals[:, :n_samples] @ left_out) @ (left_out.mT @ axes[:n_samples])
    loadings = residuals @ axes - along_split
    squares = np.einsum("vgc,vgc->vc", loadings, loadings)[..., None].clip(1e-9)
    return statistics.along(loadings @ (loadings.mT @ statistics.values / squares))


def from_gene_scores(statistics: SplitStatistics, scores: Floats) -> Floats:
    """The fit of the statistic's size on a cubic in the scores' ranks. Scores may be NaN."""
    ranks = 2 * scipy.stats.rankdata(scores, nan_policy="omit") / np.isfinite(scores).sum() - 1
    cubic = np.vander(np.nan_to_num(ranks), 4, increasing=True)
    basis = orthonormal_basis(np.column_stack([cubic, np.isnan(ranks)])).astype(np.float32)
    sizes = np.linalg.norm(statistics.values, axis=2)
    sizes -= sizes.mean(axis=1, keepdims=True)
    along = sizes @ basis
    p_value = scipy.stats.chi2.sf(
        np.square(along[0]).sum() / (sizes[0].var() + 1e-30), len(along[0])
    )
    return along @ basis.T if p_value <= SMOOTH_FIT_P else np.zeros_like(sizes)


def _product(matrix: sparse.csr_array, values: Floats) -> Floats:
    columns = np.moveaxis(values, 1, 0)
    return np.moveaxis((matrix @ columns.reshape(len(columns), -1)).reshape(columns.shape), 0, 1)
