"""q-values of paths: the joint significance of both edges, within one family."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from netewas.arrays import Bools, Doubles, Indices
from netewas.model.p_values import benjamini_hochberg
from netewas.paths.assays import JointAssays
from netewas.paths.edge_tests import EdgeTests
from netewas.paths.gene_edges import GeneEvidence, GeneTests
from netewas.sites.adjustment import WithAndWithout

#: Genes above this q-value take no share of the level from those that could end a path.
ELIGIBLE_Q = 0.25
#: A path below this q-value is listed.
LISTED_Q = 0.5
#: A trans edge is tested at about five standard errors. There p-values are least exact, and using
#: only this share of its level costs 0.13 standard errors.
TRANS_SHARE = 0.5


class PathTests(NamedTuple):
    """Some paths, under one design of gene → trait."""

    #: The logarithm of the number of false paths that chance would make as convincing.
    log_expected: Doubles
    q: Doubles
    #: Of the path's gene.
    z: Doubles


@dataclass(frozen=True)
class PathFamily:
    """The cis or the trans paths: one for each kept test of ``edges``."""

    edges: EdgeTests
    #: For every gene: the CpGs of this family that it has, whether it was tested or not.
    sizes: Indices
    #: Of the level that gene → trait leaves, which CpG → gene uses.
    share: float
    made_by_trait: Bools
    #: Of the slope that the indirect effect has.
    slope_p: Doubles

    @classmethod
    def from_edges(
        cls, edges: EdgeTests, sizes: Indices, assays: JointAssays, share: float = 1
    ) -> Self:
        slopes = assays.regress(edges.sites, edges.genes, assays.of_slope)
        made_by_trait = assays.made_by_trait(edges.sites, edges.genes)
        return cls(edges, sizes, share, made_by_trait, slopes.p_value)

    def test(self, genes: GeneTests) -> PathTests:
        """Each edge is corrected for the null tests among those whose other edge is promising.

        Under the null hypothesis the two edges' tests are independent, so one may select for the
        other.
        """
        edges, n_genes, own = self.edges, len(self.sizes), self.edges.genes
        tested, null_shares = np.zeros(n_genes, bool), np.zeros(n_genes)
        tested[edges.tested], null_shares[edges.tested] = True, edges.null_shares
        n_chosen = np.bincount(own[edges.chosen], minlength=n_genes)

        # A gene that is unrelated to the trait makes every one of its paths false.
        in_family, unrelated = self.sizes > 0, 2.0 * (genes.log_p > np.log(0.5))
        follows = in_family & ((n_chosen > 0) | ~tested)
        n_unrelated = _n_null(unrelated, follows, in_family, genes.weights) / genes.weights
        through_gene = genes.log_p[own] + np.log(n_unrelated[own] * n_chosen[own].clip(1))
        eligible = genes.q <= ELIGIBLE_Q
        n_unlinked = _n_null(null_shares, tested & eligible, tested, np.ones(n_genes))
        through_site = edges.log_p + np.log(n_unlinked[own] * self.sizes[own])

        # A call's gene has p ≤ q / 2 anyway, so null genes that are few cannot use half the level.
        n_promising = max(np.count_nonzero(eligible & (n_chosen > 0)), 1)
        of_genes = min((unrelated @ follows + 2) / n_promising, 0.5)
        log_expected = np.maximum(
            through_gene - np.log(of_genes), through_site - np.log(self.share * (1 - of_genes))
        )
        expected = np.exp(np.where(self.made_by_trait, np.inf, log_expected))
        q = benjamini_hochberg(expected / len(expected)) if len(expected) else expected
        # Where nearly all paths are true, the rate alone would admit one with a missing edge.
        unchosen = np.where(edges.chosen, 0, np.exp(edges.log_p) * self.sizes[own]).clip(0, 1)
        ineligible = np.where(eligible, 0, genes.q)[own]
        # At q ≤ 0.1, the 95% intervals of both edges then exclude 0, and so does their product's.
        weaker = np.minimum(2 * np.maximum(self.slope_p, genes.found.p_value[own]), 1)
        q = np.max([q, unchosen, ineligible, weaker], axis=0)
        return PathTests(log_expected, q, genes.found.z[own])

    def called_genes(self, genes: GeneEvidence, fdr: float) -> Indices:
        """With the hidden factors, or without."""
        return np.unique(self.edges.genes[least(genes.tests.map(lambda g: self.test(g).q)) <= fdr])

    def listed_genes(self, genes: GeneEvidence, fdr: float) -> Indices:
        """Those with a chosen CpG, or with a path that its q-value puts in the table."""
        chosen = self.edges.genes[self.edges.chosen]
        return np.union1d(chosen, self.called_genes(genes, max(fdr, LISTED_Q)))


def least(q: WithAndWithout[Doubles]) -> Doubles:
    return np.minimum(q.without_factors, 1 if q.with_factors is None else q.with_factors)


def _n_null(shares: Doubles, selected: Bools, every: Bools, weights: Doubles) -> Doubles:
    """For each gene, Storey's estimate of the null genes' weight in its set.

    That set is ``selected``, or else ``every``.
    """
    counts = (
        min(
            shares[genes] @ weights[genes] + 2 * weights[genes].max(initial=1), weights[genes].sum()
        )
        for genes in (selected, every)
    )
    return np.where(selected, *counts)
