"""The moderated test beside limma's, on data that meet limma's assumptions.

The effects must be equal. The p-values may differ a little, since netewas lets each class's
variance differ and pays for that in degrees of freedom.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import netewas as ne

FOLDER = Path(__file__).with_name("limma")
MODELS = {
    "classes": {"status": "status", "case": 1, "covariates": ["age"]},
    "slope": {"formula": "age + sex", "term": "age"},
    "interaction": {"formula": "status * sex + age", "term": "status:sex"},
    "contrast": {"formula": "group + age", "contrast": "group[c] - group[b]"},
    "joint": {"formula": "group + age", "term": "group"},
}


@pytest.fixture(scope="module")
def data():
    return ne.Dataset(FOLDER / "values.tsv", FOLDER / "samples.tsv")


@pytest.mark.parametrize("name", MODELS)
def test_effects_and_p_values_agree_with_limma(data, name):
    limma = pd.read_table(FOLDER / "limma.tsv").query("test == @name").set_index("cpg")
    found = ne.ewas(data.study(**MODELS[name]), n_factors=0).sites.set_index("cpg").loc[limma.index]
    if name != "joint":
        np.testing.assert_allclose(found["effect"], limma["effect"], atol=1e-5)
        np.testing.assert_allclose(found["se"], limma["se"], rtol=0.05)
    ours, theirs = (stats.norm.isf(table["p_value"] / 2) for table in (found, limma))
    np.testing.assert_allclose(ours, theirs, rtol=0.06, atol=0.06)


def test_a_pair_of_groups_beside_the_joint_test_is_limmas_contrast(data):
    limma = pd.read_table(FOLDER / "limma.tsv").query("test == 'contrast'").set_index("cpg")
    found = ne.ewas(data.study(status="group", covariates=["age"]), n_factors=0).contrasts
    found = found[found["contrast"] == "c - b"].set_index("cpg").loc[limma.index]
    np.testing.assert_allclose(found["effect"], limma["effect"], atol=1e-5)
    np.testing.assert_allclose(found["se"], limma["se"], rtol=0.05)
