"""The CpGs, regions and genes of each kind of design, which must not change by accident.

After a deliberate change, `python tests/pinned/test_pinned_designs.py` writes them again; the
commit says which numbers moved and why.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import netewas as ne

PINNED = Path(__file__).with_name("designs.tsv")
CLASSES = {"status": "status", "case": 1}
#: The options of the study, and those of the analysis.
DESIGNS = {
    "two classes": (CLASSES, {}),
    "number": ({"trait": "dose"}, {}),
    "groups": ({"status": "group"}, {}),
    "two of three groups": ({"status": "group", "case": "c", "control": "a"}, {}),
    "survival": ({"status": "event", "case": 1, "time": "time"}, {}),
    "gaps": (CLASSES, {}),
    "hidden factors": (CLASSES, {}),
    "variability": (CLASSES, {"test": "variability"}),
    "least effect": (CLASSES, {"min_delta": 0.02}),
}
N_CPGS, N_SAMPLES = 900, 90


def study_of(design):
    """Beta values in clusters of five CpGs. The first 60 follow a score, as each trait does."""
    rng = np.random.default_rng(1)
    group = rng.permutation(np.arange(N_SAMPLES) % 3)
    score, age = group + rng.normal(0, 0.4, N_SAMPLES), rng.normal(50, 8, N_SAMPLES)
    samples = pd.DataFrame(
        {
            "status": (score > 1) * 1,
            "dose": score,
            "group": np.array(list("abc"))[group],
            "time": rng.exponential(np.exp(-1.5 * score)),
            "event": (rng.random(N_SAMPLES) < 0.8) * 1,
            "age": age,
        }
    ).rename("S{:02}".format)
    m = rng.normal(0, 0.3, (N_CPGS, N_SAMPLES)) + rng.normal(0, 0.01, (N_CPGS, 1)) * (age - 50)
    m += rng.normal(0, 0.2, (N_CPGS // 5, N_SAMPLES)).repeat(5, axis=0)
    if design == "variability":
        m[:60] *= 1 + np.linspace(2, 0.5, 60)[:, None] * samples["status"].to_numpy()
    else:
        m[:60] += np.linspace(0.4, 0.1, 60)[:, None] * score
    if design == "hidden factors":
        batches = rng.normal(size=(2, N_SAMPLES)) + np.outer([0.6, 0], score)
        m += rng.normal(0, 0.2, (N_CPGS, 2)) @ batches
    beta = 1 / (1 + 2 ** -(m + rng.normal(0, 1.5, (N_CPGS, 1))))
    if design == "gaps":
        beta[rng.random(beta.shape) < 0.04] = np.nan
    place, cpgs = np.arange(N_CPGS), [f"cg{n:08}" for n in range(N_CPGS)]
    annotation = {
        "cpg": cpgs,
        "gene": [f"G{n:03}" for n in place // 10],
        "chr": "chr1",
        "pos": 1 + 100 * place + 5000 * (place // 5),
    }
    return ne.Study(
        pd.DataFrame(beta, cpgs, samples.index),
        samples,
        annotation=pd.DataFrame(annotation),
        covariates=["age"],
        **DESIGNS[design][0],
    )


def leading_rows(design):
    ranking = ne.rank_genes(study_of(design), n_subsamples=0, n_jobs=1, **DESIGNS[design][1])
    regions = ranking.dmrs.head(3)
    tables = {
        "sites": ranking.sites.head(6).set_index("cpg"),
        "dmrs": regions.set_axis([f"{row.start}-{row.end}" for row in regions.itertuples()]),
        "genes": ranking.genes.head(3).set_index("gene"),
    }
    rows = pd.concat(tables, names=["table", "feature"])
    return rows[["effect", "se", "delta"]].assign(log10_q=np.log10(rows["q_value"]))


@pytest.mark.parametrize("design", DESIGNS)
def test_the_leading_rows_are_as_pinned(design):
    pinned = pd.read_table(PINNED, index_col=[0, 1, 2]).sort_index().loc[design]
    found = leading_rows(design).sort_index()
    assert list(found.index) == list(pinned.index)
    for column in ("effect", "se", "delta"):
        np.testing.assert_allclose(found[column], pinned[column], rtol=1e-3, atol=2e-5)
    np.testing.assert_allclose(found["log10_q"], pinned["log10_q"], atol=0.01)


if __name__ == "__main__":
    table = pd.concat({design: leading_rows(design) for design in DESIGNS}, names=["design"])
    table.to_csv(PINNED, sep="\t", float_format="%.5f")
