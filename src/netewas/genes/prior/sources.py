"""Predictors of a gene's statistic, which move its rank where held-out samples confirm them.

Each takes the genes' statistics, versions × genes × k, and gives versions × genes of shifts in
their size. A version is a half-sample or all samples. ``left_out`` holds, for each, the part of
the genes' residuals that the split itself makes, which must not count as their correlation.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse, stats

from netewas.arrays import Doubles, Floats, Singles
from netewas.model.algebra import orthonormal_basis, pair_products, principal_axes
from netewas.model.solvers.inputs import Graph

#: From the statistics, and the split's directions (versions × samples × k), to shifts.
Predictor = Callable[[Singles, Singles], Floats]

# Ten components predicted real contrasts better than three, or than a ridge regression on all.
N_COMPONENTS = 10
# A gene's mean over its neighbours is shrunk as if it had this many more without an effect.
PRIOR_NEIGHBOURS = 2
# The true genes cluster by chance in any covariate, and that holds in both halves. So a fit on
# covariates predicts nothing unless it has this p-value on all samples.
SMOOTH_FIT_P = 0.01


def _along(statistics: Singles, predicted: Floats) -> Floats:
    """The part of a prediction that lies in the direction of the statistic itself."""
    return np.einsum("vga,vga->vg", statistics, predicted) / np.linalg.norm(
        statistics, axis=2
    ).clip(1e-9)


def _product(matrix: sparse.csr_array, values: Floats) -> Floats:
    columns = np.moveaxis(values, 1, 0)
    return np.moveaxis((matrix @ columns.reshape(len(columns), -1)).reshape(columns.shape), 0, 1)


def linked_genes(graph: Graph, residuals: Singles) -> Predictor:
    """The neighbours' mean statistic, each weighted by its correlation with the gene."""
    adjacency = graph.to_sparse().astype(np.float32)
    scale = (
        2
        / (adjacency.sum(axis=1) / adjacency.data.mean() + PRIOR_NEIGHBOURS)
        / adjacency.data.mean()
    )
    first = np.repeat(np.arange(len(residuals)), graph.degree)
    correlated = adjacency.copy()
    correlated.data *= pair_products(residuals, residuals, first, graph.indices.astype(np.intp))

    def predict(statistics: Singles, left_out: Singles) -> Floats:
        total = _product(correlated, statistics)
        for part in np.moveaxis(residuals[:, : left_out.shape[1]] @ left_out, 2, 0)[..., None]:
            total -= part * _product(adjacency, part * statistics)
        return _along(statistics, total) * scale

    return predict


def correlated_features(residuals: Singles, df: int) -> Predictor:
    """The statistic's fit on the leading components of the residuals, with or without a link."""
    axes = principal_axes(residuals, max(min(N_COMPONENTS, df // 3), 1)).astype(np.float32)
    loadings = residuals @ axes

    def predict(statistics: Singles, left_out: Singles) -> Floats:
        n = left_out.shape[1]
        own = loadings - (residuals[:, :n] @ left_out) @ (left_out.mT @ axes[:n])
        slopes = (own.mT @ statistics) / np.einsum("vgc,vgc->vc", own, own)[..., None].clip(1e-9)
        return _along(statistics, own @ slopes)

    return predict


def smooth_in(*covariates: Floats) -> Predictor:
    """The fit of the statistic's size on a cubic in the covariates' ranks. They may hold NaN."""
    ranks = [
        2 * stats.rankdata(x, nan_policy="omit") / np.isfinite(x).sum() - 1 for x in covariates
    ]
    known = [np.nan_to_num(x) for x in ranks]
    columns: list[Doubles] = [np.ones(len(known[0])), *(np.isnan(x) * 1.0 for x in ranks)]
    columns += [x**power for x in known for power in (1, 2, 3)]
    columns += [x * y for place, x in enumerate(known) for y in known[:place]]
    basis = orthonormal_basis(np.column_stack(columns)).astype(np.float32)

    def predict(statistics: Singles, _: Singles) -> Floats:
        sizes = np.linalg.norm(statistics, axis=2)
        sizes -= sizes.mean(axis=1, keepdims=True)
        along = sizes @ basis
        p_value = stats.chi2.sf(np.square(along[0]).sum() / (sizes[0].var() + 1e-30), len(along[0]))
        return along @ basis.T * (p_value <= SMOOTH_FIT_P)

    return predict
