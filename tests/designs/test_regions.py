"""Differentially methylated regions."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import netewas as ne


def located(draw, correlation, seed=0):
    """Clusters of ten CpGs, 100 bases apart, whose neighbours have this correlation."""
    data = draw(40, 40, seed, n_genes=1000)
    noise = data.rng.normal(0, 0.4, (300, 10, 80))
    for place in range(1, 10):
        noise[:, place] = (
            correlation * noise[:, place - 1] + (1 - correlation**2) ** 0.5 * noise[:, place]
        )
    data.noise, rows = noise.reshape(3000, 80), np.arange(3000)
    data.annotation = data.annotation.assign(
        chr=1 + rows // 1000, pos=rows % 1000 // 10 * 9000 + rows % 10 * 100 + 1
    )
    return data


def test_a_region_has_its_ends_effect_and_genes(draw, tmp_path):
    data = located(draw, 0.3)
    data.noise[1012:1018] -= 0.6 * data.status
    data.noise[2005] += 0.8 * data.status
    data.annotation.loc[1012:1014, "gene"] = None
    ranking = data.rank()
    best = ranking.dmrs.iloc[0]
    assert (best["chr"], best["start"], best["end"], best["n_cpgs"]) == ("2", 9201, 9701, 6)
    assert best["genes"] == "G0338, G0339"
    mean = data.noise[1012:1018].mean(axis=0)
    assert best["effect"] == pytest.approx(mean[:40].mean() - mean[40:].mean(), abs=1e-5)
    correlations = 0.3 ** np.abs(np.subtract.outer(range(6), range(6)))
    measured = best["effect"] / stats.ttest_ind(mean[:40], mean[40:]).statistic
    # Moderation moves the standard error from the measured one towards the true one.
    assert 0.4 * np.sqrt(correlations.mean() * 2 / 40) < best["se"] < measured
    assert ranking.run["findings"]["n_regions_called"] == 1
    assert ne.load(ranking.save(tmp_path, report=False)) == ranking
    bed = pd.read_table(tmp_path / "dmrs.bed", header=None)
    assert bed.iloc[0, :4].tolist() == [2, 9200, 9701, "DMR1"] and len(bed) == 1


@pytest.mark.parametrize("correlation", [0, 0.9])
def test_noise_rarely_gives_a_region_whatever_its_correlation(draw, correlation):
    n_called = [
        located(draw, correlation, seed).rank().run["findings"]["n_regions_called"]
        for seed in range(12)
    ]
    assert np.count_nonzero(n_called) <= 2


def test_regions_do_not_overlap_and_need_positions(draw):
    data = located(draw, 0.3)
    data.noise += special.expit(data.rng.normal(0, 3, (3000, 1))) * data.status
    dmrs = data.rank(n_factors=0).dmrs.sort_values(["chr", "start"])
    assert len(dmrs) > 300
    assert (dmrs["start"] > dmrs.groupby("chr")["end"].shift(fill_value=0)).all()
    assert draw(10, 10).rank().dmrs is None
