"""The learned network prior: how likely each gene is to be associated, given the other genes.

A gene's prior must be independent of its own statistic, and of the noise that it shares with its
neighbours. So it is cross-fitted: genes are dealt into folds, and a gene's prior is computed
without its fold and with every other gene's statistic conditioned on its neighbours in that fold.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from netewas._kernels import _prior
from netewas.arrays import Doubles, Floats, Singles
from netewas.genes.prior.evidence import TwoGroups, levels_of
from netewas.model.solvers.inputs import Graph

# These constants were chosen on the simulations of benchmarks/gene_recovery.py.
# Evidence spreads along this many edges. Shorter paths added nothing to it and to the modules.
N_STEPS = 10
# Added to spread evidence and to its chance value, so that a gene without edges is neutral.
SPREAD_FLOOR = 0.1

# A module is a gene with its neighbours. If it is active, this share of its null genes is hit.
MODULE_HIT_RATE = 0.6
EXPECTED_MODULES = 3
# One strong gene is no module, so each counts for no more than this log Bayes factor.
MODULE_GENE_CAP = 5.0
MODULE_FLOOR = 0.03

SLOPE_RIDGE, INTERCEPT_RIDGE = 0.25, 0.1
#: The network has helped if the slopes' likelihood-ratio test is significant at this level.
HELPED_LEVEL = 0.05


@dataclass(frozen=True)
class NetworkPrior:
    """Each gene's log-odds of association, and the test of whether they differ at all."""

    log_odds: Doubles
    p_value: float

    @property
    def helped(self) -> bool:
        return self.p_value <= HELPED_LEVEL

    def test_weights(self) -> Doubles:
        """Weights of mean 1 for Benjamini–Hochberg."""
        weights = special.expit(self.log_odds) ** 0.75
        return weights / weights.mean()


@dataclass(frozen=True)
class PriorRegression:
    """Log-odds that are linear in the network's predictors, with slopes of 0 or more.

    The coefficients maximize the marginal likelihood of the genes' own evidence.
    """

    #: A row of ones and the predictors, by genes.
    design: Doubles
    bayes_factors: Doubles
    weights: Doubles
    #: The log-odds without the network.
    baseline: float

    def prior(self) -> NetworkPrior:
        flat, sloped = self._minimize(0), self._minimize(None)
        # Half the usual statistic, since linked genes predict each other and so count twice.
        statistic = max(flat.fun - sloped.fun, 0)
        # The chi-bar-squared law of two independent one-sided slopes. Ours are positively
        # correlated, which makes it conservative.
        p_value = special.chdtrc([1, 2], statistic) @ [1 / 2, 1 / 4] if statistic else 1
        return NetworkPrior(sloped.x @ self.design, float(p_value))

    def _minimize(self, largest_slope: float | None) -> optimize.OptimizeResult:
        n_slopes = len(self.design) - 1
        centre = np.append(self.baseline, np.zeros(n_slopes))
        ridge = np.append(INTERCEPT_RIDGE, np.full(n_slopes, SLOPE_RIDGE))

        def loss(coef: Doubles) -> tuple[float, Doubles]:
            odds = np.exp(np.minimum(coef @ self.design, 40))
            before, after = 1 / (1 + odds), 1 / (1 + odds * self.bayes_factors)
            pull = ridge * (coef - centre)
            value = pull @ (coef - centre) / 2 - self.weights @ np.log(before / after)
            return value, pull - self.design @ (self.weights * (before - after))

        bounds = [(None, None)] + [(0, largest_slope)] * n_slopes
        options = {"ftol": 0, "gtol": 0.002}
        return optimize.minimize(
            loss, centre, jac=True, method="L-BFGS-B", bounds=bounds, options=options
        )


@dataclass(frozen=True)
class PriorModel:
    """What the prior needs of a network with at least one edge. It reads no labels."""

    graph: Graph
    #: The edges' weights over the square roots of both ends' degrees.
    normalized: Singles
    ones: Singles
    #: Genes × folds: 0 in a gene's own fold and 1 elsewhere.
    out_of_fold: Singles
    #: What `_diffuse` gives if every gene's probability is 1.
    chance: Floats

    @classmethod
    def of(cls, graph: Graph) -> Self:
        scales = np.repeat(graph.scale, graph.degree) * graph.scale[graph.indices]
        normalized = (graph.weights * scales).astype(np.float32)
        folds = np.arange(len(graph.scale))[:, None] % _prior.N_FOLDS
        out_of_fold = (folds != np.arange(_prior.N_FOLDS)).astype(np.float32)
        chance = _diffuse(graph, normalized, out_of_fold)
        return cls(graph, normalized, np.ones_like(normalized), out_of_fold, chance)

    def regression(
        self, residuals: Floats, z: Floats, log_multipliers: Singles, df: float, signed: bool = True
    ) -> PriorRegression:
        """``residuals`` are the genes' features within status: padded rows of unit length."""
        graph, z = self.graph, z.astype(np.float32)
        own = levels_of(z, log_multipliers)
        groups = TwoGroups.fit(own)
        sizes, squares = _prior.condition_on_folds(
            residuals, z, graph.indptr, graph.indices, signed
        )
        levels = levels_of(sizes, log_multipliers)
        # Correlated neighbours repeat one another, so together they count as fewer genes.
        weights = 1 / (1 + np.maximum(squares - graph.degree / df, 0))

        probabilities = special.expit(groups.log_odds + groups.log_bayes_factors).astype(np.float32)
        spread = _diffuse(graph, self.normalized, probabilities[levels] * self.out_of_fold)
        spread = spread / probabilities[own].mean()
        design = [
            np.ones(len(z)),
            np.log((spread + SPREAD_FLOOR) / (self.chance + SPREAD_FLOOR)),
            np.log1p(self._in_active_module(groups, levels, weights) / MODULE_FLOOR) / 2,
        ]
        factors = np.exp(np.minimum(groups.log_bayes_factors, 40))[own]
        return PriorRegression(np.array(design), factors, weights, groups.log_odds)

    def _in_active_module(self, groups: TwoGroups, levels: np.ndarray, weights: Doubles) -> Singles:
        """Roughly, the chance that each gene lies in an active module."""

        def over_modules(table: Singles) -> Singles:
            return _prior.spread(self.graph.indptr, self.graph.indices, self.ones, table) + table

        excess = np.expm1(np.minimum(groups.log_bayes_factors, MODULE_GENE_CAP))
        base = groups.associated_share
        raised = base + (1 - base) * MODULE_HIT_RATE
        log_ratios = (np.log1p(raised * excess) - np.log1p(base * excess)).astype(np.float32)[
            levels
        ]
        log_ratios *= self.out_of_fold
        log_ratios *= weights.astype(np.float32)[:, None]
        against = np.float32(np.log(len(weights) / EXPECTED_MODULES)) - over_modules(log_ratios)
        active = 1 / (1 + np.exp(np.clip(against, -30, 30, out=against)))
        return -np.expm1(-_own_fold(over_modules(active)))


def network_prior(
    graph: Graph, residuals: Floats, z: Floats, log_multipliers: Singles, df: float, *, signed: bool
) -> NetworkPrior:
    """Where the statistics are not ``signed``, any correlation is taken to have raised them."""
    return PriorModel.of(graph).regression(residuals, z, log_multipliers, df, signed).prior()


def _own_fold(table: Singles) -> Singles:
    genes = np.arange(len(table))
    return table[genes, genes % _prior.N_FOLDS]


def _diffuse(graph: Graph, weights: Singles, table: Singles) -> Floats:
    """What reaches each gene in its own fold.

    It averages the last two steps, because in a tree one step sees every other layer only.
    """
    before = table
    for _ in range(N_STEPS):
        before, table = table, _prior.spread(graph.indptr, graph.indices, weights, table)
    return (_own_fold(before) + _own_fold(table)) / 2
