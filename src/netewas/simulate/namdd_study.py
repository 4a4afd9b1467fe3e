"""The simulation of Yuan and Huang (2019), in which a neural network links CpGs to the status."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import expit

from netewas.arguments import check_integer
from netewas.errors import InputError
from netewas.simulate import _tables
from netewas.simulate.simulation import Simulation

# The accuracy and the probabilities are the paper's.
TARGET_ACCURACY = 0.95
# Chance of an edge between two features of which none, one or both are causal.
PRIOR_EDGE_PROBABILITY = np.array([0.13, 0.04, 0.4])
# Training that has not reached the accuracy after this many steps is refused.
MAX_STEPS = 50_000


def namdd(
    *,
    n_samples: int = 500,
    n_causal_sites: int = 150,
    n_causal_genes: int = 10,
    n_sites: int = 1000,
    n_genes: int = 100,
    seed: int = 0,
) -> Simulation:
    """Simulate CpGs that reach the status through genes, as Yuan and Huang (2019) do.

    All sites are standard normal and the status is a random balanced vector. A network with one
    tanh hidden layer is trained from the causal sites to the status until it is more than 95%
    right; its hidden values are the causal genes. The other genes are Gaussian with the same
    variance, and standard normal noise is added to every gene.

    Parameters
    ----------
    n_samples : int
        The paper uses 200, 500, 800 and 1100.
    n_causal_sites, n_causal_genes : int
        The paper uses 150 with 10, and 300 with 30.
    n_sites, n_genes : int
        Totals, the causal ones included.
    seed : int

    Returns
    -------
    Simulation
        With methylation and expression. ``truth`` lists the causal sites.
    """
    check_integer("n_causal_sites", n_causal_sites, 1, check_integer("n_sites", n_sites, 1))
    check_integer("n_causal_genes", n_causal_genes, 1, check_integer("n_genes", n_genes, 1))
    _tables.check_size(n_samples, n_sites + n_genes)
    rng = _tables.generator(seed)
    status = _tables.balanced_status(n_samples, rng)
    methylation = rng.standard_normal((n_sites, n_samples))
    hidden = train_hidden_layer(methylation[:n_causal_sites], status, n_causal_genes, rng)
    others = rng.normal(0, hidden.std(), (n_genes - n_causal_genes, n_samples))
    expression = np.vstack([hidden, others]) + rng.standard_normal((n_genes, n_samples))

    cpgs = rng.permutation(_tables.cpg_ids(n_sites))
    genes = rng.permutation(_tables.numbered("G", n_genes))
    true_sites = sorted(cpgs[:n_causal_sites])
    return Simulation(
        methylation=_tables.assay_table(methylation, cpgs, "cpg"),
        expression=_tables.assay_table(expression, genes, "gene"),
        samples=_tables.sample_table(status),
        truth=pd.DataFrame({"cpg": true_sites}),
        true_genes=tuple(sorted(genes[:n_causal_genes])),
        true_sites=tuple(true_sites),
    )


def train_hidden_layer(
    sites: NDArray, status: NDArray, n_hidden: int, rng: np.random.Generator
) -> NDArray:
    """Hidden values, units by samples, after full-batch gradient descent at rate 1."""
    n_inputs, n_samples = sites.shape
    inner = rng.normal(0, n_inputs**-0.5, (n_hidden, n_inputs))
    outer = rng.normal(0, n_hidden**-0.5, n_hidden)
    inner_bias, outer_bias = np.zeros((n_hidden, 1)), 0.0
    for _ in range(MAX_STEPS):
        hidden = np.tanh(inner @ sites + inner_bias)
        log_odds = outer @ hidden + outer_bias
        if np.mean((log_odds > 0) == status) > TARGET_ACCURACY:
            return hidden
        outer_error = (expit(log_odds) - status) / n_samples
        inner_error = np.outer(outer, outer_error) * (1 - hidden**2)
        outer -= hidden @ outer_error
        outer_bias -= outer_error.sum()
        inner -= inner_error @ sites.T
        inner_bias -= inner_error.sum(axis=1, keepdims=True)
    raise InputError(
        f"{n_inputs} causal sites and {n_hidden} causal genes cannot fit the status of "
        f"{n_samples} samples to {TARGET_ACCURACY:.0%}. Use more of them, or fewer samples."
    )


def prior_network(ids: Sequence[str], causal: Collection[str], *, seed: int = 0) -> pd.DataFrame:
    """Draw the prior network that Yuan and Huang (2019) give to NsRRR.

    Two causal features are linked with probability 0.4, two others with 0.13, and one of each
    with 0.04. The network is drawn from the truth, so a method that uses it has been told part
    of the answer.

    Parameters
    ----------
    ids : sequence of str
        All sites, or all genes.
    causal : collection of str
        The causal ones among them.
    seed : int

    Returns
    -------
    DataFrame
        One row an edge.
    """
    names = np.array(sorted(ids), dtype=object)
    pairs = np.column_stack(np.triu_indices(len(names), k=1))
    n_causal_ends = pd.Index(names).isin(causal)[pairs].sum(axis=1)
    linked = _tables.generator(seed).random(len(pairs)) < PRIOR_EDGE_PROBABILITY[n_causal_ends]
    return _tables.edge_table(names, pairs[linked])
