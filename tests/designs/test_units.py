"""No test depends on the units of a trait, a covariate or a matrix."""

import numpy as np
import pandas as pd
import pytest
from scipy import special

import netewas as ne

NUMBER, CELLS = {"trait": "x"}, {"cell_fractions": ["first", "second"]}
DESIGNS = {
    "number": (NUMBER, {}),
    "repeats": (NUMBER | {"pairs": "subject"}, {}),
    "covariate": ({"status": "status", "case": 1, "covariates": ["x"]}, {}),
    "survival": ({"status": "status", "case": 1, "time": "time", "covariates": ["x"]}, {}),
    "interaction": ({"formula": "status * x", "term": "status:x"}, {}),
    "repeated interaction": ({"formula": "status * x", "term": "status:x", "pairs": "subject"}, {}),
    "joint": ({"formula": "status + x", "contrast": "status, x"}, {}),
    "cell types": (NUMBER | CELLS, {"by_cell_type": True}),
    "robust": (NUMBER, {"test": "robust"}),
    "variability": (NUMBER, {"test": "variability"}),
}


def statistics(design, kind, x_unit=1.0, matrix_unit=1.0):
    rng, n = np.random.default_rng(0), 90
    sheet = pd.DataFrame({"status": rng.integers(0, 2, n), "subject": np.arange(n) // 2})
    x, share = rng.normal(50, 5, n // 2).repeat(2) + rng.normal(0, 3, n), rng.uniform(0.2, 0.8, n)
    sheet = sheet.assign(x=x * x_unit, time=rng.exponential(x_unit, n), first=share)
    sheet = sheet.assign(second=1 - share).rename("S{:02}".format)
    logits = rng.normal(0, 0.5, (100, n))
    logits[:5] += 0.05 * (x - 50)
    logits[5:10, :3] += 3  # outliers, for the second test of variability
    frame = pd.DataFrame(logits, [f"cg{row:08}" for row in range(100)], sheet.index)
    depth = 0 * frame + rng.poisson(20, frame.shape)
    inputs = {
        "beta": {"methylation": special.expit(frame)},
        "counts": {
            "methylation": 0 * frame + rng.binomial(depth.astype(int), special.expit(logits)),
            "depth": depth,
        },
        "other": {"expression": frame * matrix_unit, "expression_scale": "as-given"},
    }[kind]
    model, options = DESIGNS[design]
    sites = ne.ewas(ne.Study(samples=sheet, **inputs, **model), n_jobs=1, **options).sites
    return special.ndtri(np.sort(sites["p_value"]) / 2)


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("kind", ["beta", "counts"])
def test_the_units_of_the_sample_table_change_no_p_value(design, kind):
    if kind == "counts" and "test" in DESIGNS[design][1]:
        with pytest.raises(ne.InputError, match="read counts"):
            statistics(design, kind)
        return
    expected = statistics(design, kind)
    assert expected[0] < -1.5
    for unit in 1e-12, 1e9:
        np.testing.assert_allclose(statistics(design, kind, x_unit=unit), expected, atol=0.01)


@pytest.mark.parametrize("design", DESIGNS)
def test_the_units_of_the_matrix_change_no_p_value(design):
    expected = statistics(design, "other")
    for unit in 1e-9, 1e9:
        found = statistics(design, "other", matrix_unit=unit)
        np.testing.assert_allclose(found, expected, atol=0.01)
