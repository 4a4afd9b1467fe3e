"""A small study that looks like array data and has something for both analyses to find."""

import networkx as nx
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from netewas.simulate import _tables
from netewas.simulate.network_study import (
    adjacency_of,
    correlated_latents,
    cpgs_from_latents,
    gene_sizes,
)
from netewas.simulate.simulation import Simulation

# These define the study, which is small enough for a demonstration and has clear findings.
N_SAMPLES = 200
N_MODULES = 30
MODULE_SIZE = 20
N_PLANTED_MODULES = 2
PLANTED_PER_MODULE = 15
N_PATHS = 6
EFFECT_RANGE = (0.45, 0.9)
PATH_CORRELATION = 0.65
EXPRESSION_SHIFT = 0.6
# Typical M value of each region: promoters are mostly unmethylated, gene bodies methylated.
REGION_LEVELS = {"TSS200": -3.0, "TSS1500": -1.5, "5'UTR": -1.5, "Body": 1.5, "3'UTR": 2.0}
REGION_SHARES = (0.15, 0.2, 0.1, 0.45, 0.1)


def demo(*, seed: int = 0) -> Simulation:
    """Simulate the study behind ``netewas demo``.

    It has 200 samples and 600 genes in 30 network modules, each of which is also a pathway.
    Methylation is on the beta scale and depends on age and batch. Thirty genes in two modules
    differ between cases and controls. In six of them, a promoter CpG lowers the gene's
    expression, which differs between the groups too.

    Parameters
    ----------
    seed : int

    Returns
    -------
    Simulation
        With every table, pathways, and the covariates ``age`` and ``batch``. ``truth`` lists
        the planted genes, and ``true_paths`` the paths.
    """
    rng = _tables.generator(seed)
    status = _tables.balanced_status(N_SAMPLES, rng)
    n_genes = N_MODULES * MODULE_SIZE
    modules = np.arange(n_genes).reshape(N_MODULES, MODULE_SIZE)
    graph = nx.planted_partition_graph(N_MODULES, MODULE_SIZE, 0.35, 0.002, seed=rng)
    edges = np.array(graph.edges)

    planted = modules[:N_PLANTED_MODULES, :PLANTED_PER_MODULE].ravel()
    shift = np.zeros(n_genes)
    shift[planted] = rng.choice([-1, 1], len(planted)) * rng.uniform(*EFFECT_RANGE, len(planted))
    latent = correlated_latents(adjacency_of(edges, n_genes), N_SAMPLES, rng)
    gene_of = np.repeat(np.arange(n_genes), gene_sizes(n_genes, 6, rng))
    methylation = cpgs_from_latents(latent + np.outer(shift, status), gene_of, rng)
    regions = rng.choice(list(REGION_LEVELS), len(gene_of), p=REGION_SHARES).astype(object)

    path_genes = rng.choice(planted, N_PATHS, replace=False)
    path_sites = np.searchsorted(gene_of, path_genes)
    regions[path_sites] = "TSS200"
    expression = rng.standard_normal((n_genes, N_SAMPLES))
    expression[path_genes] *= np.sqrt(1 - PATH_CORRELATION**2)
    expression[path_genes] -= PATH_CORRELATION * methylation[path_sites]
    expression[path_genes] -= np.outer(EXPRESSION_SHIFT * np.sign(shift[path_genes]), status)

    samples = _tables.sample_table(status)
    samples["age"] = np.rint(rng.normal(57 + 2 * status, 9)).astype(int)
    samples["batch"] = rng.choice(["A", "B", "C"], N_SAMPLES)
    levels = rng.normal([REGION_LEVELS[region] for region in regions], 0.8)
    m_values = levels[:, None] + 0.5 * (methylation + _nuisance(samples, len(gene_of), rng))
    log_counts = rng.normal(8, 1.5, (n_genes, 1)) + 0.7 * expression

    genes = rng.permutation(_tables.numbered("G", n_genes))
    cpgs = rng.permutation(_tables.cpg_ids(len(gene_of)))
    pathways = rng.permutation(_tables.numbered("Pathway_", N_MODULES))
    chromosome = rng.integers(1, 23, n_genes)[gene_of]
    position = rng.integers(10**6, 4 * 10**7, n_genes)[gene_of] + 150 * np.arange(len(gene_of))
    true_genes = sorted(genes[planted])
    return Simulation(
        methylation=_tables.assay_table(np.round(1 / (1 + 2.0**-m_values), 4), cpgs, "cpg"),
        expression=_tables.assay_table(np.round(log_counts, 3), genes, "gene"),
        samples=samples,
        annotation=_tables.annotation_table(
            cpgs,
            genes[gene_of],
            region=regions,
            chr=np.char.add("chr", chromosome.astype(str)),
            pos=position,
        ),
        network=_tables.edge_table(genes, edges),
        pathways={pathways[m]: tuple(sorted(genes[modules[m]])) for m in np.argsort(pathways)},
        covariates=("age", "batch"),
        truth=pd.DataFrame({"gene": true_genes}),
        true_genes=tuple(true_genes),
        true_sites=tuple(sorted(cpgs[np.isin(gene_of, planted)])),
        true_paths=tuple(sorted(zip(cpgs[path_sites], genes[path_genes], strict=True))),
    )


def _nuisance(samples: pd.DataFrame, n_sites: int, rng: np.random.Generator) -> NDArray:
    """Drift with age and an offset for each batch, sites by samples."""
    decades = (samples["age"] - samples["age"].mean()).to_numpy() / 10
    design = np.vstack([decades, pd.get_dummies(samples["batch"]).to_numpy(float).T])
    return rng.normal(0, 0.25, (n_sites, len(design))) @ design
