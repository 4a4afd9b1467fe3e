"""Single CpG → gene → status paths among correlated sites and bystanders."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from netewas.arguments import check_integer, check_number
from netewas.errors import InputError
from netewas.simulate import _tables
from netewas.simulate.simulation import Simulation

BLOCK_SIZE = 5
#: In bases, between the CpGs of a block, and between genes: 3 billion bases over 20,000 genes.
SITE_SPACING, GENE_SPACING = 100, 150_000
N_CHROMOSOMES = 22


def planted_paths(
    *,
    n_samples: int = 400,
    n_sites: int = 3000,
    n_genes: int = 300,
    n_paths: int = 10,
    n_bystanders: int = 10,
    correlation: float = 0.6,
    log_odds: float = 1.0,
    bystander_shift: float = 0.8,
    block_correlation: float = 0.36,
    cis_share: float | None = None,
    factor_loading: float = 0.0,
    cpg_gene_edges: bool = True,
    gene_status_edges: bool = True,
    seed: int = 0,
) -> Simulation:
    """Plant paths from one CpG through one gene to the status.

    Sites come in correlated blocks of five consecutive IDs, so every true site has
    four neighbours that are correlated with its gene without acting on it. Bystanders are sites
    and genes that differ between cases and controls and are otherwise unrelated.

    Parameters
    ----------
    n_samples, n_sites, n_genes : int
        Size of the study. The status is drawn from the model, so about half are cases.
    n_paths : int
        Each has its own gene and its own block of sites.
    n_bystanders : int
        Number of bystander sites, and of bystander genes.
    correlation : float
        Size of the correlation between a path's CpG and its gene. Its sign is random.
    log_odds : float
        What each path's gene adds to the log-odds per standard deviation.
    bystander_shift : float
        Difference of a bystander between the groups, in standard deviations, of random sign.
    block_correlation : float
        Between two sites of a block.
    cis_share : float, optional
        Adds an annotation with positions, in which this share of the paths have their CpG at their
        gene. The other paths' CpGs lie anywhere.
    factor_loading : float
        The standard deviation of every CpG's and gene's loading on one hidden factor, which is
        added once the status is drawn.
    cpg_gene_edges, gene_status_edges : bool
        False removes that edge from every path. The bystanders stay, and the truth is empty.
    seed : int

    Returns
    -------
    Simulation
        With methylation and expression. Each row of ``truth`` is a path.
    """
    n_special = check_integer("n_paths", n_paths, 0)
    n_special += check_integer("n_bystanders", n_bystanders, 0)
    check_integer("n_genes", n_genes, 1)
    check_integer("n_sites", n_sites, BLOCK_SIZE)
    if n_genes < n_special or n_sites < BLOCK_SIZE * n_special:
        raise InputError(
            f"Each path and each bystander needs a gene and {BLOCK_SIZE} sites of its own: "
            f"{n_special} of them do not fit in {n_genes} genes and {n_sites} sites."
        )
    check_number("correlation", correlation, 0, 1, above=True)
    check_number("log_odds", log_odds, 0, _tables.LARGEST_EFFECT)
    check_number("bystander_shift", bystander_shift, 0, _tables.LARGEST_EFFECT)
    check_number("block_correlation", block_correlation, 0, 1)
    check_number("cis_share", cis_share or 0, 0, 1)
    check_number("factor_loading", factor_loading, 0, _tables.LARGEST_EFFECT)
    _tables.check_size(n_samples, n_sites + n_genes)
    rng = _tables.generator(seed)
    methylation = _sites_in_blocks(n_sites, n_samples, block_correlation, rng)
    expression = rng.standard_normal((n_genes, n_samples), dtype=np.float32)
    blocks = rng.choice(n_sites // BLOCK_SIZE, n_special, replace=False)
    sites = BLOCK_SIZE * blocks + rng.integers(BLOCK_SIZE, size=n_special)
    path_sites, bystander_sites = np.split(sites, [n_paths])
    path_genes, bystander_genes = np.split(rng.choice(n_genes, n_special, replace=False), [n_paths])

    slopes = correlation * rng.choice([-1, 1], (n_paths, 1))
    if cpg_gene_edges:
        expression[path_genes] *= np.sqrt(1 - correlation**2)
        expression[path_genes] += slopes * methylation[path_sites]
    gene_effect = log_odds if gene_status_edges else 0
    status = rng.random(n_samples) < expit(gene_effect * expression[path_genes].sum(axis=0))
    for values, rows in ((methylation, bystander_sites), (expression, bystander_genes)):
        values[rows] += np.outer(bystander_shift * rng.choice([-1, 1], n_bystanders), status)
    if factor_loading:
        factor = factor_loading * rng.standard_normal(n_samples, dtype=np.float32)
        for values in (methylation, expression):
            values += np.outer(rng.standard_normal(len(values), dtype=np.float32), factor)

    cpgs, genes = _tables.cpg_ids(n_sites), _tables.numbered("G", n_genes)
    annotation = None
    if cis_share is not None:
        n_cis = round(cis_share * n_paths)
        annotation = _annotation(cpgs, genes, path_sites[:n_cis], path_genes[:n_cis], rng)
    paths = []
    if cpg_gene_edges and gene_effect:
        paths = sorted(zip(cpgs[path_sites], genes[path_genes], strict=True))
    return Simulation(
        methylation=_tables.assay_table(methylation, cpgs, "cpg"),
        expression=_tables.assay_table(expression, genes, "gene"),
        samples=_tables.sample_table(status),
        annotation=annotation,
        truth=pd.DataFrame(paths, columns=["cpg", "gene"]),
        true_genes=tuple(sorted(gene for _, gene in paths)),
        true_sites=tuple(cpg for cpg, _ in paths),
        true_paths=tuple(paths),
    )


def _annotation(
    cpgs: NDArray, genes: NDArray, cis_sites: NDArray, cis_genes: NDArray, rng: np.random.Generator
) -> pd.DataFrame:
    """Genes at even distances, each with a run of blocks. A cis gene takes its CpG's place."""
    sites = np.arange(len(cpgs))
    place = sites // BLOCK_SIZE * len(genes) // (sites[-1] // BLOCK_SIZE + 1)
    gene_at = np.full(len(genes), -1)
    for site, gene in zip(cis_sites, cis_genes, strict=True):
        free = np.flatnonzero(gene_at < 0)
        gene_at[free[np.abs(free - place[site]).argmin()]] = gene
    gene_at[gene_at < 0] = rng.permutation(np.setdiff1d(np.arange(len(genes)), cis_genes))
    pos = GENE_SPACING * (place + 1) + SITE_SPACING * (sites - np.searchsorted(place, place))
    chromosomes = np.char.add("chr", (1 + place * N_CHROMOSOMES // len(genes)).astype(str))
    return _tables.annotation_table(cpgs, genes[gene_at[place]], chr=chromosomes, pos=pos)


def _sites_in_blocks(
    n_sites: int, n_samples: int, correlation: float, rng: np.random.Generator
) -> NDArray:
    values = rng.standard_normal((n_sites, n_samples), dtype=np.float32)
    values *= (1 - correlation) ** 0.5
    shared = rng.standard_normal((len(values[::BLOCK_SIZE]), n_samples), dtype=np.float32)
    shared *= correlation**0.5
    for offset in range(BLOCK_SIZE):
        members = values[offset::BLOCK_SIZE]
        members += shared[: len(members)]
    return values
