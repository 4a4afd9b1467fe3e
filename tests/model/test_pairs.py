"""Forward selection and pair regressions against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from netewas.model.design import Design
from netewas.model.edge_regression import Rows, regress_edges
from netewas.model.forward_selection import forward_selection
from netewas.model.measurements import Measurements
from netewas.model.trait import TwoClasses

N = 120


def unit(rows):
    rows = rows - rows.mean(axis=-1, keepdims=True)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


def ols(y, *columns, **options):
    return sm.OLS(y, sm.add_constant(np.column_stack(columns))).fit(**options)


def one_row(values, gaps=None):
    """The gaps hold a value that would ruin any fit that read it."""
    if gaps is None:
        return Rows(Measurements(values[None]), np.array([0]))
    return Rows(
        Measurements(np.where(gaps, 30, values)[None], np.packbits(gaps[None], axis=1)),
        np.array([0]),
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(0, 2))
def test_conditional_tests_equal_least_squares(seed, n_given):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(8, N)) + rng.normal(size=N)
    y = X[0] + 2 * X[3] - X[6] + rng.normal(size=N)
    found = forward_selection(unit(X), unit(y), N - 1, 1e-3, n_given)
    model = [*range(n_given), *(row + n_given for row in found.chosen)]
    assert {0, 3, 6} <= set(model)
    for row in range(n_given, len(X)):
        fit = ols(y, X[row], *X[[other for other in model if other != row]])
        t = abs(fit.tvalues[1])
        if row in model:
            t = min(t, abs(ols(y, X[row], *X[model[: model.index(row)]]).tvalues[1]))
        assert found.t[row - n_given] == pytest.approx(t, rel=1e-6)
        assert found.df[row - n_given] == fit.df_resid


def test_equivalent_predictors_hold_the_true_one_and_no_distant_one():
    rng, n_wrong, n_held = np.random.default_rng(0), 0, 0
    for _ in range(200):
        X = rng.normal(size=(10, N))
        X[:4] = 0.2 * X[:4] + rng.normal(size=N)
        found = forward_selection(unit(X), unit(0.7 * X[0] + rng.normal(size=N)), N - 1, 1e-4)
        members = {found.chosen[0], *found.equivalents[0]}
        assert members <= {0, 1, 2, 3}
        n_wrong, n_held = n_wrong + (found.chosen[0] != 0), n_held + (0 in members)
    assert n_wrong > 40 and n_held >= 194


def test_a_copy_is_equivalent_and_not_chosen():
    X = np.random.default_rng(0).normal(size=(3, N))
    X[2] = X[0]
    found = forward_selection(unit(X), unit(X[0] + X[1]), N - 1, 1e-3)
    members = [
        sorted([row, *rest]) for row, rest in zip(found.chosen, found.equivalents, strict=True)
    ]
    assert sorted(members) == [[0, 2], [1]]


@pytest.mark.parametrize("missing", [False, True])
def test_a_pair_is_regressed_in_the_samples_that_have_both(missing):
    rng = np.random.default_rng(0)
    age, x, noise = rng.normal(size=(3, N))
    y, gaps = 0.5 * x + age + noise * np.abs(x), rng.random((2, N)) < 0.15 * missing
    design = Design.plain(TwoClasses("y", np.arange(N) % 2 == 0)).with_covariates(age)
    found = regress_edges(design, one_row(x, gaps[0]), one_row(y, gaps[1]))
    seen = ~gaps.any(axis=0)
    fit = ols(y[seen], x[seen], age[seen], cov_type="HC1")
    assert (found.slope[0], found.se[0]) == pytest.approx((fit.params[1], fit.bse[1]), rel=1e-3)
