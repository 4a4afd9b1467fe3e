"""Time and memory from a gzipped matrix to a Study, beside a bare pyarrow read of the same file.

    python benchmarks/reading.py            485,000 × 250
    python benchmarks/reading.py --quick    40,000 × 250
    python benchmarks/reading.py --cpgs 865000 --samples 1000 --repeats 1 --alone

Each reader runs in a fresh process. Memory is that process's peak, its imports included.
"""

import multiprocessing
import tempfile
import time
from collections.abc import Callable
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

# Rows repeat at a distance far beyond gzip's window, so the file compresses like a real one.
DISTINCT_ROWS = 1000


def distinct_rows(n_samples: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    level = rng.uniform(-4, 4, (DISTINCT_ROWS, 1))
    beta = 1 / (1 + np.exp(-rng.normal(level, 0.5, (DISTINCT_ROWS, n_samples))))
    beta[rng.random(beta.shape) < 0.001] = np.nan
    return beta.clip(0.002, 0.998).round(4)


def sample_table(n_samples: int) -> pd.DataFrame:
    return pd.DataFrame({"status": np.arange(n_samples) % 2}).rename("S{:05}".format)


def write_matrix(path: Path, n_cpgs: int, n_samples: int) -> None:
    rows = ["\t".join(map(str, row)).replace("nan", "NA") for row in distinct_rows(n_samples)]
    with xopen(path, "w", compresslevel=2, threads=0) as file:
        file.write("\t".join(["cpg", *sample_table(n_samples).index]) + "\n")
        for cpg in np.random.default_rng(1).permutation(n_cpgs):
            file.write(f"cg{cpg:08}\t{rows[cpg % DISTINCT_ROWS]}\n")


def with_pyarrow(path: Path, n_cpgs: int, n_samples: int) -> None:
    types = dict.fromkeys(sample_table(n_samples).index, pa.float32())
    table = csv.read_csv(
        path,
        read_options=csv.ReadOptions(block_size=4 << 20),  # faster than its default
        parse_options=csv.ParseOptions(delimiter="\t"),
        convert_options=csv.ConvertOptions(column_types=types),
    )
    assert table.shape == (n_cpgs, n_samples + 1)


def with_netewas(path: Path, n_cpgs: int, n_samples: int) -> None:
    assay = ne.Study(path, sample_table(n_samples), status="status", case=1).methylation
    assert assay.shape == (n_cpgs, n_samples)
    rows = np.arange(0, n_cpgs, 997)
    error = assay.measured(rows) - distinct_rows(n_samples)[rows % DISTINCT_ROWS]
    assert np.nanmax(np.abs(error)) < 1e-5


def measure(reader: Callable[..., None], *arguments: object) -> tuple[float, float, int]:
    """Seconds by the clock, seconds of CPU, and the peak of memory in bytes."""
    clock, cpu = time.perf_counter(), time.process_time()
    reader(*arguments)
    return time.perf_counter() - clock, time.process_time() - cpu, own_peak()


@click.command(help=__doc__.splitlines()[0])
@click.option("--cpgs", default=485_000)
@click.option("--samples", default=250)
@click.option("--repeats", default=3, help="Runs of each reader; the fastest is shown.")
@click.option("--quick", is_flag=True, help="A small matrix, read once.")
@click.option("--alone", is_flag=True, help="Without pyarrow, which needs far more memory.")
def main(cpgs: int, samples: int, repeats: int, quick: bool, alone: bool) -> None:
    cpgs, repeats = (40_000, 1) if quick else (cpgs, repeats)
    runs: dict[Callable[..., None], list] = {} if alone else {with_pyarrow: []}
    runs[with_netewas] = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "beta.tsv.gz"
        write_matrix(path, cpgs, samples)
        print(f"{cpgs:,} × {samples:,}, {path.stat().st_size / 1e6:,.0f} MB gzipped")
        for reader in list(runs) * repeats:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                runs[reader].append(pool.submit(measure, reader, path, cpgs, samples).result())
    for reader, results in runs.items():
        clock, cpu, peak = min(results)
        print(
            f"{reader.__name__.removeprefix('with_')}: {clock:.1f} s, {cpu:.1f} s of CPU, peak "
            f"{peak / 1e6:,.0f} MB ({peak / (4 * cpgs * samples):.2f} × the float32 array)"
        )
    if not alone:
        clock, cpu, _ = np.divide(min(runs[with_netewas]), min(runs[with_pyarrow]))
        print(f"netewas / pyarrow: {clock:.2f} by the clock, {cpu:.2f} in CPU time")


if __name__ == "__main__":
    main()
