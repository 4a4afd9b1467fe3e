"""Expression in a form whose correlation with any CpG has its textbook null distribution."""

import numpy as np
from scipy import sparse, special

from netewas.arrays import Bools, Doubles, Singles
from netewas.model.design import MAX_CORRELATION, Design
from netewas.model.measurements import Measurements, Readable
from netewas.runtime.blocks import row_blocks
from netewas.runtime.parallel import map_in_threads

#: A sample's variance over the genes is shrunk towards 1 with the weight of this many genes.
PRIOR_GENES = 5


def normal_scores(genes: Readable, within: Design, seed: int, n_jobs: int | None = 1) -> Singles:
    """Each gene's residuals, transformed to normal scores and decorrelated within subjects.

    A correlation has its textbook null distribution if just one of the two variables is
    independent Gaussian noise. So the CpGs may keep their outliers and unequal variances. The
    scores have equal variances once the design has weighted the samples.
    """
    scores, blocks = np.empty(genes.shape, np.float32), row_blocks(*genes.shape)

    def transform(block: slice) -> Doubles:
        rng = np.random.default_rng([seed, 2, block.start])
        some = genes.read(block)
        scores[block] = _by_rank(within.residuals(some), some.gaps, within, rng)
        return np.square(scores[block]).sum(axis=0, dtype=np.float64)

    def whiten(block: slice) -> None:
        rng = np.random.default_rng([seed, 4, block.start])
        scores[block] = _decorrelate_subjects(
            Measurements(scores[block], genes.read(block).missing), within, rng
        )

    # A poor sample is extreme in most genes, and often in the methylation too.
    squares = np.sum(map_in_threads(transform, blocks, n_jobs), axis=0)
    variances = (squares + PRIOR_GENES) / (len(scores) + PRIOR_GENES)
    scores /= np.sqrt(np.maximum(variances, 1)) * within.whitening.scale
    if within.has_repeats:
        map_in_threads(whiten, blocks, n_jobs)
    return scores


def _by_rank(residuals: Singles, gaps: Bools, within: Design, rng: np.random.Generator) -> Doubles:
    """Normal scores among the measured samples of each stratum."""
    sizes = np.abs(residuals).max(axis=1, keepdims=True)
    # A gene that is 0 in most samples would stay skewed if its ties shared one score.
    keys = residuals + 1e-9 * sizes * rng.random(residuals.shape)
    keys[gaps] = np.inf
    scores = np.zeros(keys.shape)
    for stratum in np.unique(within.trait.strata):
        members = np.flatnonzero(within.trait.strata == stratum)
        order, n_seen = members[np.argsort(keys[:, members])], (~gaps[:, members]).sum(axis=1)
        for n in np.unique(n_seen[n_seen > 1]):
            rows, quantiles = np.flatnonzero(n_seen == n), special.ndtri((np.arange(n) + 0.5) / n)
            scores[rows[:, None], order[rows, :n]] = quantiles / quantiles.std()
    return scores * (sizes > 0)


def _decorrelate_subjects(
    scores: Measurements, within: Design, rng: np.random.Generator
) -> Doubles:
    """Whiten each row at its own variances between and within subjects."""
    subjects, gaps, n = within.subjects, scores.gaps, within.n_samples
    members = sparse.csr_array((np.ones(n), (np.arange(n), subjects)))
    rows = within.residuals(scores).astype(np.float64)
    sizes = (~gaps).astype(np.float64) @ members

    def means(values: Doubles) -> Doubles:
        return (values @ members / np.maximum(sizes, 1))[:, subjects] * ~gaps

    # The design's columns take their degrees of freedom mostly from between the subjects.
    basis = within.matrices[1][: -within.n_tested, :n].astype(np.float64)
    leverages = np.square(basis @ members).sum(axis=0) / np.bincount(subjects)
    between = (sizes > 0) * (1 - leverages)
    df_inside = within.dimension - gaps.sum(axis=1) - between.sum(axis=1)
    level = means(rows)
    total = np.square(rows).sum(axis=1) / np.maximum(within.dimension - gaps.sum(axis=1), 1)
    inside = np.square(rows - level).sum(axis=1) / np.maximum(df_inside, 0.5)
    inside = np.minimum(inside, total)
    shared = np.square(level).sum(axis=1) - inside * between.sum(axis=1)
    shared = np.maximum(shared / np.maximum((sizes * between).sum(axis=1), 0.5), 0)

    # Copies of one array hardly differ. Noise fills their contrasts, which the tests count as
    # degrees of freedom.
    least = np.maximum(inside, (1 - MAX_CORRELATION) * total)[:, None] + 1e-30
    noise = np.sqrt(least - inside[:, None]) * rng.standard_normal(rows.shape) * ~gaps
    contrasts = (rows - level + noise - means(noise)) / np.sqrt(least)
    spreads = np.sqrt(inside[:, None] + sizes[:, subjects] * shared[:, None] + 1e-30)
    return (contrasts + level / spreads) * (total > 0)[:, None] / within.whitening.scale
