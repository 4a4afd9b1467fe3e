"""Forward selection, pair regressions and indirect effects against statsmodels."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.discrete.conditional_models import ConditionalLogit

from netewas.model.design import Design
from netewas.model.edge_regression import Rows, regress_edges
from netewas.model.estimability import estimable_design
from netewas.model.forward_selection import forward_selection
from netewas.model.measurements import Measurements
from netewas.model.mediation import indirect_effects, mediator_coefficients
from netewas.model.other_traits import Number, Survival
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


@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("kind", ["classes", "matched", "number", "survival"])
def test_the_mediator_coefficient_is_that_of_the_traits_regression(kind, missing):
    rng = np.random.default_rng(0)
    age, x, noise = rng.normal(size=(3, N))
    gene, subjects = 5 + 2 * (x + noise), np.arange(N) // (3 if kind == "matched" else 1)
    liability, seen = noise + x + age + 1.5 * rng.logistic(size=N), rng.random(N) >= 0.1 * missing
    columns = np.column_stack([gene, x, age])[seen]
    if kind == "classes":
        trait = TwoClasses("y", liability > 0)
        fit = sm.Logit(trait.values[seen], sm.add_constant(columns, prepend=False)).fit(disp=0)
    elif kind == "matched":
        trait = TwoClasses("y", liability == liability.reshape(-1, 3).max(axis=1)[subjects])
        model = ConditionalLogit(1 * trait.values[seen], columns, groups=subjects[seen])
        fit = model.fit(method="newton", disp=0)
    elif kind == "number":
        trait = Number("y", 40 + 7 * liability)
        fit = sm.OLS(trait.values[seen], sm.add_constant(columns, prepend=False)).fit(
            cov_type="HC1"
        )
    else:
        times, events = np.round(20 - liability), rng.random(N) < 0.7
        trait = Survival("y", np.column_stack([times, events]), "time", "1", "0")
        fit = sm.PHReg(times[seen], columns, events[seen], ties="efron").fit()
    design = estimable_design(trait, {"age": age[:, None]}, subjects, None)
    found = mediator_coefficients(design, one_row(x), one_row(gene, ~seen), 1)
    assert (found.effect[0], found.se[0]) == pytest.approx((fit.params[0], fit.bse[0]), rel=0.01)


def test_copies_of_the_samples_do_not_narrow_the_interval():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 400))
    gene = x + noise
    status = gene + rng.logistic(size=400) > 0

    def estimate(samples):
        design = estimable_design(TwoClasses("y", status[samples]), {}, samples, None)
        rows = one_row(x[samples]), one_row(gene[samples])
        return indirect_effects(design, np.empty((len(samples), 0)), *rows, 1)

    np.testing.assert_allclose(estimate(np.arange(1200) % 400), estimate(np.arange(400)), rtol=0.07)


def test_for_a_number_the_indirect_effect_is_the_total_less_the_direct():
    x, noise, error = np.random.default_rng(0).normal(size=(3, N))
    gene = x + noise
    y = 3 * gene - x + error
    found = indirect_effects(
        Design.plain(Number("y", y)), np.empty((N, 0)), one_row(x), one_row(gene), 1
    )
    assert found.effect[0] == pytest.approx(ols(y, x).params[1] - ols(y, x, gene).params[1], 1e-3)


def test_a_gene_that_separates_the_classes_gets_a_finite_and_uncertain_coefficient():
    x, gene = np.random.default_rng(0).normal(size=(2, N))
    design = Design.plain(TwoClasses("y", gene > 0))
    (effect,), (se,) = mediator_coefficients(design, one_row(x), one_row(gene), 1)
    assert 5 < effect < 50 and se > effect / 5
