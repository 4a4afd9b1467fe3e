"""A covariance matrix whose inverse has the pattern of a graph."""

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from netewas.errors import InputError

# Peng, Wang, Zhou and Zhu (2009).
ROW_SCALE = 1.5
MAX_DRAWS = 100


def covariance_from_graph(graph: nx.Graph, *, seed: int | np.random.Generator = 0) -> NDArray:
    """Draw the correlation matrix of a Gaussian graphical model on ``graph``.

    Each edge gets a weight of random sign and a magnitude uniform on [0.5, 1]. Each row is
    divided by 1.5 times its absolute sum, and the result is made symmetric and given a unit
    diagonal. Its inverse, scaled to unit variances, is the covariance (Peng, Wang, Zhou and Zhu
    2009). Weights that give no positive definite matrix are drawn again.

    Parameters
    ----------
    graph : networkx.Graph
        Small enough for a dense matrix.
    seed : int or numpy.random.Generator

    Returns
    -------
    ndarray of shape (n_nodes, n_nodes)
        In the order of ``graph.nodes``.
    """
    rng = np.random.default_rng(seed)
    upper = np.triu(nx.to_numpy_array(graph, weight=None) != 0, k=1)
    n_edges = upper.sum()
    for _ in range(MAX_DRAWS):
        weights = np.zeros(upper.shape)
        weights[upper] = rng.choice([-1, 1], n_edges) * rng.uniform(0.5, 1, n_edges)
        weights += weights.T
        row_sums = np.abs(weights).sum(axis=1, keepdims=True)
        np.divide(weights, ROW_SCALE * row_sums, out=weights, where=row_sums > 0)
        precision = np.eye(len(weights)) + (weights + weights.T) / 2
        if np.linalg.eigvalsh(precision)[0] > 0:
            covariance = np.linalg.inv(precision)
            scale = np.sqrt(np.diag(covariance))
            return covariance / np.outer(scale, scale)
    raise InputError(
        "This graph gives no positive definite covariance, as happens when a hub has many "
        "neighbours with no other edge. simulate.network() works on any graph."
    )
