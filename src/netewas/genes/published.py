"""Kim and Sun's ranking: selection probabilities under the signed network penalty."""

from dataclasses import dataclass

import numpy as np

from netewas.arrays import Floats, Indices
from netewas.genes import reducers
from netewas.genes.components import gene_components
from netewas.genes.data import GeneData
from netewas.genes.layout import Block
from netewas.genes.selection import Grid, Stability
from netewas.model.design import Design
from netewas.model.outcome import Outcome
from netewas.model.resampling.selections import Selection
from netewas.model.solvers.inputs import Features, Graph
from netewas.model.solvers.network_fit import estimate_signs

ALPHAS = (0.01, 0.05)


def largest_size(n_genes: int) -> float:
    """The penalty smooths over selected genes only, so recall grows until a fit has many."""
    return min(n_genes / 2, 1000)


@dataclass(frozen=True)
class _Shared:
    reducer: str
    #: The genes' components, or for a supervised reducer the CpGs.
    rows: Floats
    blocks: list[Block]
    design: Design
    graph: Graph
    grid: Grid


def stability(
    data: GeneData,
    design: Design,
    graph: Graph,
    reducer: str,
    halves: list[Indices],
    grid: Grid,
    n_jobs: int | None,
) -> Stability:
    rows = data.values
    if reducer not in reducers.SUPERVISED:
        rows = gene_components(
            rows, None, data.layout, design, n_jobs, winsorize=False, standardize=data.standardize
        )
    shared = _Shared(reducer, rows, data.layout.blocks(rows.shape[1]), design, graph, grid)
    return Stability.of(_fit_half, shared, halves, grid, design.n_samples, n_jobs)


def _fit_half(shared: _Shared, samples: Indices) -> Selection:
    outcome = Outcome.of(shared.design, samples)
    rows, columns = shared.rows, outcome.samples
    if shared.reducer in reducers.SUPERVISED:
        rows = reducers.supervised_features(
            shared.reducer, rows, shared.blocks, shared.design, outcome
        )
        columns = np.arange(len(samples))
    features = Features.of(
        rows, columns, outcome.matched_sets, unit_variance=shared.reducer != "pc"
    )
    signs = estimate_signs(features, outcome)
    return shared.grid.select(features, outcome, shared.graph, signs=signs)
