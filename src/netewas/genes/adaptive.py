"""The default ranking: each gene's own evidence, with a prior that is learned from the study."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from netewas.arrays import Doubles, Floats, Indices, Singles
from netewas.genes import reducers
from netewas.genes.data import GeneData
from netewas.genes.layout import Block
from netewas.genes.prior.evidence import Z_OF_LEVEL, levels_of, log_multipliers
from netewas.genes.prior.learning import GenePrior
from netewas.genes.result import SourceName
from netewas.genes.scan import scan
from netewas.genes.selection import Grid, Stability
from netewas.model.contrasts import Contrasts
from netewas.model.design import Design
from netewas.model.outcome import Outcome
from netewas.model.resampling.selections import Selection
from netewas.model.solvers.inputs import Features, Graph
from netewas.runtime.blocks import row_blocks
from netewas.runtime.memory import take_rows
from netewas.study.annotation import PROMOTER

ALPHAS = (0.01,)
# Below this corrected statistic a gene is all but never selected, whichever feature stands for it.
LEAST_Z_OF_CPG = 1.5


def largest_size(n_genes: int) -> float:
    """The size at which about five false genes may reach a selection probability of 0.9."""
    return min(2 * np.sqrt(n_genes), n_genes / 4)


def learn_prior(data: GeneData, graph: Graph, gene_scores: Doubles | None, seed: int) -> GenePrior:
    """For the loci."""
    layout, leaders = data.layout, data.loci.leaders

    def by_locus(of_pairs: Floats) -> Floats:
        return (np.add.reduceat(of_pairs, layout.offsets[:-1]) / layout.sizes)[leaders]

    components = take_rows(data.components, leaders)
    variances = np.einsum("ij,ij->i", components, components) / layout.sizes[leaders]
    means = by_locus(data.values.mean(axis=1)[layout.sites])
    covariates: dict[SourceName, list[Floats]] = {"mean and variance": [means, variances]}
    codes, regions = layout.pairs["region"].factorize()
    if len(regions) > 1:
        in_promoter = np.array([not set(PROMOTER).isdisjoint(own.split(";")) for own in regions])
        covariates["region"] = [by_locus(in_promoter[codes] * 1.0)]
    if gene_scores is not None:
        covariates["gene scores"] = [gene_scores[leaders]]
    evidence, tested = data.evidence.take(leaders), take_rows(data.components, leaders)
    single = np.flatnonzero(evidence.single)
    for block in row_blocks(len(single), tested.shape[1]):
        tested[single[block]] = data.residuals(data.top_sites[leaders[single[block]]])
    return GenePrior.of(
        data.design, components, tested, evidence, data.loci.merge(graph), covariates, seed
    )


def stability(
    data: GeneData,
    graph: Graph,
    prior: GenePrior,
    reducer: str,
    halves: list[Indices],
    grid: Grid,
    n_jobs: int | None,
) -> Stability:
    weights = None if prior.penalty_weights is None else prior.penalty_weights[data.loci.of_gene]
    outcomes = [Outcome.of(data.design, half) for half in halves]
    contrasts = Contrasts.of_subsets(data.design, [outcome.design for outcome in outcomes])
    tasks = list(zip(outcomes, *scan(data, contrasts, n_jobs), strict=True))
    shared = _Shared.of(data, graph, weights, reducer, grid)
    return Stability.of(_Shared.fit_half, shared, tasks, grid, data.design.n_samples, n_jobs)


@dataclass(frozen=True)
class _Shared:
    """What every half-sample's fit reads."""

    reducer: str
    values: Floats
    sites: Indices
    offsets: Indices
    blocks: list[Block]
    components: Singles
    design: Design
    winsorize: bool
    #: 2 × genes: the Šidák corrections of the component and of the best CpG.
    corrections: Singles
    graph: Graph
    penalty_weights: Doubles | None
    grid: Grid

    @classmethod
    def of(
        cls, data: GeneData, graph: Graph, weights: Doubles | None, reducer: str, grid: Grid
    ) -> Self:
        layout = data.layout
        return cls(
            reducer,
            data.values,
            layout.sites,
            layout.offsets,
            layout.blocks(data.values.shape[1]) if reducer in reducers.SUPERVISED else [],
            data.components,
            data.design,
            data.sites.test.winsorize,
            log_multipliers(layout.sizes, data.evidence.broad_share),
            graph,
            weights,
            grid,
        )

    def fit_half(self, task: tuple[Outcome, Floats, np.ndarray]) -> Selection:
        outcome, z, places = task
        design, levels = outcome.design, levels_of(z, self.corrections)
        corrected = Z_OF_LEVEL[levels.max(axis=0)]
        # Each feature's correlation with the trait is set to the one that its gene's corrected
        # p-value implies, so no gene gains by its number of CpGs or by a supervised reducer.
        implied = np.sqrt(-np.expm1(-(corrected**2) / max(design.df, 1)))
        if self.reducer in reducers.SUPERVISED:
            reduced = reducers.supervised_features(
                self.reducer, self.values, self.blocks, self.design, outcome
            )
            rows = design.local.with_correlations(reduced, implied)
        else:
            rows = design.with_correlations(self.components, implied)
            single = np.flatnonzero((levels[1] > levels[0]) & (corrected >= LEAST_Z_OF_CPG))
            sites = self.sites[self.offsets[single] + places[single]]
            cpgs = self.design.residuals(self.values, sites, winsorize=self.winsorize)
            rows[single] = design.with_correlations(cpgs, implied[single])
        ones = np.ones(len(rows))
        features = Features(rows, 0 * ones, ones, ones)
        return self.grid.select(features, outcome, self.graph, penalty_weights=self.penalty_weights)
