"""Gene evidence and the network prior."""

import networkx as nx
import numpy as np
import pytest
from scipy import special, stats

from netewas._kernels import _prior
from netewas.genes.prior import cross_fitted
from netewas.genes.prior.evidence import Z_OF_LEVEL, TwoGroups, levels_of, weigh_evidence
from netewas.model.solvers.inputs import Graph
from netewas.runtime.blocks import padded


def random_graph(seed, n_genes=300):
    adjacency = nx.to_scipy_sparse_array(nx.powerlaw_cluster_graph(n_genes, 3, 0.7, seed=seed))
    return Graph.from_adjacency(adjacency.sorted_indices())


def unit_rows(rng, n_genes, n_samples=40):
    rows = rng.normal(size=(n_genes, n_samples)) + 0.7 * rng.normal(size=n_samples)
    return padded(rows / np.linalg.norm(rows, axis=1, keepdims=True), np.float32)


def test_a_genes_p_value_is_the_winners_after_sidaks_correction():
    rng = np.random.default_rng(0)
    sizes = rng.integers(2, 200, 500)
    z = rng.normal(size=(2, 500)) * [[2], [1.5]]
    evidence = weigh_evidence(z, sizes)
    p = 2 * stats.norm.sf(np.abs(z))
    assert evidence.broad_share == 0.8
    expected = np.minimum(1 - (1 - p[0]) ** 1.25, 1 - (1 - p[1]) ** (5 * sizes))
    np.testing.assert_allclose(np.exp(evidence.log_p()), expected, rtol=0.05)
    np.testing.assert_allclose(Z_OF_LEVEL[evidence.levels], stats.norm.isf(expected / 2), atol=0.06)


def test_the_level_goes_to_single_cpgs_when_the_effects_lie_there():
    rng = np.random.default_rng(1)
    z = np.array([rng.normal(size=3000), np.abs(rng.normal(size=(3000, 8))).max(axis=1)])
    assert weigh_evidence(z, np.full(3000, 8)).broad_share == 0.8
    z[1, :40] = rng.normal(4.2, 1, 40)
    assert weigh_evidence(z, np.full(3000, 8)).broad_share == 0.2


def test_bayes_factors_rise_with_evidence_beyond_any_table():
    z = np.tile(np.linspace(0.01, 90, 500), (2, 1))
    assert (np.diff(weigh_evidence(z, np.ones(500, int)).log_bayes_factors()) > 0).all()


@pytest.mark.parametrize("share", [0.02, 0.3, 0.8])
def test_two_groups_recovers_the_share_of_associated_genes(share):
    rng = np.random.default_rng(2)
    associated = rng.random(20000) < share
    levels = levels_of(rng.normal(size=20000) + 4 * associated, np.zeros(20000, np.float32))
    groups = TwoGroups.fit(levels)
    assert groups.associated_share == pytest.approx(share, abs=0.02)
    posterior = special.expit(groups.log_odds + groups.log_bayes_factors[levels])
    assert posterior[associated].mean() > 0.7 and posterior.mean() == pytest.approx(share, abs=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_kernels_match_numpy(seed):
    rng = np.random.default_rng(seed)
    graph, rows = random_graph(seed), unit_rows(rng, 300)
    z = rng.normal(0, 2, 300).astype(np.float32)
    sizes, squares = _prior.condition_on_folds(rows, z, graph.indptr, graph.indices)
    gene, neighbour = graph.to_sparse().nonzero()
    r = np.sum(rows[gene] * rows[neighbour], axis=1)
    left = np.sign(z[gene]) * (z[gene] - r * z[neighbour]) / np.sqrt(1 - r**2)
    expected = np.tile(np.abs(z)[:, None], _prior.N_FOLDS)
    np.minimum.at(expected, (gene, neighbour % _prior.N_FOLDS), np.maximum(left, 0))
    np.testing.assert_allclose(sizes, expected, atol=1e-5)
    np.testing.assert_allclose(squares, np.bincount(gene, r**2), rtol=1e-4)
    spread = _prior.spread(graph.indptr, graph.indices, graph.weights.astype("f4"), sizes)
    np.testing.assert_allclose(spread, graph.to_sparse() @ sizes, rtol=1e-4)


@pytest.mark.parametrize("gene", [0, 5, 700])
def test_a_genes_own_evidence_reaches_its_neighbours_priors_but_not_its_own(gene, monkeypatch):
    rng = np.random.default_rng(gene)
    graph = random_graph(0, 3000)
    rows = unit_rows(rng, 3000)
    z, costs = rng.normal(size=3000) + 4 * (rng.random(3000) < 0.05), np.zeros(3000, np.float32)
    designs, predictors = [], cross_fitted._predictors

    def recorded(*arguments):
        designs.append(predictors(*arguments))
        return designs[-1]

    monkeypatch.setattr(cross_fitted, "_predictors", recorded)
    for z[gene] in (0, 7):
        cross_fitted.network_prior(graph, rows, z, costs, 38, signed=True)
    gain = designs[1] - designs[0]
    assert gain[:, gene].max() < 0.005
    assert gain[:, graph.indices[graph.indptr[gene] : graph.indptr[gene + 1]]].max() > 0.05
