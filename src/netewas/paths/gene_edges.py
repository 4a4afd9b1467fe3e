"""Gene → status: a penalized regression in each half-sample, and a test of each gene."""

import math
from dataclasses import dataclass

import numpy as np

from netewas.arrays import Doubles, Floats, Indices
from netewas.genes.prior.evidence import Evidence
from netewas.genes.prior.learning import GenePrior
from netewas.genes.result import SourceName
from netewas.model.associations import Associations
from netewas.model.cox import method_for
from netewas.model.design import Design
from netewas.model.outcome import Outcome
from netewas.model.p_values import benjamini_hochberg, n_called, normal_log_p
from netewas.model.resampling.bounds import size_for_bound
from netewas.model.resampling.selections import Convergence, Selection
from netewas.model.solvers.inputs import Features, Graph
from netewas.model.solvers.network_fit import NetworkFit, estimate_signs, fit_network
from netewas.paths.options import Options
from netewas.paths.pairs import expression_factors
from netewas.runtime.interrupts import checkpoint
from netewas.sites.adjustment import FactorAdjustment
from netewas.sites.testing import AssayTests
from netewas.study.study import Study

#: Shares of the largest useful penalty, among which a fit of the target size is sought.
SIZE_GRID = np.geomspace(1, 0.01, 80)
#: A fixed penalty is reached through these multiples of it, as warm starts.
APPROACH = np.array([8.0, 4.0, 2.8, 2.0, 1.4, 1.0])

#: The target size is at most the larger of `SMALL_FIT` and a quarter of the genes, and this.
LARGEST_FIT = 500
SMALL_FIT = 30
#: Genes count towards it at this q-value, whatever the rate at which findings are reported.
SIZE_FDR = 0.1


@dataclass(frozen=True)
class GeneEvidence:
    """What paths and their q-values take from gene → status."""

    tests: AssayTests
    log_p: Doubles
    q: Doubles
    adjustment: FactorAdjustment
    #: The q-values under the other decision on the hidden factors, if there are any.
    other_q: Doubles | None
    #: None as published.
    prior: GenePrior | None
    #: Smaller for a more convincing gene.
    rank_key: Doubles

    @property
    def weights(self) -> Doubles:
        return self.prior.weights if self.prior else np.ones(len(self.q))


def gene_evidence(study: Study, graph: Graph, options: Options, n_jobs: int | None) -> GeneEvidence:
    """Test every gene's expression against the trait, with the prior of a gene ranking."""
    expression = study.expression
    assert expression is not None
    n_factors = expression_factors(expression, options.n_factors)
    adjustment = FactorAdjustment.of(study, expression, n_factors)
    tests, other_q = AssayTests.of(expression, adjustment.design, n_jobs), None
    if adjustment.other_design is not None:
        other_q = AssayTests.of(expression, adjustment.other_design, n_jobs).associations.q_value
    found, values = tests.associations, expression.values
    log_p = normal_log_p(found.z)
    if not options.adaptive:
        return GeneEvidence(tests, log_p, found.q_value, adjustment, other_q, None, log_p)
    genes = np.arange(len(values))
    own = Evidence.of_best_sites(found.z, np.ones_like(genes))
    moments: dict[SourceName, list[Floats]] = {
        "mean and variance": [values.mean(axis=1), values.var(axis=1)]
    }
    prior = GenePrior.of(adjustment.design, values, values, own, graph, moments, options.seed)
    q = benjamini_hochberg(found.p_value, prior.weights)
    return GeneEvidence(tests, log_p, q, adjustment, other_q, prior, -prior.scores(own, genes))


def target_size(q_values: Doubles) -> int:
    """Room for the genes that differ, and for as many more as give a bound of one false gene."""
    n_genes = len(q_values)
    wanted = n_called(q_values, SIZE_FDR) + size_for_bound(n_genes, 1)
    return min(math.ceil(wanted), max(n_genes // 4, SMALL_FIT), LARGEST_FIT, n_genes)


@dataclass(frozen=True)
class GeneModel:
    """Selects about ``size`` genes, or else those that the penalty ``threshold`` leaves."""

    expression: Floats
    design: Design
    graph: Graph
    #: The share of the L1 penalty; the rest is the network's.
    alpha: float
    penalty_weights: Doubles | None = None
    size: int | None = None
    #: lambda * alpha * sqrt(n), which stays as selective at every sample size n.
    threshold: float | None = None
    #: The sample whose expression stands in for each sample's, in a permutation.
    order: Indices | None = None

    def select(self, samples: Indices) -> Selection:
        outcome = Outcome.of(self.design, samples)
        features = self.features(outcome)
        fit = self.fit(
            features, outcome, None if self.threshold is None else self.threshold * APPROACH
        )
        return Selection(
            fit.support(-1), Convergence.of(fit.converged[-1:]), float(fit.lambdas[-1])
        )

    def features(self, outcome: Outcome) -> Features:
        checkpoint()
        samples = outcome.samples if self.order is None else self.order[outcome.samples]
        return Features.of(self.expression, samples, outcome.matched_sets)

    def fit(self, features: Features, outcome: Outcome, thresholds: Doubles | None) -> NetworkFit:
        """The path along ``thresholds``, or without them the path down to the target size."""
        scale = self.alpha * np.sqrt(len(outcome.samples))
        return fit_network(
            features,
            outcome,
            self.graph,
            alpha=self.alpha,
            lambdas=SIZE_GRID if thresholds is None else thresholds / scale,
            relative=thresholds is None,
            signs=estimate_signs(features, outcome) if len(self.graph.indices) else None,
            penalty_weights=self.penalty_weights,
            max_selected=self.size,
        )

    def test(self) -> Associations:
        """Each gene's test on all samples, for a permutation."""
        values = self.expression[:, self.order]
        return method_for(self.design).of(self.design, values)(values)
