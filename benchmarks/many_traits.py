"""Twenty traits against one, from a gzipped matrix to the saved tables.

    python benchmarks/many_traits.py            485,000 × 250
    python benchmarks/many_traits.py --quick    6,000 × 100

Each run is a fresh process, imports included. The matrix has three hidden factors and some missing
values, and the annotation has genes and clusters of CpGs, so every step of an EWAS has work to do.
"""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from peak_memory import own_peak
from pyarrow import csv
from xopen import xopen

import netewas as ne

TRAITS = [f"trait{number}" for number in range(20)]
ROWS_IN_BLOCK = 20_000


def write_study(folder: Path, n_cpgs: int, n_samples: int) -> None:
    """The CpG with a trait's number goes with that trait."""
    rng = np.random.default_rng(0)
    samples = pd.DataFrame(rng.normal(size=(n_samples, 21)), columns=[*TRAITS, "age"])
    samples = samples.assign(sex=rng.choice(["f", "m"], n_samples)).rename("S{:05}".format)
    samples.to_csv(folder / "samples.csv", index_label="sample")
    cpgs = np.array([f"cg{number:08}" for number in range(n_cpgs)])
    place = np.arange(n_cpgs)
    positions = np.cumsum(np.where(rng.random(n_cpgs) < 0.4, 5000, 100))
    annotation = {"cpg": cpgs, "gene": np.char.add("G", (place // 20).astype(str))}
    annotation |= {"chr": 1 + 22 * place // n_cpgs, "pos": positions % 200_000_000}
    pd.DataFrame(annotation).to_csv(folder / "annotation.csv", index=False)
    factors = rng.normal(size=(3, n_samples))
    with xopen(folder / "beta.csv.gz", "wb", compresslevel=2, threads=0) as file:
        for start in range(0, n_cpgs, ROWS_IN_BLOCK):
            ids = cpgs[start : start + ROWS_IN_BLOCK]
            logits = rng.normal(rng.uniform(-3, 3, (len(ids), 1)), 0.3, (len(ids), n_samples))
            logits += rng.normal(0, 0.1, (len(ids), 3)) @ factors
            if not start:
                logits[: len(TRAITS)] += 0.5 * samples[TRAITS].to_numpy().T
            beta = (1 / (1 + np.exp(-logits))).round(6)
            beta[rng.random(beta.shape) < 0.0002] = np.nan
            block = pd.DataFrame(beta, pd.Index(ids, name="cpg"), samples.index).reset_index()
            csv.write_csv(pa.table(block), file, csv.WriteOptions(include_header=not start))


def run(folder: Path, traits: list[str]) -> tuple[float, float]:
    """Returns the process's CPU seconds and its peak memory in GB."""
    data = ne.Dataset(
        folder / "beta.csv.gz", folder / "samples.csv", annotation=folder / "annotation.csv"
    )
    studies = data.studies(trait=traits, covariates=["age", "sex"])
    result = ne.ewas(studies if len(traits) > 1 else studies[traits[0]])
    result.save(folder / f"out{len(traits)}", report=False)
    best = result.sites["cpg"][result.sites["rank"] == 1]
    assert list(best) == [f"cg{number:08}" for number in range(len(traits))]
    return time.process_time(), own_peak() / 1e9


@click.command()
@click.option("--quick", is_flag=True)
@click.option("--cpgs", default=485_000)
@click.option("--samples", default=250)
def main(quick: bool, cpgs: int, samples: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        write_study(Path(name), *((6000, 100) if quick else (cpgs, samples)))
        times = []
        for traits in TRAITS[:1], TRAITS:
            start = time.perf_counter()
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                cpu, peak = pool.submit(run, Path(name), traits).result()
            times.append((wall := time.perf_counter() - start, cpu))
            print(f"{len(traits):2} trait(s): {wall:.1f} s, {cpu:.1f} s of CPU, {peak:.1f} GB")
    print("Twenty over one: {:.1f} in time, {:.1f} in CPU time".format(*np.divide(*times[::-1])))


if __name__ == "__main__":
    main()
