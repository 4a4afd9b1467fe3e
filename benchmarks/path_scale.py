"""Time and peak memory of `find_paths` from files, on simulated studies with ten planted paths.

    python benchmarks/path_scale.py ovarian published threads growth array
    python benchmarks/path_scale.py array --against OTHER_ENVIRONMENT/bin/python
    python benchmarks/path_scale.py peers --rscript ENVIRONMENT_WITH_MATRIXEQTL/bin/Rscript
    python benchmarks/path_scale.py --quick

ovarian and published have the size of the ovarian study of Yuan and Huang (2019), and ten hidden
factors that link most CpGs with most genes, which is the hard case. array has 450,000 CpGs,
20,000 genes and 600 samples, and writes 2 GB of temporary files. Every study has positions, and
half of its paths are cis. Each run is a fresh process.

peers starts from memory, on one thread. It compares CPU times with one float64 product of all
CpGs with all genes, and with MatrixEQTL's scan if R has it. The half-samples' time grows with the
leading genes that have a listed path, so it has a study near the fewest leading genes and one with
the most. In that one, about a fifth have a trans CpG, by chance.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from peak_memory import run_and_watch
from pyarrow import csv

import netewas as ne
from netewas import simulate
from netewas.runtime.parallel import single_threaded_blas


class Size(NamedTuple):
    n_sites: int
    n_genes: int
    n_samples: int
    n_factors: int = 0


OVARIAN = Size(24_862, 12_043, 592, n_factors=10)
BASE = Size(20_000, 2000, 400)
RUNS: dict[str, list[tuple[Size, dict[str, Any]]]] = {
    "ovarian": [(OVARIAN, {})],
    "published": [(OVARIAN, {"method": "published"})],
    "threads": [(Size(100_000, 12_000, 600), {"n_jobs": n_jobs}) for n_jobs in (2, 1)],
    "growth": [(BASE, {})]
    + [(BASE._replace(**{name: 10 * getattr(BASE, name)}), {}) for name in Size._fields[:3]],
    "array": [(Size(450_000, 20_000, 600), {})],
}
PEERS = Size(60_000, 12_000, 300)
QUICK = [
    (Size(5000, 500, 400), {"n_subsamples": 10, "method": method})
    for method in ("adaptive", "published")
]


def write_study(size: Size, folder: Path) -> None:
    planted = simulate.planted_paths(
        n_samples=size.n_samples, n_sites=size.n_sites, n_genes=size.n_genes, cis_share=0.5
    )
    rng = np.random.default_rng(0)
    factors = rng.standard_normal((size.n_factors, size.n_samples), np.float32)
    factors *= 0.5 / np.sqrt(np.arange(1, size.n_factors + 1))[:, None]
    for name in ("methylation", "expression"):
        table = getattr(planted, name)
        values = rng.standard_normal((len(table), size.n_factors), np.float32) @ factors
        values += table.to_numpy()
        columns = [table.index.to_numpy(), *values.round(3, out=values).T]
        csv.write_csv(pa.table(columns, ["id", *table.columns]), folder / f"{name}.csv")
    planted.samples.to_csv(folder / "samples.csv")
    planted.annotation.to_csv(folder / "annotation.csv", index=False)
    planted.truth.to_csv(folder / "truth.csv", index=False)


def analyse(folder: Path, options: dict[str, Any]) -> None:
    start = time.perf_counter()
    study = ne.Study(
        folder / "methylation.csv",
        folder / "samples.csv",
        status="status",
        case=1,
        expression=folder / "expression.csv",
        annotation=folder / "annotation.csv",
    )
    read, cpu = time.perf_counter(), time.process_time()
    found = ne.find_paths(study, **options)
    figures = {
        "reading": read - start,
        "search": time.perf_counter() - read,
        "cpu": time.process_time() - cpu,
        "true": len(found.paths.nsmallest(12, "q_value").merge(pd.read_csv(folder / "truth.csv"))),
        "unconverged": found.run["convergence"]["n_unconverged"],
    }
    (folder / "figures.json").write_text(json.dumps(figures))


def measure(runs: Sequence[tuple[Size, dict[str, Any]]], against: str | None) -> None:
    """Print each run, with its time and memory as multiples of the first one's."""
    first = None
    for size, options in runs:
        print(
            f"{size.n_sites:,} CpGs, {size.n_genes:,} genes, {size.n_samples:,} samples {options}"
        )
        inputs = 4 * (size.n_sites + size.n_genes) * size.n_samples
        with tempfile.TemporaryDirectory() as folder:
            write_study(size, Path(folder))
            # -E keeps the other environment from importing this one's package.
            for python in [[against, "-E"]] * bool(against) + [[sys.executable]]:
                peak = run_and_watch([*python, __file__, "--child", folder, json.dumps(options)])
                figures = json.loads(Path(folder, "figures.json").read_text())
                first = first or (figures["search"], peak)
                print(
                    f"  {f'{python[0]}: ' * bool(against)}reading {figures['reading']:.1f} s, "
                    f"search {figures['search']:.1f} s (×{figures['search'] / first[0]:.2f}; "
                    f"{figures['cpu']:.0f} CPU s), peak {peak / 1e9:.2f} GB "
                    f"(×{peak / first[1]:.2f}; inputs {inputs / 1e9:.2f} GB), "
                    f"{figures['true']} true paths in the top 12",
                    flush=True,
                )
        assert not figures["unconverged"]
        # Hidden factors blur the planted genes' link with the status, so only the rest is judged.
        assert size.n_factors or figures["true"] >= 5


def product_seconds(x: np.ndarray, y: np.ndarray) -> float:
    """Of all products, a block at a time into the same memory."""
    step = min(len(x), 2000)
    out, start = np.ones((step, len(y))), time.process_time()
    for first in range(0, len(x), step):
        block = x[first : first + step]
        np.matmul(block, y.T, out=out[: len(block)])
    return time.process_time() - start


def matrix_eqtl_seconds(rscript: str, **matrices: np.ndarray) -> float | None:
    """None if that R is missing, or lacks the package."""
    loading = [rscript, "-e", "library(MatrixEQTL)"]
    if not shutil.which(rscript) or subprocess.run(loading, capture_output=True).returncode:
        return None
    script, n_samples = Path(__file__).with_name("matrix_eqtl.R"), len(matrices["status"])
    one_thread = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        for name, values in matrices.items():
            values.astype(np.float64).tofile(Path(folder, name))
        printed = subprocess.check_output([rscript, script, folder, str(n_samples)], env=one_thread)
    seconds, n_pairs = map(float, printed.split()[-2:])
    assert n_pairs >= 10
    return seconds


@single_threaded_blas()
def compare_with_peers(size: Size, rscript: str, n_subsamples: int) -> None:
    planted = simulate.planted_paths(
        n_samples=size.n_samples, n_sites=size.n_sites, n_genes=size.n_genes, cis_share=0.5, seed=1
    )
    status = planted.samples["status"].to_numpy()
    x, y = (table.to_numpy(np.float64) for table in (planted.methylation, planted.expression))
    peers = {
        "one product": product_seconds(np.ascontiguousarray(x), y),
        "MatrixEQTL": matrix_eqtl_seconds(rscript, methylation=x, expression=y, status=status),
    }
    print(f"{size.n_sites:,} CpGs, {size.n_genes:,} genes, {size.n_samples:,} samples")
    for name, seconds in peers.items():
        print(f"  {name}: {'not installed' if seconds is None else f'{seconds:.1f} CPU s'}")
    for share in (0, 0.2):
        differs = np.random.default_rng(1).random((size.n_genes, 1)) < share
        study = ne.Study(
            planted.methylation,
            planted.samples,
            status="status",
            case=1,
            expression=planted.expression + 0.6 * differs * status,
            annotation=planted.annotation,
        )
        for n in (n_subsamples, 0):
            start = time.process_time()
            found = ne.find_paths(study, n_subsamples=n, n_jobs=1)
            ours = time.process_time() - start
            ratios = ", ".join(f"{ours / own:.2f} of {name}" for name, own in peers.items() if own)
            n_true = len(found.paths.nsmallest(12, "q_value").merge(planted.truth))
            print(
                f"  find_paths, {found.run['findings']['n_leading_genes']:,} leading genes, {n} "
                f"half-samples: {ours:.1f} CPU s, {ratios}; {n_true} true paths in the top 12",
                flush=True,
            )
            assert n_true >= 3


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*RUNS, "peers"]))
@click.option("--quick", is_flag=True, help="A small study, by both methods.")
@click.option("--against", metavar="PYTHON", help="First run each study in that environment.")
@click.option("--rscript", default="Rscript", help="Of an R that has MatrixEQTL.")
@click.option("--child", nargs=2, hidden=True)
def main(
    names: tuple[str, ...],
    quick: bool,
    against: str | None,
    rscript: str,
    child: tuple[str, str] | None,
) -> None:
    if child:
        analyse(Path(child[0]), json.loads(child[1]))
        return
    if quick:
        measure(QUICK, against)
        compare_with_peers(QUICK[0][0], rscript, 10)
        return
    for name in names or [*RUNS, "peers"]:
        if name == "peers":
            compare_with_peers(PEERS, rscript, 100)
        else:
            measure(RUNS[name], against)


if __name__ == "__main__":
    main()
