"""The t test of a gene's first component, and Hotelling's T² of all its CpGs."""

import numpy as np
from scipy import special

from netewas.arrays import Doubles
from netewas.baselines.comparison import Comparison, Methylation
from netewas.genes.components import combine, first_loadings
from netewas.genes.layout import Block
from netewas.genes.result import GeneRanking
from netewas.model.p_values import SMALLEST_P, normal_log_p
from netewas.study.study import Study

# A direction this much smaller than a gene's first is the rounding error of single precision.
RANK_TOLERANCE = 1e-5


def t_test(study: Study, *, n_jobs: int | None = None) -> GeneRanking:
    """Rank genes by Student's t test of their first principal component.

    Covariates are taken out before the component is formed. Pairs give the paired test, and a
    study that is paired in part is tested by generalized least squares.

    Parameters
    ----------
    study : Study
        With an annotation.
    n_jobs : int, optional
        All cores by default.

    Returns
    -------
    GeneRanking
        ``statistic`` is the size of the normal statistic with the same p-value.
    """
    return Comparison(study, "t_test", n_jobs).test_genes(_test_first_components)


def _test_first_components(data: Methylation, block: Block) -> tuple[Doubles, Doubles]:
    cpgs = data.adjusted(block)
    z = data.model.test(combine(cpgs, first_loadings(cpgs))).z
    return np.abs(z), normal_log_p(z)


def hotelling(study: Study, *, n_jobs: int | None = None) -> GeneRanking:
    """Rank genes by Hotelling's T² test of their CpGs.

    Where a gene has more CpGs than the residuals have degrees of freedom, the test takes half
    that many of its principal components. They are formed without the labels, so the F
    distribution still holds.

    Parameters
    ----------
    study : Study
        With an annotation. Samples must be independent, or every set must hold both classes.
    n_jobs : int, optional
        All cores by default.

    Returns
    -------
    GeneRanking
        ``statistic`` is T².
    """
    comparison = Comparison(study, "hotelling", n_jobs)
    comparison.require_independent_or_paired()
    return comparison.test_genes(_test_all_directions)


def _test_all_directions(data: Methylation, block: Block) -> tuple[Doubles, Doubles]:
    _, lengths, axes = np.linalg.svd(data.adjusted(block).astype(np.float64), full_matrices=False)
    df = data.design.df
    rank = np.count_nonzero(lengths > RANK_TOLERANCE * lengths[:, :1], axis=1)
    rank = np.where(rank > df, max(df // 2, 1), rank)
    used = np.arange(lengths.shape[1]) < rank[:, None]
    unexplained = np.maximum(
        1 - np.sum(used * (axes @ data.design.directions[0]) ** 2, axis=1), 1e-15
    )
    p = special.betainc((df + 1 - rank) / 2, np.maximum(rank, 1) / 2, unexplained)
    return df * (1 / unexplained - 1), np.log(np.maximum(p, SMALLEST_P))
