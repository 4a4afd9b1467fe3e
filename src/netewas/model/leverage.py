"""What a test must allow for where a few samples decide it: a small class, or a skewed number."""

import numpy as np

from netewas._kernels import _linear
from netewas.arrays import Bools, Doubles, Singles
from netewas.model.design import Design
from netewas.model.measurements import Measurements

# The t distribution is matched to the statistic's tail here, about where q-values reach 0.1.
MATCHED_T = 3


def heavy_tail(design: Design, typical: Measurements) -> float:
    """What to add to 1 / df, so that a test with a pooled variance has the tail of that t.

    The statistic's excess kurtosis is the residuals' times a measure of how unequal the leverages
    are. Edgeworth's series gives the tail from it. Normal residuals or equal classes add nothing.
    """
    k, df = design.n_tested, design.df
    unequal = 3 * (np.square(_influence(design)).sum() / (k * (k + 2)) - 1 / design.n_samples)
    if design.has_repeats or unequal <= 0:
        return 0.0
    squares, measured = _squared_residuals(design, typical)
    n = measured.sum(axis=1)
    # The fit leaves no residual beyond a gross outlier's limit.
    limits = np.pi / 2 * np.square(_linear.GROSS_OUTLIER_SDS * np.sqrt(squares).sum(axis=1) / n)
    squares = np.minimum(squares, limits[:, None])
    kurtosis = n * np.square(squares).sum(axis=1) / squares.sum(axis=1) ** 2 - 3 * df / (df + 2)
    excess = unequal * max(kurtosis.sum() / max(len(kurtosis), 1), 0)
    return float(excess / 6 * (MATCHED_T**2 - 3) / (MATCHED_T**2 + 1))


def noise_of_influential(design: Design, typical: Measurements) -> float:
    """How many times as much as their strata the samples that decide the test vary.

    It is the sandwich variance (HC2) over the model's, with each sample's variance taken from all
    features. True effects do not enter it.
    """
    if design.has_repeats:
        return 1.0
    squares, measured = _squared_residuals(design, typical)
    own = squares.sum(axis=0) / np.maximum(measured.sum(axis=0), 1)
    left = np.maximum(1 - np.square(design.matrices[1][:, : design.n_samples]).sum(axis=0), 0.01)
    weights, strata = _influence(design), design.trait.strata
    pooled = np.bincount(strata, own)[strata] / np.bincount(strata, left)[strata]
    return float(weights @ (own / left) / (weights @ pooled + 1e-30))


def _influence(design: Design) -> Doubles:
    """Each sample's leverage on the tested terms."""
    return np.square(design.directions, dtype=np.float64).sum(axis=0)


def _squared_residuals(design: Design, typical: Measurements) -> tuple[Singles, Bools]:
    """Features that vary × samples: shares of the sum of squares, and which cells are measured."""
    rows, lengths = design.given_trait.standardized(typical)
    gaps = typical.gaps if design.positions is None else typical.gaps[:, design.positions]
    return np.square(rows[lengths > 0, : design.n_samples]), ~gaps[lengths > 0]
