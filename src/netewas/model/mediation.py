"""The indirect effect of an exposure on the trait through a mediator, as a product of slopes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from netewas.arrays import Bools, Doubles, Floats
from netewas.model.design import Design
from netewas.model.edge_regression import Rows, regress_edges, sandwich_variance
from netewas.model.outcome import Outcome, regression_name
from netewas.model.risk_sets import RiskSets
from netewas.runtime.blocks import row_blocks
from netewas.runtime.parallel import map_in_threads

#: A normal prior of this standard deviation on standardized coefficients keeps them finite where
#: a gene separates the classes. It shrinks one with a standard error of 0.3 by 0.1%.
PRIOR_SD = 10.0
#: In standardized coefficients. A full Newton step can overshoot in Cox's likelihood.
LONGEST_STEP, TOLERANCE = 2.0, 1e-4
MAX_STEPS = 50


class Estimates(NamedTuple):
    effect: Doubles
    se: Doubles


def indirect_effects(
    design: Design, confounders: Floats, exposures: Rows, mediators: Rows, n_jobs: int | None
) -> Estimates:
    """The mediator's slope on the exposure, times its coefficient for the trait given that.

    ``confounders`` are further covariates of the slope. The standard error is Sobel's.
    """
    of_slope = replace(design, correlation=0.0).with_covariates(confounders)
    # Cases and controls are sampled by their outcome, so their pooled slope is no population's.
    if design.trait.likelihood == "logistic":
        of_slope = of_slope.given_trait
    _, slope, slope_se = regress_edges(of_slope, exposures, mediators)
    coef, coef_se = mediator_coefficients(design, exposures, mediators, n_jobs)
    return Estimates(slope * coef, np.hypot(slope * coef_se, coef * slope_se))


def mediator_coefficients(
    design: Design, exposures: Rows, mediators: Rows, n_jobs: int | None
) -> Estimates:
    """From the trait's regression on each pair and the covariates, in the samples with both.

    Failed arrays are left out.
    """
    outcome, kind = Outcome.from_design(design), regression_name(design)
    samples, n_columns = outcome.samples, outcome.fixed.shape[1] + 2
    sound = design.whitening.scale[samples] == 1

    def fit(block: slice) -> Doubles:
        pair = mediators.take(block).read(), exposures.take(block).read()
        seen = sound & ~(pair[0].gaps | pair[1].gaps)[:, samples]
        columns = np.empty((len(seen), n_columns, len(samples)))
        columns[:, :2] = np.stack([some.values[:, samples] for some in pair], axis=1)
        columns[:, :2] -= columns[:, :2].mean(axis=2, keepdims=True)
        scales = np.maximum(columns[:, :2].std(axis=2, keepdims=True), 1e-30)
        columns[:, :2] /= scales
        columns[:, 2:] = outcome.fixed.T
        return np.array(_first_coefficient(outcome, kind, columns, seen)) / scales[:, 0, 0]

    blocks = row_blocks(len(exposures.rows), n_columns * len(samples))
    return Estimates(*np.hstack([np.empty((2, 0)), *map_in_threads(fit, blocks, n_jobs)]))


def _first_coefficient(
    outcome: Outcome, kind: str, columns: Doubles, seen: Bools
) -> tuple[Doubles, Doubles]:
    """Newton's method for fits × columns × samples."""
    n_fits, n_columns, _ = columns.shape
    coef, ridge = np.zeros((n_fits, n_columns)), np.eye(n_columns) / PRIOR_SD**2
    for _ in range(MAX_STEPS):
        predictor = (coef[:, None] @ columns)[:, 0]
        residuals, information = _DERIVATIVES[kind](outcome, columns, predictor, seen)
        inverse = np.linalg.inv(information + ridge)
        gradient = (columns @ residuals[..., None])[..., 0] - coef @ ridge
        step = (inverse @ gradient[..., None])[..., 0]
        lengths = np.abs(step).max(axis=1, keepdims=True)
        # A fit that has converged stays, so that it does not depend on the others in its block.
        if (lengths < TOLERANCE).all():
            break
        coef += (lengths >= TOLERANCE) * step / np.maximum(lengths / LONGEST_STEP, 1)
    variance = inverse[:, 0, 0]
    if kind == "linear" or (outcome.design.has_repeats and not len(outcome.matched_sets)):
        influences = (inverse[:, :1] @ columns)[:, 0] * residuals
        n_seen = np.count_nonzero(seen, axis=1)
        robust = sandwich_variance(influences, outcome.design.subjects)
        robust *= n_seen / np.maximum(n_seen - n_columns, 1)
        # Where a gene separates the classes the residuals vanish, and the sandwich with them.
        variance = robust if kind == "linear" else np.maximum(robust, variance)
    unit = outcome.design.trait.effect_columns.std() if kind == "linear" else 1
    return coef[:, 0] * unit, np.sqrt(variance) * unit


def _gram(columns: Doubles, weights: Floats) -> Doubles:
    return (columns * weights[:, None]) @ columns.swapaxes(1, 2)


def _linear(
    outcome: Outcome, columns: Doubles, predictor: Doubles, seen: Bools
) -> tuple[Doubles, Doubles]:
    trait = outcome.design.trait.effect_columns[:, 0]
    return seen * ((trait - trait.mean()) / trait.std() - predictor), _gram(columns, 1.0 * seen)


def _logistic(
    outcome: Outcome, columns: Doubles, predictor: Doubles, seen: Bools
) -> tuple[Doubles, Doubles]:
    mean = np.tanh(predictor / 2)
    return seen * (outcome.response - mean) / 2, _gram(columns, seen * (1 - mean**2) / 4)


def _conditional_logistic(
    outcome: Outcome, columns: Doubles, predictor: Doubles, seen: Bools
) -> tuple[Doubles, Doubles]:
    firsts, sizes = outcome.matched_sets[:-1], np.diff(outcome.matched_sets)

    def totals(values: Floats) -> Doubles:
        return np.add.reduceat(values, firsts, axis=-1)

    odds, cases = seen * np.exp(predictor.clip(-200, 200)), 1.0 * (seen & (outcome.response > 0))
    chances = odds * np.repeat(totals(cases) / np.maximum(totals(odds), 1e-200), sizes, axis=1)
    means = totals(columns * chances[:, None])
    return cases - chances, _gram(columns, chances) - means @ means.swapaxes(1, 2)


def _cox(
    outcome: Outcome, columns: Doubles, predictor: Doubles, seen: Bools
) -> tuple[Doubles, Doubles]:
    times, events = outcome.design.trait.response(None)[0].T
    everyone, risks = RiskSets(times, events > 0), np.exp(predictor.clip(-200, 200))
    residuals, curved = np.zeros(seen.shape), np.zeros(columns.swapaxes(1, 2).shape)
    for fit in np.flatnonzero(seen @ events):
        some = seen[fit]
        sets = everyone if some.all() else RiskSets(times[some], events[some] > 0)
        residuals[fit, some], curved[fit, some] = sets.derivatives(
            risks[fit, some], columns[fit].T[some]
        )
    return residuals, columns @ curved


#: Each gives the residuals, whose products with the columns are the score, and the information.
_DERIVATIVES = {
    "linear": _linear,
    "logistic": _logistic,
    "conditional logistic": _conditional_logistic,
    "Cox": _cox,
}
