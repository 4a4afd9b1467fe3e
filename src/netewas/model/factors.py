"""Hidden factors, such as cell composition or a batch, which run through many features."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from netewas.arrays import Doubles, Floats, Indices
from netewas.model.algebra import principal_axes
from netewas.model.design import Design
from netewas.model.measurements import N_TYPICAL_FEATURES, Readable, typical_rows
from netewas.runtime.blocks import spaced_rows

#: Among fewer, the features with an effect of their own could pass for a factor.
MIN_FEATURES = 200
MAX_FACTORS = 20
#: With more factors than one for this many samples of the smallest class, single tumours became
#: factors, and half of the calls were false.
SAMPLES_PER_FACTOR = 4
#: A factor's variance is at least this multiple of the Marchenko–Pastur edge. At 1.7 a factor
#: of blood was missed, and confounded labels gave 27% false calls in place of 10%.
STRENGTH = 1.5
#: Its loadings' participation ratio is at least this share of the features, and this number.
#: Normal loadings reach a third; a module of the demo study reaches 3%.
REACH, FEWEST_REACHED = 0.15, 50
# Equally strong blocks of neighbouring CpGs mix into components that look widespread. Ten CpGs
# cannot reach this variance.
LEAST_VARIANCE = 10
# No feature counts more than ten times as much as one that follows no factor.
LEAST_UNIQUENESS = 0.1
# Tukey's biweight is 95% efficient for normal errors at this many standard deviations.
BIWEIGHT_LIMIT = 4.685
N_REWEIGHTINGS = 10


@dataclass(frozen=True)
class Factors:
    """Principal components of the standardized residuals within the trait.

    Each gets the association with the trait that most features' effects imply, as in CATE (Wang
    et al. 2017), so that adjusting for it as a covariate removes its confounding.
    """

    #: Samples × factors.
    scores: Doubles
    #: The rows that they were estimated from.
    features: Indices
    #: The share of the trait that they explain, less what as many random columns would.
    explained: float
    #: Of the test that they are unrelated to the trait.
    p_value: float


def estimate_factors(design: Design, matrix: Readable | Floats, n_factors: int | None) -> Factors:
    """Without ``n_factors``, those that are both strong and widespread.

    A block of correlated features is no factor: it may be a finding, and must stay.
    """
    n, features = design.n_samples, spaced_rows(matrix.shape[0], N_TYPICAL_FEATURES)
    none = Factors(np.empty((n, 0)), features, 0.0, 1.0)
    typical = typical_rows(matrix)
    design = design.with_correlation_of(typical)
    smallest = min(design.strata_of_subjects.sum(axis=0).min() * design.trait.n_parts, design.df)
    most = min(MAX_FACTORS, smallest // SAMPLES_PER_FACTOR) if n_factors is None else n_factors
    if most == 0 or (n_factors is None and len(features) < MIN_FEATURES):
        return none

    residuals = design.residuals(typical, winsorize=True)
    effects = residuals @ design.directions.T
    residuals -= effects @ design.directions
    lengths = np.linalg.norm(residuals, axis=1, keepdims=True)
    # Nothing but rounding is left of a feature that is far shorter than most.
    scale = (lengths > 1e-4 * np.median(lengths)) / np.maximum(lengths, 1e-20)
    loadings = _loadings(residuals * scale, most, design.df if n_factors is None else None)
    if not loadings.size:
        return none
    # As in factor analysis, a feature counts by the precision of what the factors leave of it.
    weights = 1 / np.maximum(1 - np.square(loadings).sum(axis=1, keepdims=True), LEAST_UNIQUENESS)
    scale *= np.sqrt(weights / weights.mean(), dtype=np.float32)
    loadings = _loadings(residuals * scale, loadings.shape[1], None)
    variances = np.square(loadings).sum(axis=0)

    slopes = np.array([_robust_slopes(loadings, effect) for effect in (effects * scale).T])
    # Noise in the loadings flattens the slopes (McKennan and Nicolae 2019).
    noise = (len(features) - variances.sum()) / max(design.df - len(variances), 1)
    slopes /= np.maximum(1 - noise / variances, 0.5)
    # The same combination of rows that are not whitened gives the factors by sample.
    rows = design.as_ols.residuals(typical, winsorize=True)
    scores = ((loadings / variances * scale).T.astype(np.float32) @ rows).astype(np.float64)
    columns = design.trait.columns.T
    lacking = slopes.T - design.residuals(scores) @ design.directions.T
    scores += lacking @ np.linalg.pinv(design.residuals(columns) @ design.directions.T) @ columns

    # The trait's regression on the factors has this ratio of explained to residual squares.
    odds, k, df = np.square(slopes).sum(axis=1).max(), len(variances), design.df + 1
    explained = max(1 - df / (df - k) / (1 + odds), 0) if df > k else 0
    p_value = design.n_tested * special.fdtrc(k, max(df - k, 1), odds * max(df - k, 1) / k)
    return Factors(scores.T * np.sqrt(n), features, float(explained), float(min(p_value, 1)))


def _loadings(rows: Floats, most: int, df: int | None) -> Doubles:
    """Rows × components. Given the rows' ``df``, only the strong and widespread components."""
    loadings = (rows @ principal_axes(rows, most).astype(np.float32)).astype(np.float64)
    if df is None:
        return loadings
    variances = np.square(loadings).sum(axis=0)
    # The noise beside each component is what the stronger ones leave.
    noise = (len(rows) - variances.cumsum() + variances) / (df - np.arange(len(variances)))
    edge = noise * (1 + np.sqrt(df / len(rows))) ** 2
    strong = np.minimum.accumulate(variances > np.maximum(STRENGTH * edge, LEAST_VARIANCE))
    reach = variances**2 / np.square(np.square(loadings)).sum(axis=0)
    return loadings[:, strong & (reach >= max(REACH * len(rows), FEWEST_REACHED))]


def _robust_slopes(x: Floats, y: Floats) -> Floats:
    """Regression through the origin that ignores the features with an effect of their own."""
    weighted = x.T
    for _ in range(N_REWEIGHTINGS):
        slopes = np.linalg.lstsq(weighted @ x, weighted @ y)[0]
        errors = np.abs(y - x @ slopes)
        limit = BIWEIGHT_LIMIT * 1.4826 * np.median(errors) + 1e-30
        weighted = x.T * np.square(1 - np.minimum(errors / limit, 1) ** 2)
    return slopes
