"""Genes that owe their evidence to the same CpG, which count as one."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from netewas.arrays import Doubles, Indices
from netewas.model.p_values import benjamini_hochberg
from netewas.model.solvers.inputs import Graph


@dataclass(frozen=True)
class Loci:
    """Genes with the same top CpG form a locus, which its best gene stands for."""

    #: Each gene's locus, and each locus's best gene, in rising order.
    of_gene: Indices
    leaders: Indices

    @classmethod
    def by_top_site(cls, top_sites: Indices, log_p: Doubles) -> Self:
        order = np.argsort(log_p, kind="stable")
        _, first, inverse = np.unique(top_sites[order], return_index=True, return_inverse=True)
        leader = np.empty_like(order)
        leader[order] = order[first][inverse]
        leaders, of_gene = np.unique(leader, return_inverse=True)
        return cls(of_gene, leaders)

    def merge(self, graph: Graph) -> Graph:
        """The network of the loci. An edge has the mean weight of those that it stands for."""
        if len(self.leaders) == len(self.of_gene):
            return graph
        ends = np.repeat(self.of_gene, graph.degree), self.of_gene[graph.indices]
        outer, shape = ends[0] < ends[1], (len(self.leaders),) * 2
        weights, counts = (
            sparse.csr_array((values[outer], (ends[0][outer], ends[1][outer])), shape)
            for values in (graph.weights, np.ones(len(outer)))
        )
        weights.data /= counts.data
        return Graph.from_adjacency(sparse.csr_array(weights + weights.T).sorted_indices())

    def q_values(self, p: Doubles, weights: Doubles | None = None) -> Doubles:
        """For each gene, among the loci. ``weights`` are by locus, and of mean 1."""
        p = np.minimum(p if weights is None else p / weights[self.of_gene], 1)
        leading = np.sort(p[self.leaders])
        # A gene is called where Benjamini–Hochberg's threshold for the loci reaches its p-value.
        n_smaller = np.searchsorted(leading, p, side="right")
        later = np.append(benjamini_hochberg(leading), 1)[np.searchsorted(leading, p)]
        return np.minimum(later, p * len(leading) / n_smaller)
