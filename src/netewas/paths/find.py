"""`find_paths`: from a study to its CpG → gene → status paths."""

from typing import Any

from netewas.audit import Audit
from netewas.errors import InputError
from netewas.model.resampling.selections import Convergence
from netewas.model.resampling.splits import half_samples
from netewas.model.solvers.inputs import Graph
from netewas.paths import cross_validation, record, tables
from netewas.paths.candidates import Candidates
from netewas.paths.cis import CisPairs
from netewas.paths.edge_tests import EdgeTester
from netewas.paths.gene_edges import gene_evidence
from netewas.paths.options import Options
from netewas.paths.pairs import AssayPair, expression_factors
from netewas.paths.result import PathFindings
from netewas.paths.search import Search, in_parallel, permute
from netewas.paths.significance import CIS_SHARES, TRANS_SHARES, PathTests
from netewas.paths.site_ranking import spread_evidence
from netewas.results.run import RunRecord
from netewas.runtime.parallel import single_threaded_blas
from netewas.sites.adjustment import FactorAdjustment
from netewas.sites.testing import AssayTests
from netewas.study.network import Network, read_network
from netewas.study.study import Study, check_study

#: A half-sample must leave this many degrees of freedom for a correlation.
LEAST_DF = 2


@single_threaded_blas()
def find_paths(
    study: Study,
    network: Any = None,
    *,
    method: str = "adaptive",
    window: int = 250_000,
    threshold: float | None = None,
    top: int = 2000,
    n_subsamples: int = 100,
    n_permutations: int = 0,
    screen: int | None = None,
    genes_per_fit: int | None = None,
    sites_per_gene: int | None = None,
    max_leading: int = 1000,
    n_factors: int | None = None,
    l1_share: float | None = None,
    u: float | None = None,
    v: float | None = None,
    fdr: float = 0.1,
    seed: int = 0,
    n_jobs: int | None = None,
) -> PathFindings:
    """Find the CpGs that go with a gene's expression, where that gene goes with the trait.

    A path is cis if its CpG lies in or near its gene, and else trans. Each kind has its own
    q-values, from tests of both edges. Each edge is also scored by the share of half-samples in
    which a sparse regression selects it. Paths are associations, and do not show a cause.

    Parameters
    ----------
    study : Study
        With expression, and two classes, a number or survival as its trait.
    network : DataFrame, networkx.Graph, path, Network, or a list of these, optional
        Linked genes then support each other in gene → status.
    method : {"adaptive", "published"}
        "adaptive" models CpG → gene within status, for the genes that lead in gene → status, at
        penalties that select a set number. "published" is NAMDD: all genes, pooled samples and
        cross-validated penalties; it ranks by score, and is for two classes only.
    window : int
        A CpG within this many bases of a gene is cis. The gene's place comes from the study's
        ``gene_positions``, or else from its annotated CpGs.
    threshold : float
        Above 0.5 and at most 1. A path is ``stable`` if both edge scores reach it; 0.6 by default.
    top : int
        The number of paths to list. "adaptive" lists all that pass ``fdr``, even if they are more.
    n_subsamples : int
        0 skips the edge scores of "adaptive", and leaves its tests.
    n_permutations : int
        Adds ``permutation_p_value``. Each permutation costs up to two runs.
    screen : int, optional
        The CpGs that each gene keeps in a half-sample before the joint fit. By default 50, except
        that "published" keeps all if there are at most a million pairs of a CpG and a gene.
    genes_per_fit : int, optional
        The genes that "adaptive" selects in a half-sample. By default, the number that differ at
        q ≤ 0.1 and a few more, up to 500.
    sites_per_gene : int
        The most CpGs that "adaptive" selects in a half-sample, as a mean over genes; 5 by default.
    max_leading : int
        The most genes whose trans paths are sought. Cis paths have no such limit.
    n_factors : int, optional
        The hidden factors of each assay to adjust for; automatic by default. 0 also turns off the
        genomic control of CpG → gene. Fewer than 200 genes give no factors of expression.
    l1_share : float, optional
        ``alpha`` of `logistic_path` in gene → status. By default 0.1, at which strong genes do not
        displace all others, and 1 for "published" without a network.
    u, v : float
        The exponents of the shrinkage; see `sparse_group_fit`. Both are 0.5 by default.
    fdr : float
        The false discovery rate at which paths pass.
    seed : int
    n_jobs : int or None
        None means all cores, or the size of the active joblib backend. It never changes the result.

    Returns
    -------
    PathFindings
        With the tables ``paths``, ``sites`` and ``genes``.

    References
    ----------
    Yuan and Huang (2019). ``docs/method-paths.md`` gives the mathematics.

    Examples
    --------
    >>> from netewas import simulate
    >>> planted = simulate.planted_paths(n_sites=200, n_genes=30, n_paths=1)
    >>> best = find_paths(planted.study, n_subsamples=20).paths.iloc[0]
    >>> (best.cpg, best.gene) in planted.true_paths
    True
    """
    check_study(study)
    options = Options.checked(
        study,
        network,
        method=method,
        window=window,
        threshold=threshold,
        top=top,
        n_subsamples=n_subsamples,
        n_permutations=n_permutations,
        screen=screen,
        genes_per_fit=genes_per_fit,
        sites_per_gene=sites_per_gene,
        max_leading=max_leading,
        n_factors=n_factors,
        l1_share=l1_share,
        u=u,
        v=v,
        fdr=fdr,
        seed=seed,
    )
    return _find(
        study,
        None if network is None else read_network(network, organism=study.organism),
        options,
        n_jobs,
    )


def _find(
    study: Study, network: Network | None, options: Options, n_jobs: int | None
) -> PathFindings:
    methylation, expression = study.methylation, study.expression
    assert expression is not None
    audit, graph = study.audit + Audit(), Graph.empty(len(expression.ids))
    if network is not None:
        adjacency, network_audit = network.align(expression.ids)
        audit, graph = audit + network_audit, Graph.from_adjacency(adjacency)
    halves = half_samples(study.design, options.n_subsamples, options.seed)
    n_requested = (options.n_factors or 0) + (
        expression_factors(expression, options.n_factors) or 0
    )
    _require_df(
        min(map(len, halves), default=study.n_samples), study.covariates.shape[1] + n_requested
    )

    evidence = gene_evidence(study, graph, options, n_jobs)
    assays = AssayPair.of(methylation, expression, study.design, options.n_factors)
    tester = EdgeTester.of(assays, CisPairs.of(study, options.window, audit), options, n_jobs)
    cis = PathTests.of(tester.test_cis(), evidence, assays, CIS_SHARES)

    search, convergence = Search.of(tester, evidence, cis, graph, halves, options), Convergence()
    if not options.adaptive:
        search, convergence = cross_validation.tune(search, n_jobs)
    genes = search.score_genes(evidence.rank_key, evidence.q, in_parallel(n_jobs))
    sites = search.score_sites(genes, in_parallel(n_jobs))
    convergence += genes.fits.convergence + sites.fits.convergence
    trans = PathTests.of(tester.test_trans(genes.tested, cis.edges), evidence, assays, TRANS_SHARES)

    paths = Candidates.of(genes, sites, [cis, trans], tester.cis, assays, options)
    listed = paths.listed(options)
    of_sites = FactorAdjustment.of(study, methylation, options.n_factors).design
    table = tables.path_table(listed, assays, tester.cis, study.annotation is not None, options)
    table = table.assign(
        **tables.mediation_columns(
            listed, assays, AssayTests.of(methylation, of_sites, n_jobs), evidence.tests
        ),
        equivalent_cpgs=tables.equivalent_cpgs(listed, [cis.edges, trans.edges], methylation.ids),
    )
    if options.n_permutations:
        null = permute(search, genes, sites, n_jobs)
        table["permutation_p_value"] = null.p_values(listed.counts)
        convergence += null.convergence
    z = evidence.tests.associations.z if options.adaptive else None
    spread = spread_evidence(methylation.values, tester.scores, assays.adjusted, genes, z)

    record.note_omissions(options, paths, listed, genes, evidence, audit)
    convergence.warn(audit)
    settings = record.settings(search, genes, sites, assays, network)
    findings = record.findings(options, paths, listed, genes, sites, evidence, tester.cis)
    return PathFindings(
        paths=table,
        sites=tables.site_table(paths, methylation, spread, options),
        genes=tables.gene_table(paths, evidence, genes, options),
        record=RunRecord.from_run(study, audit, settings, convergence, findings),
        study=study,
        factor_scores=evidence.adjustment.factors.scores,
    )


def _require_df(half_size: int, n_columns: int) -> None:
    if n_columns and half_size - n_columns - 2 < LEAST_DF:
        raise InputError(
            f"A half-sample has {half_size} samples, too few to correlate CpGs with genes after "
            f"the status and {n_columns} column(s) of covariates and factors. Adjust for fewer."
        )
