"""The settings, counts, bounds and notes that a search for paths leaves in its result."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from netewas.audit import Audit
from netewas.model.outcome import regression_name
from netewas.model.p_values import n_called
from netewas.model.resampling.bounds import meinshausen_buehlmann
from netewas.paths.candidates import Candidates
from netewas.paths.cis import CisPairs
from netewas.paths.gene_edges import GeneEvidence
from netewas.paths.options import Options
from netewas.paths.pairs import AssayPair
from netewas.paths.result import CisCounts, PathCounts, PathSettings, Penalties
from netewas.paths.search import GeneScores, Search, SiteScores
from netewas.paths.site_edges import ROW_SHARE
from netewas.study.network import Network


def settings(
    search: Search, genes: GeneScores, sites: SiteScores, assays: AssayPair, network: Network | None
) -> PathSettings:
    """What the run really used."""
    options, model, alpha = search.options, search.site_model, sites.fits.median_penalty
    row_share = ROW_SHARE if options.adaptive else model.beta / model.alpha
    chosen_by = "target size" if options.adaptive else "cross-validation"
    used: dict[str, Any] = asdict(options) | {
        "screen": options.screen if options.screen < len(model.methylation) else None,
        "genes_per_fit": genes.target_size,
        "sites_per_gene": options.sites_per_gene if options.adaptive else None,
        "n_factors": assays.factors[0].shape[1],
        "n_expression_factors": assays.factors[1].shape[1],
        "genomic_control": options.n_factors != 0,
    }
    return PathSettings(
        **used,
        model=regression_name(search.gene_model.design),
        within_status=options.adaptive,
        network=network is not None,
        network_options=network.options if network else None,
        penalties=Penalties(
            chosen_by, genes.fits.median_penalty, alpha, alpha and alpha * row_share
        ),
    )


def findings(
    options: Options,
    paths: Candidates,
    listed: Candidates,
    genes: GeneScores,
    sites: SiteScores,
    evidence: GeneEvidence,
    cis: CisPairs,
) -> PathCounts:
    """The counts, and the paper's Eq. 13 from the numbers that the fits really selected."""
    (n_genes, n_sites), threshold, n_modelled = cis.pairs.shape, options.threshold, sites.n_modelled
    genes_per_fit = options.shares(genes.counts).sum()
    sites_per_fit = options.shares(np.bincount(sites.genes, sites.counts, 1))
    # Each gene's bound is quadratic in its number, so the root mean square gives the mean bound.
    typical = math.sqrt(np.square(sites_per_fit).sum() / n_modelled)
    prior = evidence.prior
    return PathCounts(
        n_paths=len(listed.q),
        n_stable=listed.stable(options).sum(),
        n_significant=n_called(paths.q, options.fdr),
        cis=CisCounts(
            n_significant=n_called(paths.q[paths.cis], options.fdr),
            n_pairs=cis.sizes.sum(),
            n_genes_apart=int(np.sum(cis.sizes == 0)),
            has_positions=cis.has_positions,
        ),
        factors=evidence.adjustment.findings(
            n_called(evidence.q, options.fdr),
            None if evidence.other_q is None else n_called(evidence.other_q, options.fdr),
        ),
        network=prior.network_findings(n_called(evidence.tests.associations.q_value, options.fdr))
        if prior
        else None,
        sources=prior.held_out.sources if prior else [],
        n_genes_called=n_called(evidence.q, options.fdr),
        fdr=options.fdr,
        n_leading_genes=len(genes.leading),
        n_stable_genes=int(np.sum(options.shares(genes.counts) >= threshold)),
        mean_genes_selected=genes_per_fit,
        mean_sites_selected=sites_per_fit.sum() / n_modelled,
        false_genes_bound=meinshausen_buehlmann(n_genes, genes_per_fit, threshold),
        false_sites_per_gene_bound=meinshausen_buehlmann(n_sites, typical, threshold),
    )


def note_omissions(
    options: Options,
    paths: Candidates,
    listed: Candidates,
    genes: GeneScores,
    evidence: GeneEvidence,
    audit: Audit,
) -> None:
    """Say what a larger ``top`` or ``max_leading`` would add, and if no path is stable."""
    n_stable = np.count_nonzero(paths.stable(options))
    if options.n_subsamples and not n_stable:
        audit.note(
            f"No path is stable: none has both edge scores at {options.threshold:g} or more."
        )
    n_significant = n_called(paths.q, options.fdr) - n_called(listed.q, options.fdr)
    unlisted = {
        "stable paths": n_stable - listed.stable(options).sum(),
        f"paths with q ≤ {options.fdr:g}": n_significant,
    }
    for what, number in unlisted.items():
        if number:
            audit.note(f"{number:,} more {what} rank too low to be listed. Raise top to see them.")
    if untested := n_called(np.delete(evidence.q, genes.tested), options.fdr):
        audit.note(
            f"Trans paths were sought through the {len(genes.leading):,} leading genes. "
            f"{untested:,} more genes go with the trait; raise max_leading to include them."
        )
