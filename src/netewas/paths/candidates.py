"""The paths that a test or a fit has put forward, with their scores and q-values."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from netewas.arrays import Bools, Doubles, Indices
from netewas.paths.cis import CisEdges
from netewas.paths.options import Options
from netewas.paths.search import GeneScores, SiteScores
from netewas.paths.significance import PathTests

#: A path is listed if its q-value is below `LISTED_Q`, if its test chose its CpG, or if this share
#: of the fits did. Otherwise the chance CpGs of a few strong genes would fill the table.
RARE_EDGE = 0.1
LISTED_Q = 0.5


@dataclass(frozen=True)
class Candidates:
    sites: Indices
    genes: Indices
    cis: Bools
    #: The half-samples that selected each edge.
    site_counts: Indices
    gene_counts: Indices
    #: Whether forward selection chose the CpG for a gene that may go with the trait.
    chosen: Bools
    #: Infinite, 0 and 1 for a path that no test has kept.
    log_expected: Doubles
    site_log_p: Doubles
    q: Doubles

    @classmethod
    def collect(
        cls,
        genes: GeneScores,
        sites: SiteScores,
        families: list[PathTests],
        cis: CisEdges,
        options: Options,
    ) -> Self:
        n_genes = len(genes.counts)
        tested = np.concatenate([f.edges.sites * n_genes + f.edges.genes for f in families])
        q = np.concatenate([family.q for family in families])
        chosen = np.concatenate([family.edges.chosen for family in families])
        chosen &= (q < 1) | np.isin(tested % n_genes, genes.leading)
        selected = sites.sites * n_genes + sites.genes
        edges = np.union1d(selected, tested[chosen | (q < LISTED_Q) | (q <= options.fdr)])
        site, gene = np.divmod(edges, n_genes)

        def of_tests(values: list[np.ndarray], default: float) -> np.ndarray:
            return _look_up(edges, tested, np.concatenate(values), default)

        return cls(
            site,
            gene,
            cis.holds(site, gene),
            _look_up(edges, selected, sites.counts, 0),
            genes.counts[gene],
            of_tests([chosen], False),
            of_tests([family.log_expected for family in families], np.inf),
            of_tests([family.edges.log_p for family in families], 0.0),
            of_tests([q], 1.0),
        )

    @property
    def counts(self) -> Indices:
        return self.site_counts + self.gene_counts

    def stable(self, options: Options) -> Bools:
        weaker = np.minimum(self.site_counts, self.gene_counts)
        return options.shares(weaker) >= options.threshold

    def take(self, rows: Indices | Bools) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def listed(self, options: Options) -> Self:
        """The rows of the table of paths, in their order."""
        called = self.q <= options.fdr
        frequent = options.shares(self.site_counts) >= RARE_EDGE
        rows = np.flatnonzero(called | frequent | self.chosen | (self.q < LISTED_Q))
        by_test = self.site_log_p[rows], self.log_expected[rows], self.q[rows]
        if not options.adaptive:
            return self.take(rows[np.lexsort((*by_test, -self.counts[rows]))][: options.top])
        rows = rows[np.lexsort((-self.counts[rows], *by_test))][: max(options.top, called.sum())]
        return self.take(rows[np.argsort(~self.cis[rows], kind="stable")])


def _look_up(wanted: Indices, keys: Indices, values: np.ndarray, default: float) -> np.ndarray:
    """The value of each wanted key among the distinct ``keys``."""
    order = np.append(np.argsort(keys), len(keys))
    places = order[np.searchsorted(keys[order[:-1]], wanted)]
    places[np.append(keys, -1)[places] != wanted] = len(keys)
    return np.append(values, default)[places]
