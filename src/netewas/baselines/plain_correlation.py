"""CpGs ranked by their correlation with the differentially expressed genes."""

import numpy as np

from netewas.arguments import check_number
from netewas.baselines.comparison import Comparison
from netewas.model.p_values import benjamini_hochberg, two_sided_p
from netewas.paths.result import PathFindings
from netewas.runtime.blocks import row_blocks
from netewas.study.study import Study


def correlation(study: Study, *, max_q: float = 0.1) -> PathFindings:
    """Rank CpGs by their summed squared correlation with the differentially expressed genes.

    Cases and controls are pooled. Covariates are taken out, and so is each patient's level where
    all are paired.

    Parameters
    ----------
    study : Study
        With expression.
    max_q : float
        Genes count if their t test has at most this q-value; 1 takes them all. The best gene
        always counts.

    Returns
    -------
    PathFindings
        Without paths. A gene's ``score`` is the size of its statistic on the normal scale.
    """
    max_q = check_number("max_q", max_q, 0, 1)
    comparison = Comparison(study, "correlation", 1, max_q=max_q)
    size = np.abs(comparison.z(comparison.expression))
    chosen = (benjamini_hochberg(two_sided_p(size)) <= max_q) | (size == size.max())
    genes = study.design.standardized(comparison.expression.values[chosen])[0]
    # This factor has the genes' products with any CpG, and no more rows than there are samples.
    factor = np.asarray(np.linalg.qr(genes, mode="r"))
    values = study.methylation.values
    sums = [
        np.square(study.design.standardized(values[rows])[0] @ factor.T).sum(
            axis=1, dtype=np.float64
        )
        for rows in row_blocks(*values.shape)
    ]
    return comparison.site_findings([np.concatenate(sums)], [size])
