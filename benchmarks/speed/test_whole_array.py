"""`rank_genes` against limma and sva, for each kind of trait, and on many samples."""

import shutil
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
from real.limma import run_limma

import netewas as ne
from netewas import simulate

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
    """About 100,000 beta values × 200 samples with five hidden factors, 400 bases apart."""
    drawn, rng = simulate.network(network, mean_cpgs=7.1), np.random.default_rng(0)
    (p, n), status = drawn.methylation.shape, drawn.samples["status"]
    shared = rng.normal(0, 0.12, (p, 5)) @ rng.normal(size=(5, n)) + rng.uniform(-3, 3, (p, 1))
    beta = 1 / (1 + 2 ** -(0.4 * drawn.methylation + shared.astype(np.float32)))
    annotation = drawn.annotation.sort_values("gene").assign(chr="chr1")
    genes = annotation.groupby("gene")
    annotation["pos"] = 1 + 20_000 * genes.ngroup() + 400 * genes.cumcount()
    samples = drawn.samples.assign(
        number=status + rng.normal(0, 0.3, n),
        group=(2 * status + rng.integers(2, size=n)).map("type {}".format),
        time=rng.exponential(2 - status) + 0.01,
    )

    def study(*, positions=True, **trait):
        columns = annotation if positions else annotation[["cpg", "gene"]]
        return ne.Study(
            beta, samples, annotation=columns, **trait or {"status": "status", "case": 1}
        )

    return study, drawn.true_genes


def best_times(network, runs, rounds=5):
    """Each run's least time and its ranking. The runs take turns, so that they share any noise."""
    times, rankings = dict.fromkeys(runs, np.inf), {}
    for _ in range(rounds):
        for name, (study, options) in runs.items():
            start = time.perf_counter()
            rankings[name] = ne.rank_genes(study, network, n_jobs=1, **options)
            times[name] = min(times[name], time.perf_counter() - start)
    return times, rankings


def test_against_limma(array, network, report):
    if not shutil.which("Rscript"):
        pytest.skip("R is not installed")
    study, truth = array[0](), array[1]
    problem = (study.methylation.values, study.status)
    # Rounds share a process, as those of rank_genes do. Equal problems would be run only once.
    rounds = [(np.roll(problem[0], shift, axis=0), study.status) for shift in range(5)]
    limma = min(seconds for seconds, _ in run_limma(rounds, sva=False))
    # On all CpGs, sva takes minutes.
    sva = run_limma([(problem[0][::10], study.status)], sva=True)[0][0]
    report(f"{problem[0].shape} values: limma {limma:.2f} s; with sva on a tenth {sva:.1f} s")
    times, rankings = best_times(network, {n: (study, {"n_subsamples": n}) for n in (100, 0)})
    for n_subsamples, ranking in rankings.items():
        seconds = times[n_subsamples]
        assert ranking.genes["gene"].head(60).isin(truth).mean() > 0.4
        assert ranking.record.findings.factors.adjusted
        report(
            f"rank_genes, {n_subsamples} subsamples: {seconds:.2f} s, {seconds / limma:.2f}× "
            f"limma's time and {seconds / sva:.3f}× that with sva on a tenth"
        )


def test_kinds_of_trait(array, network, report):
    study, truth = array
    runs = {"usual": (study(), {}), "no regions": (study(positions=False), {})}
    runs |= {name: (study(**trait), {"test": test}) for name, (trait, test) in KINDS.items()}
    times, rankings = best_times(network, runs)
    assert len(rankings["usual"].dmrs)
    report(f"regions add {times['usual'] / times['no regions'] - 1:.0%}")
    for name, (_, test) in KINDS.items():
        assert test != "mean" or rankings[name].genes["gene"].head(60).isin(truth).mean() > 0.1
        report(f"{name}: {times[name] / times['usual']:.2f}× the time of two classes")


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
