"""Differentially methylated regions."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import netewas as ne
from netewas.sites import regions
from netewas.sites.fitting import AssayFit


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
    test = stats.ttest_ind(mean[:40], mean[40:])
    assert best["effect"] == pytest.approx(mean[:40].mean() - mean[40:].mean(), abs=1e-5)
    assert best["effect"] / best["se"] == pytest.approx(test.statistic, rel=0.02)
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


@pytest.mark.parametrize("seed", range(3))
def test_the_scan_finds_the_runs_that_a_plain_search_does(draw, seed, monkeypatch):
    monkeypatch.setattr("netewas.runtime.blocks.BLOCK_CELLS", 85)
    data = located(draw, 0.5, seed)
    study = data.study()
    tests = AssayFit.estimate(study.methylation, study.design, 1)
    room = 10 - np.arange(300) % 10
    starts, sizes, _ = regions._scan(tests, np.arange(300), room)
    unit = study.design.standardized(study.methylation.values, winsorize=True)[0][:, :80]
    runs = [(start, size) for start in range(300) for size in range(2, room[start] + 1)]
    sums = np.array([unit[start : start + size].sum(axis=0) for start, size in runs])
    p = stats.ttest_ind(sums[:, :40], sums[:, 40:], axis=1).pvalue
    assert set(zip(starts, sizes, strict=True)) == {
        run for run, own in zip(runs, p, strict=True) if own <= 0.01
    }
    assert regions._total_weight(room) == pytest.approx(sum(1 / size for _, size in runs))


def test_regions_do_not_overlap_and_need_positions(draw):
    data = located(draw, 0.3)
    data.noise += special.expit(data.rng.normal(0, 3, (3000, 1))) * data.status
    dmrs = data.rank(n_factors=0).dmrs.sort_values(["chr", "start"])
    assert len(dmrs) > 300
    assert (dmrs["start"] > dmrs.groupby("chr")["end"].shift(fill_value=0)).all()
    assert draw(10, 10).rank().dmrs is None
