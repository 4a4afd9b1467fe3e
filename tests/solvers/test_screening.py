"""Screening by the 8-bit filter, where the processor has one, and by matrix products."""

import numpy as np
import pytest

from netewas.paths import screen_sites, screening


@pytest.fixture(params=["filter", "products"], autouse=True)
def route(request, monkeypatch):
    if request.param == "filter" and not screening._screening.HAS_FILTER:
        pytest.skip("This build or processor has no filter.")
    monkeypatch.setattr(screening._screening, "HAS_FILTER", request.param == "filter")
    for name, value in {"BLOCK_SITES": 70, "BLOCK_GENES": 4, "FILTER_CELLS": 1}.items():
        monkeypatch.setattr(screening, name, value)


def assert_strongest(X, Y, depth):
    kept = screen_sites(X, Y, depth).toarray()
    sizes = np.abs(np.corrcoef(X.T, Y.T)[: X.shape[1], X.shape[1] :])
    np.testing.assert_allclose(kept[kept > 0], sizes[kept > 0], atol=1e-6)
    np.testing.assert_allclose(np.sort(kept, 0)[-depth:], np.sort(sizes, 0)[-depth:], atol=1e-6)


@pytest.mark.parametrize(
    ("n", "p", "q", "depth"), [(5, 1, 1, 1), (33, 301, 70, 7), (700, 97, 33, 97)]
)
def test_the_strongest_correlations_are_kept(n, p, q, depth):
    rng = np.random.default_rng(n)
    assert_strongest(rng.normal(size=(n, p)), rng.normal(size=(n, q)), depth)


def test_sites_that_differ_by_less_than_the_rounding_are_told_apart():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(40, 1))
    X = (shared + 1e-4 * rng.normal(size=(40, 500))) * rng.choice([-1, 1], 500)
    assert_strongest(X, shared + rng.normal(size=(40, 40)), 3)


def test_a_feature_with_one_outlier_does_not_overflow():
    X = np.eye(2000, 30) + 1e-4 * np.random.default_rng(0).normal(size=(2000, 30))
    assert_strongest(X, -X[:, ::-1], 1)


def test_the_strongest_sites_may_all_come_first():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(60, 3000)), rng.normal(size=(60, 5))
    X[:, :200] += Y[:, [1]] * np.linspace(2, 1, 200)
    assert_strongest(X, Y, 50)
