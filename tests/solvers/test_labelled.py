"""Labelled arguments are matched by their labels, or refused, and never silently by position."""

import numpy as np
import pandas as pd
import pytest

import netewas as ne
from netewas.paths import screen_sites
from netewas.sklearn import NetworkLogisticRegression, StabilitySelector

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.normal(size=(60, 8)), [f"S{i}" for i in range(60)], list("abcdefgh"))
y = (X["c"] + rng.normal(size=60)).rank().gt(30).astype(int)
links = np.triu(rng.random((8, 8)) < 0.3, 1) * 1.0
BY_FEATURE = {
    "adjacency": pd.DataFrame(links + links.T, X.columns, X.columns),
    "signs": pd.Series([1, -1, 1, 1, -1, -1, 1, -1], X.columns),
    "penalty_weights": pd.Series(rng.uniform(0.2, 2, 8), X.columns),
}


def shuffled(value):
    value = value.sample(frac=1, random_state=1)
    return value if value.ndim == 1 else value.sample(frac=1, axis=1, random_state=2)


def test_the_order_of_a_logistic_paths_labelled_arguments_does_not_matter():
    sets = y.groupby(y).cumcount()
    given = BY_FEATURE | {"y": y, "strata": sets, "covariates": X["a"] ** 2}
    arrays = {name: value.to_numpy() for name, value in given.items()}
    expected = ne.logistic_path(X.to_numpy(), alpha=0.3, **arrays).coef.toarray()
    for name, value in given.items():
        found = ne.logistic_path(X, alpha=0.3, **given | {name: shuffled(value)})
        np.testing.assert_allclose(found.coef.toarray(), expected, atol=1e-5, err_msg=name)


def test_the_estimators_match_by_label():
    mixed = {name: shuffled(value) for name, value in BY_FEATURE.items()}
    expected = NetworkLogisticRegression(**BY_FEATURE).fit(X.to_numpy(), y.to_numpy())
    found = NetworkLogisticRegression(**mixed).fit(X, shuffled(y))
    np.testing.assert_allclose(found.coef_, expected.coef_, atol=1e-5)
    assert found.score(X, shuffled(y)) == expected.score(X.to_numpy(), y.to_numpy()) > 0.7
    selector = StabilitySelector(n_subsamples=10, n_selected=1).fit(X, shuffled(y))
    assert selector.get_feature_names_out().tolist() == ["c"]


def test_the_regression_of_genes_matches_by_label():
    Y = X[["b", "g"]].set_axis(["G1", "G2"], axis=1)
    pattern = pd.DataFrame(screen_sites(X, Y[::-1], 1).toarray(), X.columns, Y.columns)
    fit = ne.sparse_group_fit(X, Y[::-1], alpha=5, beta=1, pattern=pattern.iloc[::-1, ::-1])
    assert [index.tolist() for index in fit.coef.nonzero()] == [[1, 6], [0, 1]]


def test_labels_that_could_be_read_in_two_ways_are_refused():
    numbered = X.reset_index(drop=True).sample(frac=1, random_state=0)
    for rows, status in [(X, y.rename({"S3": "T3"})), (numbered, y.reset_index(drop=True))]:
        with pytest.raises(ne.InputError, match=r"y\.to_numpy\(\)"):
            ne.logistic_path(rows, status)
    by_position = ne.logistic_path(X, y.reset_index(drop=True))
    assert (by_position.coef != ne.logistic_path(X, y).coef).nnz == 0
