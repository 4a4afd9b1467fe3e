import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import netewas as ne
from netewas.model.solvers import sparse_group_sweeps


def problem(n=60, p=40, q=6, correlation=0.0, seed=0):
    rng = np.random.default_rng(seed)
    shared = np.repeat(rng.normal(size=(n, p)), 5, axis=1)[:, :p]
    X = correlation**0.5 * shared + (1 - correlation) ** 0.5 * rng.normal(size=(n, p))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    return X, X[:, rng.integers(p, size=q)] + rng.normal(size=(n, q))


def shrink(sizes, threshold, power):
    with np.errstate(all="ignore"):
        return np.where(sizes > threshold, 1 - (threshold / sizes) ** (2 - power), 0)


def violation(X, Y, fit, alpha, beta, u=0.5, v=0.5, allowed=1):
    W = fit.coef.toarray()
    Z = (W + X.T @ (Y - X @ W) / fit.rho) * allowed
    Z *= shrink(np.abs(Z), alpha / fit.rho, u)
    Z *= shrink(np.linalg.norm(Z, axis=1, keepdims=True), beta / fit.rho, v)
    return np.abs(Z - W).max()


@pytest.mark.parametrize("shape", [(40, 15), (20, 45)], ids=["tall", "wide"])
def test_the_convex_fit_is_no_worse_than_cvxpy(shape):
    X, Y = problem(*shape, 4, correlation=0.6)
    X *= np.linspace(0.3, 2, shape[1])
    W = cp.Variable((shape[1], 4))
    objective = cp.sum_squares(Y - X @ W) / 2 + 3 * cp.sum(cp.abs(W)) + 5 * cp.mixed_norm(W)
    cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    best = objective.value
    for options, slack in [({}, 1e-6), ({"tol": 1e-9}, 1e-12), ({"solver": "admm"}, 1e-5)]:
        fit = ne.sparse_group_fit(X, Y, alpha=3, beta=5, u=1, v=1, **options)
        W.value = fit.coef.toarray()
        assert fit.converged
        assert objective.value <= best * (1 + slack)


@pytest.mark.parametrize("correlation", [0, 0.36, 0.9, 0.999])
@pytest.mark.parametrize("share", [1, 2])
def test_the_fixed_point_holds_on_correlated_sites(correlation, share):
    X, Y = problem(120, 400, 30, correlation)
    penalty = share * 120**0.5
    fit = ne.sparse_group_fit(X, Y, alpha=penalty, beta=penalty)
    assert fit.converged and fit.coef.nnz >= 30
    assert fit.rho == pytest.approx(120)
    assert violation(X, Y, fit, penalty, penalty) == pytest.approx(fit.residual, abs=2e-6)
    assert fit.residual <= 1e-4


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    st.tuples(st.integers(3, 35), st.integers(1, 35), st.integers(1, 6)),
    st.tuples(*[st.sampled_from([1, 0.7, 0.5, 0, -1])] * 2),
    st.sampled_from([(0, 1), (1, 0), (1, 1), (2, 0.3), (0.5, 3)]),
    st.sampled_from([None, 0.3, 8]),
    st.booleans(),
    st.booleans(),
)
def test_any_small_problem_reaches_a_fixed_point(shape, powers, penalties, step, masked, uneven):
    X, Y = problem(*shape, correlation=0.3, seed=sum(shape))
    rng = np.random.default_rng(0)
    X *= rng.choice([0, 0.2, 1, 2], shape[1]) if uneven else 1
    allowed = rng.random(shape[1:]) < (0.5 if masked else 1)
    alpha, beta = np.multiply(penalties, shape[0] ** 0.5)
    fit = ne.sparse_group_fit(
        *(X, Y),
        **dict(zip(["alpha", "beta", "u", "v"], [alpha, beta, *powers], strict=True)),
        rho=step and step * shape[0],
        pattern=sparse.csr_array(allowed) if masked else None,
    )
    assert fit.converged
    assert violation(X, Y, fit, alpha, beta, *powers, allowed) < 2e-4
    assert not fit.coef.toarray()[~allowed].any()


def test_admm_takes_the_steps_of_the_paper():
    X, Y = problem(30, 50, 5)
    W = dual = np.zeros((50, 5))
    for _ in range(7):
        B = np.linalg.solve(X.T @ X + 30 * np.eye(50), X.T @ Y + 30 * (W - dual))
        W = (B + dual) * shrink(np.abs(B + dual), 4 / 30, 0.5)
        W *= shrink(np.linalg.norm(W, axis=1, keepdims=True), 3 / 30, 0.5)
        dual = dual + B - W
    with pytest.warns(ne.ConvergenceWarning, match="7 iterations"):
        fit = ne.sparse_group_fit(X, Y, alpha=4, beta=3, solver="admm", max_iterations=7, tol=1e-8)
    assert W.any() and not fit.converged
    np.testing.assert_allclose(fit.coef.toarray(), W, atol=1e-10)
    assert fit.residual == pytest.approx(violation(X, Y, fit, 4, 3))


def test_both_solvers_respect_a_pattern_and_agree():
    X, Y = problem()
    allowed = np.random.default_rng(1).random((40, 6)) < 0.4
    options = {"alpha": 4, "beta": 4, "u": 1, "v": 1, "pattern": allowed, "tol": 1e-8}
    sweeps, admm = (ne.sparse_group_fit(X, Y, solver=s, **options).coef for s in ("sweeps", "admm"))
    assert sweeps.nnz and not admm.toarray()[~allowed].any()
    np.testing.assert_allclose(sweeps.toarray(), admm.toarray(), atol=1e-6)


@pytest.mark.parametrize("tol", [1e-4, 1e-8])
def test_covariance_updates_reach_the_solution_of_residual_updates(tol, monkeypatch):
    X, Y = problem(120, 400, 30, correlation=0.6)
    allowed = np.random.default_rng(1).random((400, 30)) < np.linspace(0, 0.12, 30)
    made, make = [], sparse_group_sweeps.Grams.if_faster
    monkeypatch.setattr(
        sparse_group_sweeps.Grams, "if_faster", lambda *given: made.append(make(*given)) or made[-1]
    )
    options = {"alpha": 6, "beta": 6, "pattern": allowed, "tol": tol}
    by_grams = ne.sparse_group_fit(X, Y, **options)
    monkeypatch.setattr(sparse_group_sweeps, "MAX_GRAM_BYTES", 0)
    by_residuals = ne.sparse_group_fit(X, Y, **options)
    assert [grams is None for grams in made] == [False, True] and by_grams.coef.nnz > 100
    assert violation(X, Y, by_grams, 6, 6, allowed=allowed) < 1.05 * tol
    np.testing.assert_allclose(by_grams.coef.toarray(), by_residuals.coef.toarray(), atol=20 * tol)


def test_limits_are_least_squares_and_nothing():
    X, Y = problem(60, 8, 3)
    free = ne.sparse_group_fit(X, Y, alpha=0, beta=0, tol=1e-9)
    np.testing.assert_allclose(free.coef.toarray(), np.linalg.lstsq(X, Y)[0], atol=1e-7)
    highest = np.abs(X.T @ Y).max()
    assert ne.sparse_group_fit(X, Y, alpha=1.001 * highest, beta=0).coef.nnz == 0
    assert ne.sparse_group_fit(X, Y, alpha=0.999 * highest, beta=0).coef.nnz == 1
    for x, y, pattern in [(0 * X, Y, None), (X, 0 * Y, None), (X, Y, np.zeros((8, 3)))]:
        fit = ne.sparse_group_fit(x, y, alpha=1, beta=1, pattern=pattern)
        assert fit.converged and fit.coef.nnz == 0 and fit.coef.shape == (8, 3)


@pytest.mark.parametrize(("x_scale", "y_scale"), [(1, 1e-9), (1e30, 1), (1e-3, 1e3)])
def test_units_do_not_matter(x_scale, y_scale):
    X, Y = problem()
    penalty = 15 * x_scale * y_scale
    scaled = ne.sparse_group_fit(X * x_scale, Y * y_scale, alpha=penalty, beta=penalty)
    plain = ne.sparse_group_fit(X, Y, alpha=15, beta=15).coef.toarray()
    assert scaled.converged
    np.testing.assert_allclose(scaled.coef.toarray() * x_scale / y_scale, plain, atol=1e-3)


def test_layout_order_blocks_and_threads_do_not_matter(monkeypatch):
    X, Y = problem(correlation=0.8)
    fit = ne.sparse_group_fit(X, Y, alpha=12, beta=12).coef.toarray()
    monkeypatch.setattr(sparse_group_sweeps, "BLOCK_ENTRIES", 25)
    other = np.asfortranarray(X[:, ::-1], np.float32)
    other.flags.writeable = False
    again = ne.sparse_group_fit(other, Y.tolist(), alpha=12, beta=12, n_jobs=2).coef.toarray()
    np.testing.assert_allclose(again[::-1], fit, atol=1e-3)
    assert ne.sparse_group_fit(X, Y[:, 0], alpha=12, beta=12).coef.shape == (40, 1)


def test_a_fit_that_stops_early_says_so():
    X, Y = problem(correlation=0.9)
    with pytest.warns(ne.ConvergenceWarning):
        fit = ne.sparse_group_fit(X, Y, alpha=1, beta=1, max_iterations=1)
    assert not fit.converged
    assert fit.residual == pytest.approx(violation(X, Y, fit, 1, 1), rel=1e-3)


@pytest.mark.parametrize(
    "bad",
    [
        {"X": np.full((60, 3), np.nan)},
        {"X": np.ones((59, 3))},
        {"X": np.ones((60, 0))},
        {"Y": np.full(60, np.inf)},
        {"Y": "genes"},
        {"alpha": -1},
        {"beta": np.nan},
        {"u": 1.5},
        {"v": None},
        {"rho": 0},
        {"tol": 0},
        {"pattern": np.ones((6, 40))},
        {"solver": "newton"},
        {"max_iterations": 0},
        {"n_jobs": 0},
    ],
    ids=lambda bad: next(iter(bad)),
)
def test_bad_arguments_are_named(bad):
    arguments = dict(zip("XY", problem(), strict=True)) | {"alpha": 1, "beta": 1} | bad
    with pytest.raises(ne.InputError, match=next(iter(bad))):
        ne.sparse_group_fit(**arguments)
