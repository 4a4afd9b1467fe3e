"""`rank_genes`: from a study and a network to ranked pathways, genes and CpGs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from netewas.arguments import check_fdr, check_seed, refuse_unused
from netewas.audit import Audit
from netewas.errors import InputError
from netewas.genes import adaptive, directions, options, published, tables
from netewas.genes.gene_scores import read_gene_scores
from netewas.genes.layout import GeneLayout
from netewas.genes.pathways import pathway_table
from netewas.genes.result import GeneFindings, GeneRanking, GeneSettings
from netewas.genes.selection import Grid
from netewas.genes.testing import GeneTests
from netewas.io import read_pathways
from netewas.model.outcome import regression_name
from netewas.model.p_values import inflation, n_called
from netewas.model.resampling.selections import Convergence
from netewas.model.resampling.splits import half_samples
from netewas.model.solvers.inputs import Graph
from netewas.results.run import RunRecord
from netewas.runtime.parallel import single_threaded_blas
from netewas.sites.genotypes import genotype_like
from netewas.sites.regions import region_table
from netewas.sites.tables import listed_sites
from netewas.study.network import Network, read_network
from netewas.study.study import Study, check_study


@single_threaded_blas()
def rank_genes(
    study: Study,
    network: Any = None,
    *,
    method: str = "adaptive",
    test: str = "mean",
    reducer: str = "npc",
    pathways: Any = None,
    gene_scores: Any = None,
    linked_only: bool = False,
    n_subsamples: int = 100,
    seed: int = 0,
    n_jobs: int | None = None,
    regions: str | Iterable[str] | None = None,
    alphas: Sequence[float] | None = None,
    threshold: float | None = None,
    n_factors: int | None = None,
    fdr: float = 0.1,
    min_delta: float = 0,
) -> GeneRanking:
    """Rank the genes, CpGs, regions and pathways whose methylation goes with the study's trait.

    Parameters
    ----------
    study : Study
        With an annotation.
    network : DataFrame, networkx.Graph, path, Network, or a list of these, optional
        Undirected links between genes. `read_network` has the options, such as edge weights.
    method : {"adaptive", "published"}
        "adaptive" ranks by each gene's own evidence and a prior learned from the network.
        "published" ranks by selection probability, as Kim and Sun (2019) do.
    test : {"mean", "variability"}
        Whether the mean or the spread of methylation is tested.
    reducer : {"npc", "pc", "zpc", "spc", "pls"}
        The gene feature in the penalized fits: the first principal component at unit variance,
        unscaled ("published" only), or of standardized CpGs; the supervised one; or partial least
        squares.
    pathways : path, DataFrame or mapping, optional
        Gene sets to test, such as a GMT file.
    gene_scores : path, DataFrame, Series or mapping, optional
        A number for each gene from an earlier study, such as its p-value. It moves the ranks of
        "adaptive" if held-out samples show that it helps.
    linked_only : bool
        Leave out the genes that have no edge.
    n_subsamples : int
        Half-samples, drawn as complementary pairs. 0 skips the selection probabilities.
    seed : int
        One seed gives one result, for any ``n_jobs`` and any order of rows and columns.
    n_jobs : int or None
        None means all cores, or the size of the active joblib backend.
    regions : str or iterable of str, optional
        Use only the CpGs in these regions, such as "promoter" or ``["TSS200", "Body"]``.
    alphas : sequence of float, optional
        The L1 penalty's shares: 0.01 for "adaptive"; 0.01 and 0.05 for "published".
    threshold : float above 0.5
        The selection probability from which a gene is called stable; 0.8 by default.
    n_factors : int, optional
        Hidden factors, such as batches and cell composition, to adjust for. By default those that
        are found, unless they are the disease itself, as in tumours. 0 adjusts for none.
    fdr : float
        The false discovery rate at which the summary and the report count findings.
    min_delta : float
        Test against effects of up to this size on the input's scale, as limma's ``treat`` does.

    Returns
    -------
    GeneRanking

    Examples
    --------
    >>> from netewas import simulate
    >>> demo = simulate.demo()
    >>> ranking = rank_genes(demo.study, demo.network, n_subsamples=10)
    >>> bool(ranking.genes["gene"].head(10).isin(demo.true_genes).all())
    True
    """
    check_study(study)
    trait, is_adaptive = study.trait, method == "adaptive"
    options.check_method(trait, method, reducer, test)
    resampling = options.check_resampling(trait, method, reducer, n_subsamples, alphas, threshold)
    min_delta = options.check_min_delta(trait, test, min_delta)
    regions = options.check_regions(regions)
    seed, fdr = check_seed(seed), check_fdr(fdr)
    network = None if network is None else read_network(network, organism=study.organism)
    layout, graph, audit = _join(study, network, regions, linked_only)
    if not is_adaptive:
        refuse_unused("in the published method", gene_scores=gene_scores)
    earlier = None if gene_scores is None else read_gene_scores(gene_scores, layout.genes, audit)
    sets = None
    if pathways is not None:
        sets, pathway_audit = read_pathways(pathways).align(layout.genes)
        audit += pathway_audit

    tests = GeneTests.of(
        study,
        layout,
        test=test,
        n_factors=n_factors,
        min_delta=min_delta,
        standardize=reducer == "zpc",
        n_jobs=n_jobs,
    )
    data, other, adjustment = tests.chosen, tests.other, tests.adjustment
    grid, halves, loci = None, [], data.loci
    if resampling:
        size = (adaptive if is_adaptive else published).largest_size(len(layout.genes))
        grid = Grid.up_to(size, resampling.alphas, len(layout.genes))
        halves = half_samples(study.design, resampling.n_subsamples, seed)
    prior = stability = None
    weights = np.ones(len(loci.leaders))
    if is_adaptive:
        prior = adaptive.learn_prior(data, graph, earlier, seed)
        score = prior.scores(data.evidence, loci.of_gene)
        order, weights = np.lexsort((data.evidence.log_p(), -score)), prior.weights
        if grid:
            stability = adaptive.stability(data, graph, prior, reducer, halves, grid, n_jobs)
    else:
        assert grid is not None
        # The paper adjusts for no hidden factors, so its fits get those that were asked for only.
        design = (study.design if n_factors is None else adjustment.design).ordinary
        stability = published.stability(data, design, graph, reducer, halves, grid, n_jobs)
        score = stability.frequencies.mean(axis=(0, 1))
        order = np.lexsort((data.evidence.log_p(), -score, -stability.probability))

    q = loci.q_values(data.p_values, weights)
    other_q = other.loci.q_values(other.p_values) if other else None
    genotypes = genotype_like(study.methylation, trait, n_jobs)
    columns = {
        "p_value": data.p_values,
        "q_value": q,
        "selection_probability": stability.probability if stability else np.nan,
        "degree": graph.degree.astype(np.int64),
        "locus": layout.genes[loci.leaders[loci.of_gene]],
        **adjustment.q_value_columns(q, other_q),
        "genotype_like": genotypes[data.top_sites],
        "score": score,
        "evidence": np.where(data.evidence.single | (layout.sizes == 1), "one CpG", "whole gene"),
        **directions.gene_columns(data),
        "network_weight": weights[loci.of_gene],
        "rank_without_network": tables.ranks_of(data.own_order()),
    }
    if tests.unadjusted is not data:
        columns["rank_without_covariates"] = tables.ranks_of(tests.unadjusted.own_order())
    genes = tables.gene_table(data.sites, layout, order, **columns)
    listed = listed_sites(study, layout.pairs, whole=not regions)
    sites = tests.site_table(study, listed, genotypes)
    distinct = np.flatnonzero(np.bincount(listed))
    dmrs = region_table(study, data.sites, distinct, layout.pairs)
    tested = None
    if sets is not None:
        ranks = tables.ranks_of(order)
        tested = pathway_table(data, sets, graph.degree, ranks, audit, seed, n_jobs)

    # The bounds assume that no null gene is favoured. A prior that helps favours the true genes'
    # neighbours, and as published three of the reducers favour large genes.
    exchangeable = prior.log_odds is None if prior else reducer in ("npc", "zpc")
    if not is_adaptive and not exchangeable and np.ptp(layout.sizes):
        audit.warn(
            f"As published, the reducer {reducer} favours genes with many CpGs. Use npc, or the "
            "adaptive method."
        )
    unweighted = n_called(loci.q_values(data.p_values), fdr)
    called_sites = sites[sites["q_value"] <= fdr].drop_duplicates("cpg")
    findings = GeneFindings(
        n_genes_called=n_called(q, fdr),
        n_loci_called=n_called(q[loci.leaders], fdr),
        n_sites_called=len(called_sites),
        n_genotype_like_called=called_sites["genotype_like"].sum(),
        n_regions_called=None if dmrs is None else n_called(dmrs["q_value"], fdr),
        n_pathways_called=None if tested is None else n_called(tested["q_value"], fdr),
        inflation=inflation(data.sites.associations.z[distinct]),
        inflation_without_factors=inflation(tests.without_factors.sites.associations.z[distinct]),
        factors=adjustment.findings(
            n_called(q, fdr), None if other_q is None else n_called(other_q, fdr)
        ),
        network=prior.network_findings(unweighted) if prior else None,
        sources=prior.held_out.sources if prior else [],
        stability=stability.findings(resampling.threshold, exchangeable=exchangeable)
        if stability and resampling
        else None,
    )
    convergence = stability.convergence if stability else Convergence()
    convergence.warn(audit)
    settings = GeneSettings(
        method=method,
        fdr=fdr,
        reducer=reducer,
        model=regression_name(study.design),
        alphas=resampling.alphas if resampling else [],
        largest_size=grid.sizes[-1] if grid else None,
        broad_share=data.evidence.broad_share,
        n_subsamples=len(halves),
        threshold=resampling.threshold if resampling else None,
        seed=seed,
        linked_only=bool(linked_only),
        regions=regions,
        n_factors=adjustment.n_applied,
        test=test,
        min_delta=min_delta,
        network=network is not None,
        network_options=network.options if network else None,
    )
    return GeneRanking(
        genes=genes,
        sites=sites,
        dmrs=dmrs,
        pathways=tested,
        edges=tables.edge_table(layout.genes, graph.to_sparse(), order),
        stability=stability.table(layout.genes, order) if stability else None,
        record=RunRecord.from_run(study, audit, settings, convergence, findings),
        study=study,
        factor_scores=adjustment.factors.scores,
    )


def _join(
    study: Study, network: Network | None, regions: Iterable[str] | None, linked_only: bool
) -> tuple[GeneLayout, Graph, Audit]:
    layout = GeneLayout.of(study, regions)
    audit, n_in_regions = study.audit + Audit(), len(layout.genes)
    if network is None:
        if linked_only:
            raise InputError("linked_only needs a network.")
        graph = Graph.empty(n_in_regions)
    else:
        adjacency, network_audit = network.align(layout.genes)
        audit += network_audit
        if linked_only:
            linked = np.diff(adjacency.indptr) > 0
            layout, adjacency = layout.restricted_to(linked), adjacency[linked][:, linked]
        graph = Graph.from_adjacency(adjacency.sorted_indices())
    n_annotated = len(GeneLayout.of(study).genes) if regions else n_in_regions
    dropped = {
        "without a CpG in the regions": n_annotated - n_in_regions,
        "without an edge": n_in_regions - len(layout.genes),
    }
    audit.count("ranked genes", n_annotated, dropped)
    return layout, graph, audit
