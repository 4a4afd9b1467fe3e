"""The two kinds of edge scores together, on the real data and on permuted data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from netewas.arrays import Doubles, Floats, Indices
from netewas.model.p_values import normal_log_p
from netewas.model.resampling.selections import Convergence, SelectionCounts
from netewas.model.resampling.splits import permutation
from netewas.model.solvers.inputs import Graph
from netewas.paths.edge_tests import EdgeTester
from netewas.paths.gene_edges import GeneEvidence, GeneModel, target_size
from netewas.paths.options import Options
from netewas.paths.significance import ELIGIBLE_Q, PathTests
from netewas.paths.site_edges import SiteModel
from netewas.runtime.parallel import run_tasks

#: A gene leads if this share of the half-samples selects it, or if its q-value is eligible.
LEADING_SCORE = 0.1
FEWEST_LEADING = 100

#: Maps a model's ``select`` over the half-samples: (function, model, halves, description).
Runner = Callable[[Callable[..., Any], Any, Sequence[Any], str], Iterator[Any]]


def in_parallel(n_jobs: int | None) -> Runner:
    return lambda function, shared, tasks, description: run_tasks(
        function, shared, tasks, n_jobs=n_jobs, description=description
    )


def _in_turn(function: Callable[..., Any], shared: Any, tasks: Sequence[Any], _: str) -> Iterator:
    return (function(shared, task) for task in tasks)


@dataclass(frozen=True)
class GeneScores:
    fits: SelectionCounts
    target_size: int | None
    #: For every gene: how many half-samples selected it.
    counts: Indices
    #: The genes that are screened against all CpGs in the fits, in rising order.
    leading: Indices
    #: The genes whose trans paths are tested: all, unless they are more than ``max_leading``.
    tested: Indices


@dataclass(frozen=True)
class SiteScores:
    fits: SelectionCounts
    #: For every CpG → gene edge that was ever selected.
    sites: Indices
    genes: Indices
    counts: Indices
    #: The genes in the fits.
    n_modelled: int


@dataclass(frozen=True)
class Search:
    """Everything that decides the edge scores."""

    gene_model: GeneModel
    site_model: SiteModel
    #: Every gene's `normal_scores`, which "adaptive" models.
    scores: Floats
    #: For each gene that has any, the cis CpGs that enter its fits.
    cis_candidates: dict[int, Indices]
    #: The genes of promising cis paths. They are modelled even if they do not lead.
    cis_genes: Indices
    halves: list[Indices]
    options: Options

    @classmethod
    def of(
        cls,
        tester: EdgeTester,
        evidence: GeneEvidence,
        cis: PathTests,
        graph: Graph,
        halves: list[Indices],
        options: Options,
    ) -> Self:
        assays, adjustment = tester.assays, evidence.adjustment
        x, y = assays.methylation.values, assays.expression.values
        # The paper's fits pool the classes, and know no hidden factors.
        of_genes = adjustment.design if options.adaptive else adjustment.unadjusted
        of_sites = assays.adjusted if options.adaptive else assays.pooled
        weights = evidence.prior.penalty_weights if evidence.prior else None
        return cls(
            GeneModel(y, of_genes, graph, options.l1_share, weights),
            SiteModel(x, y, of_sites, options.screen, options.u, options.v),
            tester.scores,
            {gene: part.candidates for gene, part in cis.edges.by_gene.items()},
            cis.called_genes(max(options.fdr, ELIGIBLE_Q)),
            halves,
            options,
        )

    def score_genes(self, rank_key: Doubles, q: Doubles, run: Runner) -> GeneScores:
        model = self.gene_model
        if self.options.adaptive:
            model = replace(model, size=self.options.genes_per_fit or target_size(q))
        fits = SelectionCounts.of(run(GeneModel.select, model, self.halves, "Gene → status"))
        counts = fits.dense(len(q))
        frequent = fits.shares(counts) >= LEADING_SCORE
        order = np.lexsort((rank_key, -counts * frequent))
        n_leading = max(np.count_nonzero(frequent | (q <= ELIGIBLE_Q)), FEWEST_LEADING)
        leading = np.sort(order[: min(n_leading, self.options.max_leading)])
        tested = np.arange(len(q)) if len(q) <= self.options.max_leading else leading
        return GeneScores(fits, model.size, counts, leading, tested)

    def score_sites(
        self, genes: GeneScores, run: Runner, order: Indices | None = None
    ) -> SiteScores:
        """``order`` permutes the genes' samples against the methylation."""
        model, modelled = self.site_model, np.arange(len(genes.counts))
        if self.options.adaptive:
            modelled = np.append(genes.leading, np.setdiff1d(self.cis_genes, genes.leading))
            model = self._adaptive_model(modelled, len(genes.leading))
        if order is not None:
            model = replace(model, genes=model.genes[:, order])
        fits = SelectionCounts.of(run(SiteModel.select, model, self.halves, "CpG → gene"))
        sites, columns = np.divmod(fits.candidates, len(modelled))
        return SiteScores(fits, sites, modelled[columns], fits.counts, len(modelled))

    def _adaptive_model(self, modelled: Indices, n_leading: int) -> SiteModel:
        none, per_gene = np.empty(0, np.intp), self.options.sites_per_gene
        cis = [self.cis_candidates.get(gene, none) for gene in modelled.tolist()]
        sizes = np.array([len(sites) for sites in cis])
        return replace(
            self.site_model,
            genes=self.scores[modelled],
            n_screened=n_leading,
            cis_edges=np.concatenate(cis) * len(modelled) + np.repeat(np.arange(len(cis)), sizes),
            size=per_gene * n_leading + int(np.minimum(sizes[n_leading:], per_gene).sum()),
        )


@dataclass(frozen=True)
class NullScores:
    """The highest path count of each permutation, without CpG → gene and without gene → status."""

    highest: Indices
    convergence: Convergence

    def p_values(self, counts: Indices) -> Doubles:
        """A path needs both of its edges, so it gets the larger of its two p-values."""
        n_permutations = len(self.highest)
        below = [np.searchsorted(null, counts) for null in np.sort(self.highest, axis=0).T]
        return (1 + n_permutations - np.minimum(*below)) / (1 + n_permutations)


def permute(search: Search, genes: GeneScores, sites: SiteScores, n_jobs: int | None) -> NullScores:
    """Repeat the search with one kind of edge broken at a time, at the same settings."""
    run = in_parallel(n_jobs)
    found = run(
        _one_permutation,
        (search, genes, sites),
        range(search.options.n_permutations),
        "Permutations",
    )
    highest, convergence = zip(*found, strict=True)
    return NullScores(np.array(highest), sum(convergence, Convergence()))


def _one_permutation(
    shared: tuple[Search, GeneScores, SiteScores], number: int
) -> tuple[list[int], Convergence]:
    search, genes, sites = shared
    rng = np.random.default_rng([search.options.seed, 3, number + 1])
    design = search.gene_model.design
    unlinked = search.score_sites(genes, _in_turn, permutation(design, rng))
    model = replace(search.gene_model, order=permutation(design, rng))
    tests, permuted = model.test(), replace(search, gene_model=model)
    unrelated = permuted.score_genes(normal_log_p(tests.z), tests.q_value, _in_turn)
    convergence = unlinked.fits.convergence + unrelated.fits.convergence
    if search.options.adaptive:
        sites = search.score_sites(unrelated, _in_turn)
        convergence += sites.fits.convergence
    return [_highest_count(genes, unlinked), _highest_count(unrelated, sites)], convergence


def _highest_count(genes: GeneScores, sites: SiteScores) -> int:
    return int((genes.counts[sites.genes] + sites.counts).max(initial=genes.counts.max()))
