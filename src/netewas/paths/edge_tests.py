"""The tests of CpG → gene on all samples: first each gene's cis CpGs, then the rest given those."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import special

from netewas.arrays import Bools, Doubles, Floats, Indices, Singles
from netewas.model.design import Design
from netewas.model.forward_selection import forward_selection
from netewas.model.measurements import Measurements
from netewas.model.p_values import t_log_p
from netewas.paths.assays import JointAssays
from netewas.paths.cis import CisEdges
from netewas.paths.normal_scores import normal_scores
from netewas.paths.options import Options
from netewas.paths.screening import strongest_sites
from netewas.runtime.blocks import BLOCK_CELLS, row_blocks, spaced_rows
from netewas.runtime.interrupts import checkpoint
from netewas.runtime.parallel import map_in_threads
from netewas.study.assay import Assay

#: The strongest trans CpGs of each gene are tested; the others have a p-value of 1.
N_TRANS_CANDIDATES = 100
#: The strongest cis CpGs of a gene enter every sparse fit, which selects about five a gene.
N_CIS_CANDIDATES = 20
#: Forward selection admits this many CpGs for a gene by chance.
CHANCE_ENTRIES = 0.2
#: Neighbouring genes share one adjustment of their CpGs, up to about this many values.
CELLS_IN_TASK = 4 * BLOCK_CELLS
#: This many CpGs give a gene's inflation to 3%.
N_BACKGROUND_SITES = 2000
#: Squared statistics are clipped here, so that a gene's true CpGs do not pass for inflation.
LARGEST_BACKGROUND = 9.0
_MEDIAN_Z = special.ndtri(0.75)


class GeneEdges(NamedTuple):
    """One gene's tests. CpGs that Bonferroni's correction leaves at p = 1 are not kept."""

    gene: int
    sites: Indices
    t: Doubles
    df: Doubles
    #: The chosen CpGs, each with the others that could take its place.
    chosen: dict[int, Indices]
    #: The chosen CpGs and the most correlated ones.
    candidates: Indices
    #: Twice the share of the tests with p > 0.5, which estimates the share that is null.
    null_share: float


@dataclass(frozen=True)
class EdgeTests:
    """One family of tests."""

    #: For every gene: the CpGs of this family that it has, whether it was tested or not.
    sizes: Indices
    by_gene: dict[int, GeneEdges]

    #: For every kept test.
    sites: Indices
    genes: Indices
    log_p: Doubles
    chosen: Bools

    @classmethod
    def collect(cls, sizes: Indices, found: Iterable[GeneEdges]) -> Self:
        parts = sorted(found, key=lambda part: part.gene)
        counts = [len(part.sites) for part in parts]
        sites = np.concatenate([np.empty(0, np.intp), *(part.sites for part in parts)])
        t = np.concatenate([[], *(part.t for part in parts)])
        df = np.concatenate([[], *(part.df for part in parts)])
        chosen = np.array([site in p.chosen for p in parts for site in p.sites.tolist()], bool)
        genes = np.repeat(np.array([part.gene for part in parts], np.intp), counts)
        return cls(sizes, {part.gene: part for part in parts}, sites, genes, t_log_p(t, df), chosen)

    def chosen_sites(self, gene: int) -> Indices:
        return np.array(list(self.by_gene[gene].chosen) if gene in self.by_gene else [], np.intp)


def inflation_of_genes(
    methylation: Assay, scores: Singles, design: Design, n_jobs: int | None
) -> Doubles:
    """Genomic control: each gene's mean squared statistic over CpGs from the whole array.

    Factors too weak to be estimated leave it at about 1.5 in tumours. It counts as far as it is two
    standard errors above 1.
    """
    rows = spaced_rows(len(methylation.ids), N_BACKGROUND_SITES)
    sites = design.standardized(methylation, rows)[0]

    def mean_square(block: slice) -> Doubles:
        squares = design.dimension * np.square(design.standardized(scores[block])[0] @ sites.T)
        return np.minimum(squares, LARGEST_BACKGROUND).mean(axis=1, dtype=np.float64)

    means = np.concatenate(map_in_threads(mean_square, row_blocks(*scores.shape), n_jobs))
    return np.maximum(means - 2 * np.sqrt(2 / len(rows)), 1)


@dataclass(frozen=True)
class EdgeTester:
    """Tests CpGs against genes' normal scores, in the samples that have both."""

    assays: JointAssays
    cis: CisEdges
    #: The `normal_scores` of every gene, and its `inflation_of_genes`.
    scores: Singles
    inflation: Doubles
    n_jobs: int | None

    @classmethod
    def prepare(
        cls, assays: JointAssays, cis: CisEdges, options: Options, n_jobs: int | None
    ) -> Self:
        genes, design = assays.expression, assays.adjusted
        scores = normal_scores(genes, design, options.seed, n_jobs)
        inflation = np.ones(len(scores))
        if options.n_factors != 0:
            inflation = inflation_of_genes(assays.methylation, scores, design, n_jobs)
        return cls(assays, cis, scores, inflation, n_jobs)

    @property
    def design(self) -> Design:
        return self.assays.adjusted

    def test_cis(self) -> EdgeTests:
        """Every cis pair of every gene."""
        genes = self.cis.along_genome()
        tasks = np.cumsum(self.cis.sizes[genes] * self.design.n_samples) // CELLS_IN_TASK
        runs = np.split(genes, np.flatnonzero(np.diff(tasks)) + 1) if len(genes) else []
        found = map_in_threads(self._test_neighbours, runs, self.n_jobs)
        return EdgeTests.collect(self.cis.sizes, (part for run in found for part in run))

    def _test_neighbours(self, genes: Indices) -> list[GeneEdges]:
        checkpoint()
        sites = [self.cis.sites_of(gene) for gene in genes]
        shared = np.unique(np.concatenate(sites))
        rows, responses = self._sites(self.design, shared), self._genes(self.design, genes)
        return [
            self._test(gene, own, rows[np.searchsorted(shared, own)], response, len(own))
            for gene, own, response in zip(genes.tolist(), sites, responses, strict=True)
        ]

    def test_trans(self, genes: Indices, cis_tests: EdgeTests) -> EdgeTests:
        """The strongest other CpGs of these genes, given the chosen cis CpGs."""
        sizes = len(self.assays.methylation.ids) - self.cis.sizes
        genes = genes[sizes[genes] > 0]
        given = [cis_tests.chosen_sites(gene) for gene in genes]
        responses = self._genes(self.design, genes)
        left = responses.copy()
        for row, sites in zip(left, given, strict=True):
            if len(sites):
                basis = np.linalg.qr(self._sites(self.design, sites).T)[0]
                row -= basis @ (row @ basis)
        strongest = strongest_sites(
            self.assays.methylation.values, self.design, left, N_TRANS_CANDIDATES
        )

        def test(place: int) -> GeneEdges:
            checkpoint()
            gene, n_given = int(genes[place]), len(given[place])
            sites = np.append(
                given[place], np.setdiff1d(strongest[0][place], self.cis.sites_of(gene))
            )
            rows = self._sites(self.design, sites)
            found = self._test(gene, sites, rows, responses[place], sizes[gene], n_given)
            return found._replace(null_share=1.0)  # only the strongest were seen

        return EdgeTests.collect(sizes, map_in_threads(test, range(len(genes)), self.n_jobs))

    def _sites(self, design: Design, sites: Indices) -> Singles:
        return design.standardized(self.assays.methylation, sites)[0]

    def _genes(self, design: Design, genes: Indices) -> Singles:
        return design.standardized(
            Measurements(self.scores, self.assays.expression.imputed), genes
        )[0]

    def _test(
        self, gene: int, sites: Indices, x: Floats, y: Floats, n_tests: int, n_given: int = 0
    ) -> GeneEdges:
        # Under the null hypothesis the gene is noise in the samples that it has, whatever the CpG.
        # So its gaps cost degrees of freedom, and a CpG's gaps only need residuals of 0.
        design, genes = self.design, np.array([gene])
        if (gaps := self.assays.expression.read(genes).gap_bytes) is not None:
            design = design.subset(np.flatnonzero(gaps[0] == 0))
            x, (y,) = self._sites(design, sites), self._genes(design, genes)
        dimension = round(design.dimension / self.inflation[gene])
        found = forward_selection(x, y, dimension, CHANCE_ENTRIES / n_tests, n_given)
        sites = sites[n_given:].astype(np.intp)
        kept = found.t >= -special.ndtri(0.5 / n_tests)
        kept[found.chosen] = True
        strongest = np.argsort(-np.abs(x[n_given:] @ y), kind="stable")[:N_CIS_CANDIDATES]
        chosen = zip(sites[found.chosen].tolist(), found.equivalents, strict=True)
        return GeneEdges(
            gene,
            sites[kept],
            found.t[kept],
            found.df[kept],
            {site: sites[others] for site, others in chosen},
            sites[list({*strongest.tolist(), *found.chosen})],
            2 * np.count_nonzero(found.t < _MEDIAN_Z) / n_tests,
        )
