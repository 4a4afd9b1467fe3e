"""Analyses in memory: against limma and sva, with gaps, for each trait, and on many samples."""

import shutil
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pandas as pd
import pytest
from array_study import draw_array
from real.limma import run_limma

import netewas as ne

KINDS = {
    "a number": ({"trait": "number"}, "mean"),
    "four groups": ({"status": "group"}, "mean"),
    "survival": ({"status": "status", "case": 1, "time": "time"}, "mean"),
    "variability": ({"status": "status", "case": 1}, "variability"),
}
BIOBANK = """
import sys
if sys.platform == "linux":  # other systems do not enforce the limit
    import resource
    resource.setrlimit(resource.RLIMIT_DATA, (4 * 10**9,) * 2)
import numpy as np, pandas as pd, netewas as ne
values = np.load(sys.argv[1], mmap_mode="r")
cpgs = pd.Index(map("cg{:08}".format, range(len(values))), name="cpg")
samples = pd.DataFrame({"status": np.arange(values.shape[1]) % 2}).rename("s{}".format)
annotation = pd.DataFrame({"cpg": cpgs, "gene": [f"G{row // 5}" for row in range(len(cpgs))]})
annotation = annotation.assign(chr="chr1", pos=1 + 400 * np.arange(len(cpgs)))
genes = annotation["gene"].unique()
network = pd.DataFrame({"gene1": genes, "gene2": np.random.default_rng(0).permutation(genes)})
frame = pd.DataFrame(values, cpgs, samples.index, copy=False)
study = ne.Study(frame, samples, status="status", case=1, annotation=annotation, on_disk=True)
assert set(ne.rank_genes(study, network).genes["gene"][:10]) == set(genes[:10])
"""


@pytest.fixture(scope="module")
def array(network):
    """About 100,000 CpGs × 200 samples."""
    return draw_array(network, 7.1, 200)


def best_times(runs, rounds=5):
    """Each run's least time and its result. The runs take turns, so that they share any noise."""
    times, results = dict.fromkeys(runs, np.inf), {}
    for _ in range(rounds):
        for name, run in runs.items():
            start = time.perf_counter()
            results[name] = run()
            times[name] = min(times[name], time.perf_counter() - start)
    return times, results


def test_against_limma(array, network, report):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    study = array.study()
    problem = (study.methylation.values, study.status)
    # Rounds share a process, as ours do. Equal problems would be run only once.
    rounds = [(np.roll(problem[0], shift, axis=0), study.status) for shift in range(5)]
    limma = min(seconds for seconds, _ in run_limma(rounds, sva=False))
    # On all CpGs, sva takes minutes.
    sva = run_limma([(problem[0][::10], study.status)], sva=True)[0][0]
    report(f"{problem[0].shape} values: limma {limma:.2f} s; with sva on a tenth {sva:.1f} s")
    times, results = best_times(
        {
            "ewas": partial(ne.ewas, study, n_jobs=1),
            "rank_genes": partial(ne.rank_genes, study, network, n_jobs=1),
        }
    )
    assert results["rank_genes"].genes["gene"].head(60).isin(array.true_genes).mean() > 0.4
    for name, seconds in times.items():
        assert results[name].record.findings.factors.adjusted and len(results[name].dmrs)
        report(f"{name}: {seconds:.2f} s, {seconds / limma:.2f}× limma's time")


def test_two_threads_for_ewas(array, report):
    study = array.study()
    times, results = best_times({n: partial(ne.ewas, study, n_jobs=n) for n in (1, 2)})
    pd.testing.assert_frame_equal(results[1].sites, results[2].sites, check_exact=True)
    report(f"ewas: two threads are {times[1] / times[2]:.2f}× as fast as one")


def test_gaps_and_slides(array, report):
    model, gaps = {"status": "status", "case": 1}, array.with_gaps(0.01)
    studies = {
        "no gaps": array.study(**model, covariates=["slide"]),
        "gaps": gaps.study(**model, covariates=["slide"]),
        "6 slides": gaps.study(**model, covariates=["few_slides"]),
    }
    runs = {name: partial(ne.ewas, study, n_jobs=1) for name, study in studies.items()}
    times, results = best_times(runs, rounds=3)
    effects = pd.DataFrame({name: results[name].sites.set_index("cpg")["effect"] for name in runs})
    assert effects["gaps"].corr(effects["no gaps"]) > 0.98
    report(
        f"ewas with 1% gaps and 60 slides: {times['gaps'] / times['no gaps']:.2f}× the time "
        f"without gaps, and {times['gaps'] / times['6 slides']:.2f}× that with 6 slides"
    )


def test_kinds_of_trait(array, network, report):
    runs = {
        name: partial(ne.rank_genes, array.study(**trait), network, test=test, n_jobs=1)
        for name, (trait, test) in ({"two classes": ({}, "mean")} | KINDS).items()
    }
    times, rankings = best_times(runs, rounds=3)
    for name, (_, test) in KINDS.items():
        leading = rankings[name].genes["gene"].head(60)
        assert test != "mean" or leading.isin(array.true_genes).mean() > 0.1
        report(f"{name}: {times[name] / times['two classes']:.2f}× the time of two classes")


def test_ten_times_the_samples(shrink, report):
    def seconds(n):
        values, status = np.random.default_rng(0).normal(size=(500, n)), np.arange(n) % 2
        values[:5] += status
        frame = pd.DataFrame(values).rename(index="cg{:08}".format, columns="s{}".format)
        annotation = pd.DataFrame({"cpg": frame.index, "gene": [f"G{i // 5}" for i in range(500)]})
        samples, start = pd.DataFrame({"status": status}, frame.columns), time.perf_counter()
        study = ne.Study(frame, samples, status="status", case=1, annotation=annotation)
        assert ne.rank_genes(study, n_jobs=1).genes["gene"][0] == "G0"
        return time.perf_counter() - start

    n = 600 // shrink
    small, large = (min(seconds(size) for _ in range(2)) for size in (n, 10 * n))
    report(f"{n} to {10 * n:,} samples, with the Study: {large / small:.1f}× the time")


def test_biobank(shrink, tmp_path, report):
    """From a memory-mapped file with 5% missing values, under a 4 GB cap on private memory."""
    shape, rng = (100_000 // shrink**2, 20_000 // shrink), np.random.default_rng(0)
    values = np.lib.format.open_memmap(tmp_path / "beta.npy", "w+", np.float32, shape)
    for start in range(0, shape[0], 500):
        block = rng.random((500, shape[1]), np.float32)
        gaps = block < 0.05
        block *= 0.8
        block[: 50 * (start == 0), 1::2] += 0.1
        values[start : start + 500] = np.where(gaps, np.nan, block)
    values.flush()
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", BIOBANK, tmp_path / "beta.npy"], check=True)
    report(f"{shape[0]:,} CpGs × {shape[1]:,} samples in 4 GB: {time.perf_counter() - start:.0f} s")
    (tmp_path / "beta.npy").unlink()
